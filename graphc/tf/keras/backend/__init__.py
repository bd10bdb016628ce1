"""`tf.keras.backend`."""

from graphc.graph.graph import name_scope
from graphc.tf.keras.backend.phase import *
from graphc.tf.keras.backend.sessions import *
from graphc.tf.keras.backend.settings import *
from graphc.tf.keras.backend.tensors import *
from graphc.tf.keras.backend.windows import *
from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "keras.activations": "elu hard_sigmoid relu sigmoid softplus softsign tanh",
        "keras.backend.arithmetic": """
            all any argmax argmin batch_dot batch_normalization binary_crossentropy
            categorical_crossentropy clip ctc_batch_cost ctc_decode ctc_label_dense_to_sparse dot
            dropout gradients logsumexp max mean min normalize_batch_in_training pow print_tensor
            prod sparse_categorical_crossentropy sqrt std stop_gradient sum var""",
        "keras.layers.recurrent.steps": "rnn",
        "math": """
            abs cast cos cumprod cumsum equal exp greater greater_equal less less_equal log maximum
            minimum not_equal round sign sin square""",
        "nn": "in_top_k l2_normalize softmax",
    },
)
