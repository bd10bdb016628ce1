"""The loop over time, and what it needs to know of batches and states."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import control_dependencies
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.basic import identity
from graphc.tf.control import TensorArray, nests, while_loop
from graphc.tf.debugging import Assert

# From the time, that step's inputs and the state, to its outputs and the next state.
Step = Callable[[Any, Any, Any], tuple[Any, Any]]


def each(function: Callable[..., Any], *nest: Any) -> Any:
    """Map over structures that may differ in their containers. The result has the first one's."""
    return structure.map_structure(function, *nest, check_types=False)


def size_of(x: Tensor, axis: int) -> Any:
    """An integer if the size is known now, and a tensor otherwise."""
    known = x.shape[axis].value
    return arrays.shape(x)[axis] if known is None else known


def checked(nest: Any, condition: Any, message: str) -> Any:
    """Tensors that exist only if the condition holds throughout.

    A message without values needs no call into Python, so the step can be cached and exported.
    """
    with control_dependencies([Assert(math.reduce_all(condition), [message])]):
        return each(identity, nest)


def width_of(x: Tensor | TensorShape, what: str = "inputs") -> int:
    shape = x if isinstance(x, TensorShape) else x.shape
    if (width := shape[-1].value) is None:
        raise ValueError(f"The last size of the {what} must be known, but the shape is {shape}.")
    return width


def transpose_batch_time(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    if x.shape.rank is None:
        return arrays.transpose(x, arrays.concat([[1, 0], arrays.range(2, arrays.rank(x))], 0))
    return x if x.shape.rank < 2 else arrays.transpose(x, [1, 0, *range(2, x.shape.rank)])


def static_shape(size: Any) -> TensorShape:
    """What is known of a cell's state or output size: a number, a shape or a tensor of either."""
    if not isinstance(size, Tensor):
        return TensorShape(size if isinstance(size, TensorShape) else [size])
    known = constant_value(size)
    return TensorShape([None] * (size.shape.num_elements() or 0) if known is None else known.flat)


def zeros_for(sizes: Any, batch_size: Any, dtype: Any) -> Any:
    """A batch of zeros for each of a structure of sizes."""

    def zeros(size: Any) -> Tensor:
        rest = size if isinstance(size, Tensor) else static_shape(size).as_list()
        parts = [math.cast(arrays.reshape(x, [-1]), dtypes.int32) for x in (batch_size, rest)]
        return arrays.zeros(arrays.concat(parts, 0), dtype)

    return each(zeros, sizes)


def where_rows(condition: Tensor, chosen: Any, other: Any) -> Any:
    """Choose by row of the batch. Scalars and TensorArrays have no rows, and come from `chosen`."""

    def choose(new: Any, old: Any) -> Any:
        if isinstance(new, TensorArray) or new.shape.rank == 0:
            return new
        return arrays.where(condition, new, old)

    return each(choose, chosen, other)


def in_form_of(old: Any, new: Any) -> Any:
    """The next value of a loop variable, in the containers and static shapes that it had."""

    def keep_shape(before: Any, after: Any) -> Any:
        after = nests.as_leaf(after)
        if isinstance(after, Tensor):
            after.set_shape(before.shape)
        return after

    return each(keep_shape, old, new)


def over_time(
    step: Step, inputs: Any, state: Any, like_output: Any, limit: Any = None
) -> tuple[Any, Any]:
    """Each step's outputs, stacked, and the last state.

    `inputs` are time-major. `like_output` has the structure, types and shapes of one step's
    outputs. Steps from `limit` on do not run, and their outputs are zeros.
    """
    first = structure.flatten(inputs)[0]
    count = size_of(first, 0)
    rows = each(lambda x: TensorArray(x.dtype, count).unstack(x), inputs)
    written = each(lambda x: TensorArray(x.dtype, count, element_shape=x.shape), like_output)
    end = count if limit is None else math.minimum(count, limit)

    def body(time: Tensor, state: Any, written: Any) -> list[Any]:
        output, following = step(time, each(lambda x: x.read(time), rows), state)
        written = each(lambda array, x: array.write(time, x), written, output)
        return [time + 1, in_form_of(state, following), written]

    _, state, written = while_loop(lambda time, *_: time < end, body, [0, state, written])
    return each(TensorArray.stack, written), state


def over_list(step: Step, inputs: Any, state: Any) -> tuple[list[Any], Any]:
    """The same, unrolled: a list of outputs from a list of inputs."""
    outputs = []
    for time, item in enumerate(inputs):
        output, state = step(time, item, state)
        outputs.append(output)
    return outputs, state
