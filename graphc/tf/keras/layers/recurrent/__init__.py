"""Keras's recurrent layers, their cells, and the layers that wrap others over time."""

from graphc.tf.namespaces import lazy

NAMES = {
    "keras.layers.recurrent.cells": """AbstractRNNCell GRUCell LSTMCell PeepholeLSTMCell
        SimpleRNNCell StackedRNNCells""",
    "keras.layers.recurrent.layer": "RNN",
    "keras.layers.recurrent.standard": "CuDNNGRU CuDNNLSTM GRU LSTM SimpleRNN",
    "keras.layers.recurrent.wrappers": "Bidirectional TimeDistributed Wrapper",
}
__getattr__ = lazy(__name__, NAMES)
