"""`jacobian` and `batch_jacobian`, from TensorFlow's `parallel_for.gradients`.

Each is one compiled loop with a trip for each output, whatever `use_pfor` and `parallel_iterations` say.
"""

from __future__ import annotations

from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, control
from graphc.tf.variables import gradients


def _by_columns(rows: Tensor, x: Any) -> Any:
    """The gradient of each column's sum, stacked."""
    count = arrays.shape(rows)[1]

    def of_column(column: Tensor) -> Tensor:
        seed = arrays.zeros_like(rows) + arrays.one_hot(column, count, dtype=rows.dtype)
        return convert_to_tensor(gradients(rows, x, seed, unconnected_gradients="zero")[0])

    return control.map_fn(of_column, arrays.range(count), x.dtype.base_dtype)


def _shaped(values: Tensor, output: Tensor, x: Any, start: int) -> Tensor:
    result = arrays.reshape(
        values, arrays.concat([arrays.shape(output), arrays.shape(x)[start:]], 0)
    )
    result.set_shape(output.shape.concatenate(x.shape[start:]))
    return result


def jacobian(
    output: Tensor, inputs: Any, use_pfor: bool = True, parallel_iterations: Any = None
) -> Any:
    """For each input, a tensor with the output's axes and then its own, or None if it has no effect."""
    row = arrays.reshape(output, [1, -1])

    def along(x: Any) -> Any:
        is_connected = gradients(output, x)[0] is not None
        return _shaped(_by_columns(row, x), output, x, 0) if is_connected else None

    return structure.map_structure(along, inputs)


def batch_jacobian(
    output: Tensor, inp: Tensor, use_pfor: bool = True, parallel_iterations: Any = None
) -> Any:
    """The Jacobian of each row of `output` along its row of `inp`. Rows must not affect each other."""
    output.shape[0].assert_is_compatible_with(inp.shape[0])
    if gradients(output, inp)[0] is None:
        return None
    batch = arrays.shape(output)[0]
    columns = _by_columns(arrays.reshape(output, [batch, -1]), inp)
    columns = arrays.reshape(columns, [arrays.shape(columns)[0], batch, -1])
    return _shaped(arrays.transpose(columns, [1, 0, 2]), output, inp, 1)
