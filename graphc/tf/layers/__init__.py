"""`tf.layers`: Keras's layers, with their variables in variable scopes."""

from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.layers.base import Layer
from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "layers.classes": """
            AveragePooling1D AveragePooling2D AveragePooling3D BatchNormalization Conv1D Conv2D
            Conv2DTranspose Conv3D Conv3DTranspose Dense Dropout Flatten MaxPooling1D MaxPooling2D
            MaxPooling3D SeparableConv1D SeparableConv2D""",
        "layers.functions": """
            average_pooling1d average_pooling2d average_pooling3d batch_normalization conv1d conv2d
            conv2d_transpose conv3d conv3d_transpose dense dropout flatten max_pooling1d
            max_pooling2d max_pooling3d separable_conv1d separable_conv2d""",
    },
)
