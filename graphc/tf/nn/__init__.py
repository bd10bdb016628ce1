"""Layers, activations and losses of neural networks."""

from graphc.tf.arrays import depth_to_space, space_to_batch, space_to_depth
from graphc.tf.arrays.sorting import top_k
from graphc.tf.math import sigmoid, tanh
from graphc.tf.nn.activations import *
from graphc.tf.nn.convolutions import *
from graphc.tf.nn.ctc import *
from graphc.tf.nn.embeddings import *
from graphc.tf.nn.losses import *
from graphc.tf.nn.normalization import *
from graphc.tf.nn.pooling import *
from graphc.tf.nn.sampled import *
from graphc.tf.random.candidates import *
