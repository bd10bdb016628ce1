"""`tf.signal`: Fourier and cosine transforms, and spectrograms."""

from graphc.tf.signal.spectrograms import *
from graphc.tf.signal.transforms import *
