"""A graph file and a checkpoint, joined into one GraphDef whose variables are constants."""

from __future__ import annotations

from typing import Any

from graphc.formats import protos
from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.tf import graph_util, train
from graphc.tf.graph_io import import_graph_def
from graphc.tf.variables import state


def _names(listed: str | None) -> list[str]:
    return (listed or "").replace(",", " ").split()


def _load_by_name(session: Session, checkpoint: Any) -> None:
    reader = train.NewCheckpointReader(checkpoint)
    loads = [
        state.assign(op.outputs[0], reader.get_tensor(op.name))
        for op in session.graph.get_operations()
        if op.type in ("Variable", "VariableV2") and reader.has_tensor(op.name)
    ]
    session.run(loads)


def freeze_graph(
    input_graph: Any,
    input_saver: Any,
    input_binary: bool,
    input_checkpoint: Any,
    output_node_names: str,
    restore_op_name: str,
    filename_tensor_name: str,
    output_graph: Any,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: Any = None,
) -> Any:
    """A file shows whether it is binary, and TensorFlow too ignores the two names of the saver's ops."""
    if not _names(output_node_names):
        raise ValueError("output_node_names must name at least one node")
    with Session(graph=Graph()) as session:
        if input_meta_graph:
            train.import_meta_graph(input_meta_graph).restore(session, input_checkpoint)
        else:
            import_graph_def(protos.read_message(input_graph, protos.GraphDef), name="")
        graph_def = session.graph_def
        if input_saver:
            saver_def = protos.read_message(input_saver, train.SaverDef)
            train.Saver(saver_def=saver_def).restore(session, input_checkpoint)
        elif not input_meta_graph:
            _load_by_name(session, input_checkpoint)
        session.run(_names(initializer_nodes))
        for node in graph_def.node if clear_devices else ():
            node.device = ""
        frozen = graph_util.convert_variables_to_constants(
            session,
            graph_def,
            _names(output_node_names),
            _names(variable_names_whitelist) or None,
            _names(variable_names_blacklist) or None,
        )
    if output_graph:
        protos.write_message(output_graph, frozen, as_text=False)
    return frozen
