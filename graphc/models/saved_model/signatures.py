"""A SavedModel's signatures: the functions that it offers, from named inputs to named outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphc.formats.saved_models import INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY
from graphc.graph import dtypes
from graphc.graph.graph import Graph
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.models.survey import Port

SPARSE_PARTS = ("indices", "values", "dense_shape")


def functions_of(meta: Any) -> dict[str, Any]:
    """The SignatureDefs by name, less those that only name an op."""
    names = set(meta.signature_def) - {INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY}
    return {name: meta.signature_def[name] for name in sorted(names)}


def tensor_names(infos: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key of a map of TensorInfos, in order, with the name of its tensor in the graph.

    A sparse tensor is `key/indices`, `key/values` and `key/dense_shape`. The parts of another
    composite one, such as a ragged tensor, are `key/0`, `key/1` and so on.
    """
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            for part in SPARSE_PARTS:
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
        elif info.HasField("composite_tensor"):
            for at, component in enumerate(info.composite_tensor.components):
                yield f"{key}/{at}", component.name
        else:
            yield key, info.name


def ports(infos: Mapping[str, Any]) -> list[Port]:
    """What the file declares, in the order of the keys."""
    return [
        Port(
            key,
            dtypes.BY_KEY[info.dtype].name if info.dtype in dtypes.BY_KEY else "",
            TensorShape(info.tensor_shape).sizes if info.HasField("tensor_shape") else None,
        )
        for key, info in sorted(infos.items())
    ]


@dataclass
class Signature:
    """Inputs and outputs are in the order of their keys. Their dtypes and shapes are the tensors'."""

    name: str
    # The SignatureDef, as the file has it.
    proto: Any
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    @property
    def method_name(self) -> str:
        """Such as "tensorflow/serving/predict"."""
        return str(self.proto.method_name)

    @classmethod
    def read(cls, name: str, proto: Any, graph: Graph) -> Signature:
        def find(infos: Mapping[str, Any]) -> dict[str, Tensor]:
            declared = {port.name: port.shape for port in ports(infos)}
            found = {}
            for key, text in tensor_names(infos):
                try:
                    x = found[key] = graph.get_tensor_by_name(text if ":" in text else f"{text}:0")
                except (KeyError, ValueError):
                    message = f"the signature {name!r} has {text!r} for {key!r}: no such tensor"
                    raise ValueError(message) from None
                # Old files give a scalar's shape for one that is unknown.
                if (shape := declared.get(key)) and x.shape.is_compatible_with(shape):
                    x.set_shape(shape)
            return found

        return cls(name, proto, find(proto.inputs), find(proto.outputs))
