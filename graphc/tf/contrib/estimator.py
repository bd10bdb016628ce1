"""`tf.contrib.estimator`: what later moved to `tf.estimator`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "estimator": """BaselineEstimator DNNEstimator DNNLinearCombinedEstimator LinearEstimator
            add_metrics binary_classification_head=BinaryClassHead multi_class_head=MultiClassHead
            regression_head=RegressionHead""",
        "estimator.experimental": """make_early_stopping_hook read_eval_metrics stop_if_higher_hook
            stop_if_lower_hook stop_if_no_decrease_hook stop_if_no_increase_hook""",
    },
)
