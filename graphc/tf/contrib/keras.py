"""`tf.contrib.keras`, which is `tf.keras` under its first name, but for one callback."""

from graphc.tf import keras
from graphc.tf.contrib import keras_callbacks as callbacks  # noqa: F401

__getattr__ = keras.__getattr__
