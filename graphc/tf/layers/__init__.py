"""`tf.layers`: Keras's layers, with their variables in variable scopes."""

from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.layers.base import Layer
