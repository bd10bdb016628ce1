"""Tensors as TensorInfos, and back."""

from __future__ import annotations

from typing import Any

from graphc.formats.saved_models import TensorInfo
from graphc.graph.graph import Graph, get_default_graph
from graphc.graph.sparse import SparseTensor
from graphc.models.meta_graphs import scoped
from graphc.models.saved_model.signatures import SPARSE_PARTS
from graphc.models.tensors import shape_proto


def build_tensor_info(tensor: Any) -> Any:
    info = TensorInfo(
        dtype=tensor.dtype.base_dtype.as_datatype_enum, tensor_shape=shape_proto(tensor.get_shape())
    )
    if isinstance(tensor, SparseTensor):
        for part in SPARSE_PARTS:
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tensor.name
    return info


def get_tensor_from_tensor_info(
    tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    def find(name: str) -> Any:
        return (graph or get_default_graph()).get_tensor_by_name(scoped(name, import_scope))

    if (encoding := tensor_info.WhichOneof("encoding")) == "name":
        return find(tensor_info.name)
    if encoding != "coo_sparse":
        raise ValueError(f"Invalid TensorInfo.encoding: {encoding}")
    parts = tensor_info.coo_sparse
    return SparseTensor(*(find(getattr(parts, f"{x}_tensor_name")) for x in SPARSE_PARTS))
