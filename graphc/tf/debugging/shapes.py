"""Assertions about shapes and dtypes. What is known while the graph is built is checked at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.dtypes import DType
from graphc.graph.fetches import Composite
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.tf import arrays, basic, math
from graphc.tf.debugging.values import Assert


def _as_shaped(x: Any) -> Any:
    return x if isinstance(x, Composite) else convert_to_tensor(x, name="x")


def _assert_rank(
    x: Any,
    ranks: Iterable[Any],
    wording: str,
    at_least: bool,
    data: Any,
    summarize: int | None,
    message: Any,
) -> Operation:
    x = _as_shaped(x)
    tensors = [convert_to_tensor(rank, dtypes.int32, "rank") for rank in ranks]
    if any(rank.shape.rank for rank in tensors):
        raise ValueError("Rank must be a scalar.")
    claim = f"Tensor {getattr(x, 'name', '')} must have {wording}"
    known = [constant_value(rank) for rank in tensors]
    if x.shape.rank is not None and all(rank is not None for rank in known):
        compare: Callable[..., Any] = operator.ge if at_least else operator.eq
        if not any(compare(x.shape.rank, rank) for rank in known):
            raise ValueError(
                f"{message or ''}.  {claim} {', '.join(map(str, known))}.  "
                f"Received rank {x.shape.rank}, shape {x.shape}"
            )
        return basic.no_op("static_checks_determined_all_ok")
    holds = math.reduce_any(
        (math.greater_equal if at_least else math.equal)(arrays.rank(x), tensors)
    )
    if data is None:
        data = [message or "", claim, *tensors, "Received shape: ", arrays.shape(x)]
    return Assert(holds, data, summarize)


def assert_rank(
    x: Any,
    rank: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank", [x, rank]):
        return _assert_rank(x, [rank], "rank", False, data, summarize, message)


def assert_rank_at_least(
    x: Any,
    rank: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        return _assert_rank(x, [rank], "rank at least", True, data, summarize, message)


def assert_rank_in(
    x: Any,
    ranks: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_in", [x]):
        return _assert_rank(x, ranks, "rank in", False, data, summarize, message)


def assert_shapes(
    shapes: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """Each tensor has the shape paired with it. Sizes that share a label must be equal.

    None and "." match any size; a leading `...` or "*" matches any number of axes.
    """
    pairs = list(shapes.items() if isinstance(shapes, Mapping) else shapes)
    labelled: dict[Any, tuple[Any, int | None]] = {}
    checks = []
    with name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        for x, spec in pairs:
            if spec is None:
                continue
            x, labels = convert_to_tensor(x), [getattr(size, "value", size) for size in spec]
            is_suffix = bool(labels) and labels[0] in (Ellipsis, "*")
            labels = labels[is_suffix:]
            if Ellipsis in labels or "*" in labels:
                raise ValueError(f"Only the first entry of a shape may be `...` or '*': {spec!r}")
            # A scalar and a vector of one element stand for each other.
            ranks = [len(labels)] if len(labels) > 1 or is_suffix else [0, 1]
            wording = "rank at least" if is_suffix else "rank"
            checks.append(_assert_rank(x, ranks, wording, is_suffix, data, summarize, message))
            with control_dependencies(checks[-1:]):
                actual = arrays.concat([[1], arrays.shape(x)], 0)
            static = None if x.shape.sizes is None else (1, *x.shape.sizes)
            for axis, label in enumerate(labels or [1] * (not is_suffix), -max(len(labels), 1)):
                if label in (None, "."):
                    continue
                size = actual[axis], None if static is None else static[axis]
                is_number = isinstance(label, int | np.integer) or str(label).isdecimal()
                wanted = (int(label),) * 2 if is_number else labelled.setdefault(label, size)
                claim = f"Tensor {x.name} dimension {axis + len(labels)} must have size"
                if size[1] is None or wanted[1] is None:
                    shown = [message or "", claim, wanted[0], "Received shape: ", arrays.shape(x)]
                    checks.append(Assert(math.equal(size[0], wanted[0]), data or shown, summarize))
                elif size[1] != wanted[1]:
                    raise ValueError(
                        f"{message or ''}.  {claim} {wanted[1]}.  Received shape {x.shape}"
                    )
        return basic.group(checks)


def assert_scalar(tensor: Any, name: str | None = None, message: Any = None) -> Tensor:
    tensor = convert_to_tensor(tensor, name=name)
    if tensor.shape.rank != 0:
        raise ValueError(
            f"{message or ''}Expected scalar shape for {tensor.name}, saw shape: {tensor.shape}."
        )
    return tensor


def assert_type(
    tensor: Any, tf_type: Any, message: Any = None, name: str | None = None
) -> Operation:
    with name_scope(name, "assert_type", [tensor]):
        tensor = _as_shaped(tensor)
        if tensor.dtype.base_dtype != dtypes.as_dtype(tf_type).base_dtype:
            raise TypeError(f"{message or ''}  {tensor!r} must be of type {tf_type!r}")
        return basic.no_op("statically_determined_correct_type")


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_integer", [x]):
        x = _as_shaped(x)
        if not x.dtype.is_integer:
            raise TypeError(f'{message or ""}  Expected "x" to be integer type.  Found: {x!r}')
        return basic.no_op("statically_determined_was_integer")


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> DType:
    """The one floating dtype of `tensors` and `dtype`; float32 if there are none."""
    found = {x.dtype.base_dtype for x in tensors or () if x is not None}
    found |= set() if dtype is None else {dtypes.as_dtype(dtype)}
    if len(found) > 1 or not all(x.is_floating for x in found):
        raise ValueError(f"Expected one floating point type, got {sorted(x.name for x in found)}.")
    return next(iter(found), dtypes.float32)


def assert_proper_iterable(values: Any) -> None:
    if isinstance(values, Tensor | Composite | np.ndarray | str | bytes) or not isinstance(
        values, Iterable
    ):
        raise TypeError(
            f'Expected argument "values" to be a "proper" iterable.  Found: {type(values)}'
        )


def is_numeric_tensor(tensor: Any) -> bool:
    if not isinstance(tensor, Tensor):
        return False
    return tensor.dtype.is_integer or tensor.dtype.is_floating or tensor.dtype.is_complex
