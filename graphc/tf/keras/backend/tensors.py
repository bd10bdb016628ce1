"""Making tensors and variables, and rearranging them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, control, linalg, math, random, variables
from graphc.tf import sparse as sparse_ops
from graphc.tf.arrays import ones_like, reshape, shape, stack, zeros_like
from graphc.tf.keras.backend.sessions import track_variable
from graphc.tf.keras.backend.settings import floatx

__all__ = [
    "arange",
    "batch_flatten",
    "concatenate",
    "constant",
    "count_params",
    "dtype",
    "expand_dims",
    "eye",
    "flatten",
    "foldl",
    "foldr",
    "gather",
    "int_shape",
    "is_keras_tensor",
    "is_sparse",
    "map_fn",
    "moving_average_update",
    "ndim",
    "one_hot",
    "ones",
    "ones_like",
    "permute_dimensions",
    "placeholder",
    "random_binomial",
    "random_normal",
    "random_normal_variable",
    "random_uniform",
    "random_uniform_variable",
    "repeat",
    "repeat_elements",
    "reshape",
    "reverse",
    "shape",
    "squeeze",
    "stack",
    "tile",
    "to_dense",
    "transpose",
    "truncated_normal",
    "update",
    "update_add",
    "update_sub",
    "variable",
    "zeros",
    "zeros_like",
]

gather, one_hot, squeeze = arrays.gather, arrays.one_hot, arrays.squeeze
permute_dimensions = transpose = arrays.transpose
update, update_add, update_sub = variables.assign, variables.assign_add, variables.assign_sub


def sizes_of(x: Any) -> list[Any]:
    """Each size of `x`: a number if it is known, and otherwise a tensor."""
    known = x.shape.as_list()
    found: Any = shape(x) if None in known else None
    return [found[axis] if size is None else size for axis, size in enumerate(known)]


def int_shape(x: Any) -> tuple[int | None, ...] | None:
    return TensorShape(x.shape).sizes


def ndim(x: Any) -> int | None:
    return TensorShape(x.shape).rank


def dtype(x: Any) -> str:
    return x.dtype.base_dtype.name


def count_params(x: Any) -> int | None:
    return x.shape.num_elements()


def is_keras_tensor(x: Any) -> bool:
    return hasattr(x, "_keras_history")


def is_sparse(tensor: Any) -> bool:
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: Any) -> Any:
    return sparse_ops.to_dense(tensor) if is_sparse(tensor) else tensor


def variable(value: Any, dtype: Any = None, name: Any = None, constraint: Any = None) -> Variable:
    made = Variable(
        value, name=name, dtype=dtype or floatx(), constraint=constraint, use_resource=True
    )
    track_variable(made)
    return made


def constant(value: Any, dtype: Any = None, shape: Any = None, name: Any = None) -> Tensor:
    return basic.constant(value, dtype or floatx(), shape, name or "Const")


def placeholder(
    shape: Any = None,
    ndim: int | None = None,
    dtype: Any = None,
    sparse: bool = False,
    name: Any = None,
) -> Any:
    shape = [None] * ndim if ndim and not shape else shape
    return (sparse_ops.placeholder if sparse else basic.placeholder)(dtype or floatx(), shape, name)


def _filled(fill: Callable[..., Tensor]) -> Callable[..., Any]:
    def make(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
        """A variable, unless the shape is known only in a run."""
        value = fill(shape, dtype=dtype or floatx())
        return variable(value, dtype, name) if value.shape.is_fully_defined() else value

    return make


zeros, ones, eye = _filled(arrays.zeros), _filled(arrays.ones), _filled(linalg.eye)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = "int32") -> Tensor:
    if stop is None:
        start, stop = 0, math.maximum(start, 0)
    return math.cast(arrays.range(start, stop, step), dtype)


def seed_or_drawn(seed: int | None) -> int:
    """Keras programs make their runs repeat by seeding NumPy."""
    return int(np.random.randint(10**7)) if seed is None else seed


def _normal(draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def function(
        shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
    ) -> Tensor:
        return draw(shape, mean, stddev, dtype or floatx(), seed_or_drawn(seed))

    return function


random_normal, truncated_normal = _normal(random.normal), _normal(random.truncated_normal)


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    return random.uniform(shape, minval, maxval, dtype or floatx(), seed_or_drawn(seed))


def random_binomial(shape: Any, p: Any = 0.0, dtype: Any = None, seed: Any = None) -> Tensor:
    return math.cast(random_uniform(shape, dtype=dtype, seed=seed) <= p, dtype or floatx())


def random_normal_variable(
    shape: Any, mean: Any, scale: Any, dtype: Any = None, name: Any = None, seed: Any = None
) -> Variable:
    return variable(random_normal(shape, mean, scale, dtype, seed), dtype, name)


def random_uniform_variable(
    shape: Any, low: Any, high: Any, dtype: Any = None, name: Any = None, seed: Any = None
) -> Variable:
    return variable(random_uniform(shape, low, high, dtype, seed), dtype, name)


def moving_average_update(x: Variable, value: Any, momentum: Any) -> Tensor:
    return update_sub(x, (x - value) * (1 - momentum))


def concatenate(tensors: Sequence[Any], axis: int = -1) -> Any:
    if all(map(is_sparse, tensors)):
        return sparse_ops.concat(axis, list(tensors))
    return arrays.concat([to_dense(x) for x in tensors], axis)


def expand_dims(x: Any, axis: int = -1) -> Tensor:
    return arrays.expand_dims(x, axis)


def flatten(x: Any) -> Tensor:
    return reshape(x, [-1])


def batch_flatten(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    width = x.shape[1:].num_elements()
    return reshape(x, [-1, width] if width else [shape(x)[0], math.reduce_prod(shape(x)[1:])])


def reverse(x: Any, axes: Any) -> Tensor:
    return arrays.reverse(x, [axes] if isinstance(axes, int) else axes)


def tile(x: Any, n: Any) -> Tensor:
    return arrays.tile(x, [n] if isinstance(n, int) else n)


def repeat(x: Any, n: Any) -> Tensor:
    return tile(expand_dims(x, 1), [1, n, 1])


def repeat_elements(x: Any, rep: int, axis: int) -> Tensor:
    sizes = sizes_of(x := convert_to_tensor(x))
    axis %= len(sizes)
    before, after = sizes[:axis], sizes[axis + 1 :]
    copies = arrays.broadcast_to(expand_dims(x, axis + 1), [*before, sizes[axis], rep, *after])
    return reshape(copies, [*before, sizes[axis] * rep, *after])


def map_fn(fn: Any, elems: Any, name: Any = None, dtype: Any = None) -> Any:
    return control.map_fn(fn, elems, dtype, name=name)


def foldl(fn: Any, elems: Any, initializer: Any = None, name: Any = None) -> Any:
    return control.foldl(fn, elems, initializer, name=name)


def foldr(fn: Any, elems: Any, initializer: Any = None, name: Any = None) -> Any:
    return control.foldr(fn, elems, initializer, name=name)
