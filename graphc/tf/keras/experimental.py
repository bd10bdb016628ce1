"""`tf.keras.experimental`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "feature_column.layers": "SequenceFeatures",
        "keras.layers.recurrent.cells": "PeepholeLSTMCell",
        "keras.optimizers.schedules": """
            CosineDecay CosineDecayRestarts LinearCosineDecay NoisyLinearCosineDecay""",
    },
)
