"""`tf.io`."""

from graphc.tf.graph_io import read_graph_def, write_graph
from graphc.tf.strings import decode_base64, decode_raw, encode_base64

__all__ = ["decode_base64", "decode_raw", "encode_base64", "read_graph_def", "write_graph"]
