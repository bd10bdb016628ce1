"""The usual op for a SavedModel to run when it is loaded."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import control_dependencies, get_default_graph
from graphc.tf.basic import group
from graphc.tf.lookup import tables_initializer
from graphc.tf.variables.state import global_variables_initializer, local_variables_initializer


def main_op() -> Any:
    """As in TensorFlow, it resets the global variables too, and so undoes their restoring."""
    return group(
        global_variables_initializer(), local_variables_initializer(), tables_initializer()
    )


def main_op_with_restore(restore_op_name: Any) -> Any:
    with control_dependencies([main_op()]):
        return group(get_default_graph().as_graph_element(restore_op_name))
