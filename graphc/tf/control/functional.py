"""Loops over the rows of tensors: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf.arrays import shape
from graphc.tf.control.branches import require_callable
from graphc.tf.control.loops import while_loop
from graphc.tf.control.ordering import with_dependencies
from graphc.tf.control.tensor_array import TensorArray


def _as_tensors(nest: Any) -> Any:
    return structure.map_structure(convert_to_tensor, nest)


class _Rows:
    """The rows of a structure of tensors, first to last or in reverse."""

    def __init__(self, fn: Any, elems: Any, reverse: bool = False) -> None:
        require_callable(fn, "fn")
        self.elems = _as_tensors(elems)
        tensors = structure.flatten(self.elems)
        self.length = Dimension(None)
        for tensor in tensors:
            if tensor.shape.rank == 0:
                raise ValueError(
                    f"elems must have 1 or more dimensions, but {tensor!r} is a scalar"
                )
            self.length = self.length.merge_with(tensor.shape[0])
        self.count = shape(tensors[0])[0]
        if any(x.shape[0].value is None for x in tensors) and len(tensors) > 1:
            from graphc.tf.debugging import assert_equal

            lengths = [shape(x)[0] for x in tensors]
            same = assert_equal(lengths, self.count, ["elems differ in length:", lengths])
            self.count = with_dependencies([same], self.count)
        self._reverse = reverse
        self._arrays = [TensorArray(x.dtype, self.count).unstack(x) for x in tensors]

    def place(self, step: Any) -> Any:
        return self.count - 1 - step if self._reverse else step

    def at(self, step: Any) -> Any:
        place = self.place(step)
        return structure.pack_sequence_as(self.elems, [x.read(place) for x in self._arrays])

    def loop(self, start: int, body: Callable[..., Any], state: list[Any], back_prop: bool) -> Any:
        """The final `state`, a list that `body(step, *state)` takes forward."""
        return while_loop(
            lambda step, *_: step < self.count,
            lambda step, *state: [step + 1, *body(step, *state)],
            [start, *state],
            back_prop=back_prop,
            return_same_structure=True,
        )[1:]

    def arrays_for(self, dtypes: Any, infer_shape: bool) -> list[TensorArray]:
        return [
            TensorArray(x, self.count, infer_shape=infer_shape) for x in structure.flatten(dtypes)
        ]

    def write(self, arrays: list[TensorArray], step: Any, row: Any) -> list[TensorArray]:
        place = self.place(step)
        return [x.write(place, y) for x, y in zip(arrays, structure.flatten(row), strict=True)]

    def stack(self, arrays: list[TensorArray], like: Any) -> Any:
        stacked = [array.stack() for array in arrays]
        for tensor in stacked:
            tensor.set_shape(TensorShape([self.length]).concatenate(tensor.shape[1:]))
        return structure.pack_sequence_as(like, stacked)


def _dtypes_of(nest: Any) -> Any:
    return structure.map_structure(lambda x: x.dtype.base_dtype, nest)


def _checked(result: Any, like: Any) -> Any:
    """What `fn` returned, in the very containers of `like`."""
    structure.assert_same_structure(like, result, check_types=False)
    return structure.pack_sequence_as(like, structure.flatten(result))


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """`fn` of each row, stacked. `dtype` gives the results' structure if it is not that of `elems`."""
    with name_scope(name, "map", structure.flatten(elems)):
        rows = _Rows(fn, elems)
        dtype = _dtypes_of(rows.elems) if dtype is None else dtype

        def body(step: Tensor, *arrays: TensorArray) -> list[TensorArray]:
            return rows.write(list(arrays), step, _checked(fn(rows.at(step)), dtype))

        return rows.stack(rows.loop(0, body, rows.arrays_for(dtype, infer_shape), back_prop), dtype)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Each value that `accumulator = fn(accumulator, row)` takes, stacked."""
    with name_scope(name, "scan", structure.flatten(elems)):
        rows = _Rows(fn, elems, reverse)
        first = rows.at(0) if initializer is None else _as_tensors(initializer)
        arrays = rows.arrays_for(_dtypes_of(first), infer_shape)
        if initializer is None:
            arrays = rows.write(arrays, 0, first)

        def body(step: Tensor, accumulator: Any, arrays: list[TensorArray]) -> list[Any]:
            accumulator = _checked(fn(accumulator, rows.at(step)), first)
            return [accumulator, rows.write(arrays, step, accumulator)]

        _, arrays = rows.loop(int(initializer is None), body, [first, arrays], back_prop)
        return rows.stack(arrays, first)


def _folding(default_name: str, reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        """The last value that `accumulator = fn(accumulator, row)` takes."""
        with name_scope(name, default_name, structure.flatten(elems)):
            rows = _Rows(fn, elems, reverse)
            first = rows.at(0) if initializer is None else _as_tensors(initializer)

            def body(step: Tensor, accumulator: Any) -> list[Any]:
                return [_checked(fn(accumulator, rows.at(step)), first)]

            return rows.loop(int(initializer is None), body, [first], back_prop)[0]

    return fold


foldl = _folding("foldl", reverse=False)
foldr = _folding("foldr", reverse=True)
