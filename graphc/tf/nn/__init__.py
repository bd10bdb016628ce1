"""Layers, activations and losses of neural networks."""

from graphc.tf.arrays import depth_to_space, space_to_batch, space_to_depth
from graphc.tf.arrays.sorting import top_k
from graphc.tf.math import sigmoid, tanh
from graphc.tf.namespaces import lazy
from graphc.tf.nn.activations import *
from graphc.tf.nn.convolutions import *
from graphc.tf.nn.ctc import *
from graphc.tf.nn.embeddings import *
from graphc.tf.nn.losses import *
from graphc.tf.nn.normalization import *
from graphc.tf.nn.pooling import *
from graphc.tf.nn.sampled import *
from graphc.tf.random.candidates import *

__getattr__ = lazy(
    __name__,
    {
        "recurrent.loops": """bidirectional_dynamic_rnn dynamic_rnn raw_rnn static_bidirectional_rnn
            static_rnn static_state_saving_rnn rnn=static_rnn
            bidirectional_rnn=static_bidirectional_rnn state_saving_rnn=static_state_saving_rnn""",
        "recurrent.sequences": "_transpose_batch_time=transpose_batch_time",
        "nn.convolutions": "deconv2d=conv2d_transpose",
        "nn.dilation": "with_space_to_batch",
        "nn.fractional": "fractional_avg_pool fractional_max_pool",
        "contrib": "seq2seq=legacy_seq2seq",
    },
)
