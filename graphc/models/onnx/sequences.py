"""Sequences and optionals.

A sequence is a Python list of tensors for as long as its length is known while the graph is built,
and a `TensorList` after that. An optional is what it holds, or None.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc.graph.conversion import constant_value
from graphc.graph.dtypes import DType
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.models.onnx.nodes import Item, Node, apply_rule, constant, converts, scalar
from graphc.models.onnx.tensors import dtype_of

# Each of a listed sequence's tensors costs nodes, whatever the file's size.
MAX_LISTED = 4096
ANY_SHAPE = -1


@dataclass
class Listed:
    dtype: DType
    tensors: list[Tensor]

    @property
    def handle(self) -> Tensor:
        handle = empty_list(self.dtype)
        for tensor in self.tensors:
            handle = OPS["TensorListPushBack"](handle, tensor)
        return handle


@dataclass
class Growing:
    dtype: DType
    handle: Tensor


def empty_list(dtype: DType) -> Tensor:
    handle: Tensor = OPS["EmptyTensorList"](ANY_SHAPE, -1, element_dtype=dtype)
    return handle


def stacked(handle: Tensor, dtype: DType, axis: int) -> Tensor:
    rows = OPS["TensorListStack"](handle, ANY_SHAPE, element_dtype=dtype)
    return apply_rule("MoveAxis", [rows], source=0, destination=axis)[0]


def _tensors(sequence: Item) -> list[Tensor]:
    if isinstance(sequence, Growing):
        raise NotImplementedError(
            "a sequence whose length is known only at run time is not supported"
        )
    return list(sequence.tensors)


def _position(position: Tensor, low: int, high: int) -> int:
    if (known := constant_value(position)) is None:
        raise NotImplementedError("a position that is known only at run time is not supported")
    if not low <= known.item() <= high:
        raise ValueError(f"the position {known.item()} is not in [{low}, {high}]")
    return int(known.item())


@converts("SequenceEmpty")
def _empty(node: Node) -> list[Item]:
    return [Listed(dtype_of(node.attributes.get("dtype", 1)), [])]


@converts("SequenceConstruct")
def _construct(node: Node) -> list[Item]:
    return [Listed(node.inputs[0].dtype, node.inputs)]


@converts("SequenceLength")
def _length(node: Node) -> Any:
    (sequence,) = node.inputs
    if isinstance(sequence, Listed):
        return constant(len(sequence.tensors), np.int64)
    return OPS["Cast"](OPS["TensorListLength"](sequence.handle), DstT=np.int64)


@converts("SequenceInsert")
def _insert(node: Node) -> list[Item]:
    sequence, tensor, position = node.padded_inputs(3)
    if position is None and isinstance(sequence, Growing):
        return [Growing(sequence.dtype, OPS["TensorListPushBack"](sequence.handle, tensor))]
    count = len(tensors := _tensors(sequence))
    tensors.insert(count if position is None else _position(position, -count, count), tensor)
    return [Listed(tensor.dtype, tensors)]


@converts("SequenceErase")
def _erase(node: Node) -> list[Item]:
    sequence, position = node.padded_inputs(2)
    count = len(tensors := _tensors(sequence))
    del tensors[-1 if position is None else _position(position, -count, count - 1)]
    return [Listed(sequence.dtype, tensors)]


@converts("SequenceAt")
def _at(node: Node) -> Any:
    sequence, position = node.inputs
    if isinstance(sequence, Listed) and constant_value(position) is not None:
        count = len(sequence.tensors)
        return sequence.tensors[_position(position, -count, count - 1)]
    handle, index = sequence.handle, OPS["Cast"](scalar(position), DstT=np.int32)
    index = OPS["SelectV2"](index < 0, index + OPS["TensorListLength"](handle), index)
    return OPS["TensorListGetItem"](handle, index, ANY_SHAPE, element_dtype=sequence.dtype)


@converts("ConcatFromSequence")
def _concatenate(node: Node) -> Any:
    (sequence,), axis = node.inputs, node.attributes["axis"]
    is_new = node.attributes.get("new_axis", 0)
    if isinstance(sequence, Listed):
        if is_new:
            return OPS["Pack"](sequence.tensors, axis=axis)
        return apply_rule("Concat", sequence.tensors, axis=axis)
    if is_new:
        return stacked(sequence.handle, sequence.dtype, axis)
    return apply_rule("JoinRows", [stacked(sequence.handle, sequence.dtype, 0)], axis=axis)


@converts("SplitToSequence")
def _split(node: Node) -> list[Item]:
    (x, split), axis = node.padded_inputs(2), node.attributes.get("axis", 0)
    size, step = x.shape[axis].value, 1 if split is None else constant_value(split)
    if split is not None and split.shape.rank == 1:
        count, lengths = split.shape[0].value, split
    elif size is not None and step is not None and 0 < size <= MAX_LISTED * int(step):
        starts = np.arange(0, size, step)
        count, lengths = len(starts), constant(np.minimum(size - starts, step), np.int64)
    elif split is None:
        rows = apply_rule("SplitRows", [x], axis=axis, keepdims=node.attributes.get("keepdims", 1))
        return [Growing(x.dtype, OPS["TensorListFromTensor"](*rows, ANY_SHAPE))]
    else:
        count = None
    if count is None or count > MAX_LISTED:
        raise NotImplementedError(f"the number of parts must be a constant, at most {MAX_LISTED}")
    parts = apply_rule("Split", [x, lengths], [x.dtype] * count, axis=axis)
    if split is None and not node.attributes.get("keepdims", 1):
        parts = [OPS["Squeeze"](part, squeeze_dims=[axis]) for part in parts]
    return [Listed(x.dtype, parts)]


@converts("SequenceMap")
def _map(node: Node) -> list[Item]:
    body, count = node.attributes["body"], len(_tensors(node.inputs[0]))
    columns = [[x] * count if isinstance(x, Tensor) else _tensors(x) for x in node.inputs]
    rows = [node.scope.inline(body, inputs) for inputs in zip(*columns, strict=True)]
    return [
        Listed(dtype_of(output.type.tensor_type.elem_type), [row[at] for row in rows])
        for at, output in enumerate(body.output)
    ]


@converts("Optional")
def _optional(node: Node) -> list[Item]:
    return node.padded_inputs(1)


@converts("OptionalHasElement")
def _has_element(node: Node) -> Tensor:
    return constant(node.padded_inputs(1)[0] is not None)


@converts("OptionalGetElement")
def _get_element(node: Node) -> list[Item]:
    if node.inputs[0] is None:
        raise ValueError("the optional is empty")
    return node.inputs
