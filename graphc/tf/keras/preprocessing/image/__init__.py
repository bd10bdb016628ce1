"""`tf.keras.preprocessing.image`: reading and augmenting images as NumPy arrays."""

from graphc.tf.keras.preprocessing.image.files import (
    array_to_img,
    img_to_array,
    load_img,
    save_img,
)
from graphc.tf.keras.preprocessing.image.generator import ImageDataGenerator
from graphc.tf.keras.preprocessing.image.iterators import (
    DirectoryIterator,
    Iterator,
    NumpyArrayIterator,
)
from graphc.tf.keras.preprocessing.image.transforms import (
    apply_affine_transform,
    apply_brightness_shift,
    apply_channel_shift,
    random_brightness,
    random_channel_shift,
    random_rotation,
    random_shear,
    random_shift,
    random_zoom,
)
