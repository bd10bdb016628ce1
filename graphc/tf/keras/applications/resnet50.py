"""The module that held ResNet50 before the deeper ones came."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__, {"keras.applications.resnet": "ResNet50 decode_predictions preprocess_input"}
)
