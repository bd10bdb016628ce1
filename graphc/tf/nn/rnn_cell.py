"""`tf.nn.rnn_cell`, with the wrappers and `_linear` that it had before 1.0."""

from graphc.tf.namespaces import lazy

NAMES = {
    "recurrent.base": "LSTMStateTuple LayerRNNCell RNNCell assert_like_rnncell _linear=linear",
    "recurrent.cells": "BasicLSTMCell BasicRNNCell GRUCell LSTMCell",
    "recurrent.sequences": "_zero_state_tensors=zeros_for",
    "recurrent.wrappers": """DeviceWrapper DropoutWrapper EmbeddingWrapper InputProjectionWrapper
        MultiRNNCell OutputProjectionWrapper ResidualWrapper""",
}

__getattr__ = lazy(__name__, NAMES)
