"""`tf.contrib.slim`: contrib's layers and framework under one name, and a training loop."""

from graphc.tf.contrib import framework, layers
from graphc.tf.namespaces import lazy

variables = framework
__getattr__ = lazy(
    __name__,
    {
        **framework.NAMES,
        **layers.NAMES,
        "contrib": "losses metrics",
        "contrib.layers": "initializers regularizers utils",
    },
)
