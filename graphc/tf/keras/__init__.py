"""`tf.keras`, as in TensorFlow 1.15. Each part is a submodule."""

from graphc.tf.namespaces import lazy

__version__ = "2.2.4-tf"
__getattr__ = lazy(
    __name__, {"keras.engine.input_layer": "Input", "keras.models": "Model Sequential"}
)
