"""`tf.estimator`: a model function, and the loops that train, evaluate and export it."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "estimator.config": "RunConfig",
        "estimator.specs": "EstimatorSpec ModeKeys WarmStartSettings",
        "estimator.estimator": "Estimator add_metrics",
        "estimator.exporters": "BestExporter Exporter FinalExporter LatestExporter",
        "estimator.training": "EvalSpec TrainSpec train_and_evaluate",
        "estimator.heads": "BinaryClassHead Head MultiClassHead RegressionHead",
        "estimator.canned": " ".join(
            f"{network}{head}"
            for network in ("Baseline", "DNN", "DNNLinearCombined", "Linear")
            for head in ("Classifier", "Estimator", "Regressor")
        ),
        "estimator.parsing": "classifier_parse_example_spec regressor_parse_example_spec",
        "train": """CheckpointSaverHook CheckpointSaverListener FeedFnHook FinalOpsHook
            GlobalStepWaiterHook LoggingTensorHook NanLossDuringTrainingError NanTensorHook
            ProfilerHook SecondOrStepTimer SessionRunArgs SessionRunContext SessionRunHook
            SessionRunValues StepCounterHook StopAtStepHook SummarySaverHook VocabInfo""",
    },
)
