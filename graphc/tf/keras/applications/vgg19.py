"""VGG with 19 layers."""

from graphc.tf.keras.applications.imagenet_utils import decode_predictions as decode_predictions
from graphc.tf.keras.applications.imagenet_utils import preprocess_input as preprocess_input
from graphc.tf.keras.applications.vgg16 import design

VGG19 = design(
    "vgg19", 4, "cbe5617147190e668d6c5d5026f83318 253f8cb515780f3b799900260a226db6"
).model
