"""`tf.contrib.rnn`: all of `tf.nn.rnn_cell`, more cells, and stacks of two-way networks."""

from graphc.tf.namespaces import lazy
from graphc.tf.nn.rnn_cell import NAMES

__getattr__ = lazy(
    __name__,
    {
        **NAMES,
        "nn": "core_rnn_cell=rnn_cell",
        "recurrent.loops": "static_bidirectional_rnn static_rnn static_state_saving_rnn",
        "recurrent.sequences": "transpose_batch_time _zero_state_tensors=zeros_for",
        "contrib.rnn.cells": """IndRNNCell IndyGRUCell IndyLSTMCell IntersectionRNNCell NASCell
            SRUCell UGRNNCell""",
        "contrib.rnn.factored": "GLSTMCell PhasedLSTMCell",
        "contrib.rnn.lstms": """Conv1DLSTMCell Conv2DLSTMCell Conv3DLSTMCell ConvLSTMCell
            CoupledInputForgetGateLSTMCell LayerNormBasicLSTMCell""",
        "contrib.rnn.fused": """FusedRNNCell FusedRNNCellAdaptor GRUBlockCell GRUBlockCellV2
            LSTMBlockCell LSTMBlockFusedCell TimeReversedFusedRNN""",
        "contrib.rnn.stacks": "stack_bidirectional_dynamic_rnn stack_bidirectional_rnn",
        "contrib.rnn.wrappers": "AttentionCellWrapper CompiledWrapper HighwayWrapper",
    },
)
