"""`tf.keras.applications`: well-known networks, with the layer names of their published weights."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "keras.applications.densenet": "DenseNet121 DenseNet169 DenseNet201",
        "keras.applications.inception_v3": "InceptionV3",
        "keras.applications.mobilenet": "MobileNet",
        "keras.applications.mobilenet_v2": "MobileNetV2",
        "keras.applications.resnet": "ResNet50 ResNet101 ResNet152",
        "keras.applications.resnet_v2": "ResNet50V2 ResNet101V2 ResNet152V2",
        "keras.applications.vgg16": "VGG16",
        "keras.applications.vgg19": "VGG19",
        "keras.applications.xception": "Xception",
    },
)
