"""Small top-level functions that are built from the others."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, control, variables


def timestamp(name: str | None = None) -> Tensor:
    return arrays.ensure_shape(
        basic.py_func(time.time, [], dtypes.float64, name=name or "Timestamp"), []
    )


def sparse_mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    indices, places = arrays.setdiff1d(a.indices, mask_indices)
    return IndexedSlices(arrays.gather(a.values, places, name=name), indices, a.dense_shape)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    return variables.custom_gradient(lambda *args: (f(*args), lambda *grads, **_: grads))


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """The compiler chooses what to keep for a gradient and what to compute again."""
    return f


def vectorized_map(fn: Callable[[Any], Any], elems: Any) -> Any:
    """A compiled loop. `fn` is called once more, on the first element, to learn its dtypes."""
    sample = fn(structure.map_structure(lambda x: basic.identity(x)[0], elems))
    return control.map_fn(fn, elems, structure.map_structure(lambda x: x.dtype, sample))


def without_effect() -> None:
    """For switches between ways that TensorFlow has of doing one thing."""
