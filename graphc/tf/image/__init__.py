"""Resizing, cropping and adjusting images, and choosing among boxes."""

from graphc.tf.image.boxes import *
from graphc.tf.image.codecs import *
from graphc.tf.image.colors import *
from graphc.tf.image.geometry import *
from graphc.tf.image.resizing import *
from graphc.tf.image.sampling import *
