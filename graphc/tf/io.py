"""`tf.io`."""

from graphc.tf.graph_io import read_graph_def, write_graph

__all__ = ["read_graph_def", "write_graph"]
