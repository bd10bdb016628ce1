"""Tensors that stand for one array, which may not have been computed yet."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir
from graphc.graph.dtypes import DType
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.basic import Const

if TYPE_CHECKING:
    from graphc.eager.graph import EagerGraph

# Integer tensors up to this size are followed while recording: axes, shapes, paddings, counters.
MAX_KNOWN = 8
_serials = itertools.count()


def is_followed(array: ir.Array) -> bool:
    return array.size <= MAX_KNOWN and array.dtype.kind in "iub"


def as_array(fetched: Any) -> ir.Array:
    """A session gives a scalar as a NumPy scalar, or for a string as plain bytes."""
    return np.asarray(fetched, object if type(fetched) is bytes else None)


class _ConstAttributes(dict[str, Any]):
    """Those of a Const whose value is computed only if a graph that uses it is run."""

    tensor: EagerTensor

    def __missing__(self, key: str) -> ir.Array:
        if key != "value":
            raise KeyError(key)
        return self.tensor.computed()


class EagerTensor(Tensor):
    """It has an `array`, or is what the variable `source` holds now, or waits for a program to run."""

    is_value = True
    is_live = False
    variable: Operation | None = None
    value_index = 0
    known: ir.Array | None = None
    array: ir.Array | None = None
    source: Tensor | None = None
    # The variable that it is or was a value of, for gradients.
    read_from: Tensor | None = None
    # Why it will never have a value.
    error: BaseException | None = None
    # The bytes of a small constant, which a program may be compiled for.
    literal: bytes | None = None
    _op: weakref.ref[Operation] | None = None

    def __init__(self, graph: EagerGraph, dtype: DType, shape: TensorShape) -> None:
        self._graph, self.dtype, self.shape = graph, dtype, shape
        # Unlike an id, it is never reused, so a trace can name a tensor without keeping it alive.
        self.serial = next(_serials)

    @property
    def graph(self) -> EagerGraph:
        return self._graph

    @property
    def op(self) -> Operation:  # type: ignore[override]
        """To a graph that uses it, it is a constant. A cycle would hide when the program drops it."""
        if (op := None if self._op is None else self._op()) is None:
            attributes = _ConstAttributes(dtype=self.dtype)
            op = Operation(self._graph, Const, "value", [], attributes, [], [], None)
            attributes.tensor, op.outputs, self._op = self, [self], weakref.ref(op)
        return op

    @property
    def consumer_list(self) -> list[Operation]:  # type: ignore[override]
        return []

    @property
    def device(self) -> str:
        return "/job:localhost/replica:0/task:0/device:CPU:0"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def computed(self) -> ir.Array:
        """Its array, which the caller must not change."""
        if self.array is None:
            self._graph.recorder.compute(self)
        if self.array is None:
            raise self.error or RuntimeError("A tensor's value was asked for while it is computed")
        return self.array

    def numpy(self) -> Any:
        return self.computed().copy()[()]

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        return self.numpy()

    def cpu(self) -> EagerTensor:
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if dtype is not None or copy:
            return np.array(self.computed(), dtype)
        view = self.computed().view()
        view.flags.writeable = False
        return view

    def __bool__(self) -> Any:
        return bool(self.computed())

    def __int__(self) -> int:
        return int(self.computed().item())

    def __float__(self) -> float:
        return float(self.computed().item())

    def __complex__(self) -> complex:
        return complex(self.computed().item())

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)

    def __len__(self) -> int:
        if not self.shape.sizes:
            raise TypeError("Scalar tensor has no `len()`")
        return self.shape.sizes[0] or 0

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape.sizes:
            raise TypeError("Cannot iterate over a scalar tensor.")
        if self._graph.is_eager and not (
            self._graph.scopes.tapes and self.dtype.numpy in ir.INEXACT
        ):
            array = self.computed()
            return (self._graph.recorder.tensor(array[at, ...]) for at in range(len(self)))
        return super().__iter__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.computed(),)

    def __str__(self) -> str:
        value = str(self.numpy())
        start = "\n" * ("\n" in value)
        return f"tf.Tensor({start}{value}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        value = repr(self.numpy()) if self.ndim or self.dtype.numpy == ir.STRING else self.numpy()
        start = "\n" * ("\n" in str(value))
        about = f"id={self.serial}, shape={self.shape}, dtype={self.dtype.name}"
        return f"<tf.Tensor: {about}, numpy={start}{value!s}>"


def _restore(array: ir.Array) -> EagerTensor:
    from graphc.eager.graph import eager_graph

    return eager_graph().recorder.tensor(array)
