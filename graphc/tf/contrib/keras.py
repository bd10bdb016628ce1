"""`tf.contrib.keras`, which is `tf.keras` under its first name."""

from graphc.tf import keras

__getattr__ = keras.__getattr__
