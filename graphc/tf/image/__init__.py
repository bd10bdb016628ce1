"""Resizing, cropping and adjusting images, and choosing among boxes."""

from graphc.tf.image.boxes import *
from graphc.tf.image.codecs import *
from graphc.tf.image.colors import *
from graphc.tf.image.drawing import *
from graphc.tf.image.geometry import *
from graphc.tf.image.resizing import *
from graphc.tf.image.sampling import *
from graphc.tf.image.television import *
from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "image.colors": "per_image_whitening=per_image_standardization",
        "image.glimpses": "extract_glimpse",
        "image.quality": "image_gradients sobel_edges ssim ssim_multiscale",
    },
)
