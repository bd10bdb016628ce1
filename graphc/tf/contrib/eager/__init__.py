"""`tf.contrib.eager`, which programs import as `tfe`."""

from typing import Any

import graphc
from graphc.tf.namespaces import lazy

_find = lazy(
    __name__,
    {
        "basic": """enable_eager_execution executing_eagerly in_eager_mode=executing_eagerly""",
        "contrib.eager.derivatives": """gradients_function implicit_gradients
            implicit_value_and_gradients value_and_gradients_function""",
        "contrib.eager.networks": "Network Sequential",
        "contrib.eager.saving": "Saver",
        "data.iterators": "Iterator=EagerIterator",
        "data.specs": "TensorSpec",
        "eager_calls": "py_func=py_function",
        "tapes": "GradientTape",
        "train.object_checkpoints": "Checkpoint CheckpointManager",
        "variables": "Variable custom_gradient make_template",
    },
)


def __getattr__(name: str) -> Any:
    # `graphc.function` is of a higher layer, which the package finds on first use.
    return graphc.function if name in ("defun", "function") else _find(name)
