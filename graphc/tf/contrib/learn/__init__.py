"""`tf.contrib.learn`: the first Estimators, in the manner of scikit-learn, and their data sets."""

from graphc.tf.namespaces import lazy


class ModeKeys:
    TRAIN, EVAL, INFER = "train", "eval", "infer"


__getattr__ = lazy(
    __name__,
    {
        "contrib.learn.estimator": "Estimator MetricSpec ModelFnOps ProblemType RunConfig SKCompat",
        "contrib.learn.canned": """DNNClassifier DNNLinearCombinedClassifier
            DNNLinearCombinedRegressor DNNRegressor LinearClassifier LinearRegressor PredictionKey""",
        "contrib.learn.io": """infer_real_valued_columns_from_input
            infer_real_valued_columns_from_input_fn""",
        "contrib.learn.experiment": "Experiment",
        "train": "NanLossDuringTrainingError",
    },
)
