"""`tf.keras.callbacks`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "keras.callbacks.base": "Callback History LambdaCallback",
        "keras.callbacks.records": "CSVLogger TensorBoard",
        "keras.callbacks.steering": """
            EarlyStopping LearningRateScheduler ModelCheckpoint ReduceLROnPlateau TerminateOnNaN""",
    },
)
