"""`tf.contrib.estimator`: what later moved to `tf.estimator`."""

from typing import Any

from graphc.tf.estimator.heads import RegressionHead
from graphc.tf.namespaces import lazy


def regression_head(
    weight_column: Any = None, label_dimension: int = 1, *args: Any, **kwargs: Any
) -> RegressionHead:
    return RegressionHead(label_dimension, weight_column, *args, **kwargs)


__getattr__ = lazy(
    __name__,
    {
        "estimator": """BaselineEstimator DNNEstimator DNNLinearCombinedEstimator LinearEstimator
            add_metrics binary_classification_head=BinaryClassHead multi_class_head=MultiClassHead""",
        "estimator.experimental": """make_early_stopping_hook read_eval_metrics stop_if_higher_hook
            stop_if_lower_hook stop_if_no_decrease_hook stop_if_no_increase_hook""",
    },
)
