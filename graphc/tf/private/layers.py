"""What libraries' own layers, cells and scopes borrow from TensorFlow's."""

from __future__ import annotations

import functools
from typing import Any

from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays
from graphc.tf.recurrent.base import linear
from graphc.tf.variables import get_variable_scope, variable_scope

pure_variable_scope = functools.partial(variable_scope, auxiliary_name_scope=False)


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    reach = (filter_size - 1) * dilation
    gained = {"same": 0, "valid": -reach, "full": reach}[padding]
    return None if input_length is None else -(-(input_length + gained) // stride)


def concat_shapes(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """Each is a size or a shape, as a Python value or a tensor."""
    if static:
        return TensorShape(prefix).concatenate(TensorShape(suffix)).as_list()
    parts = [x if isinstance(x, Tensor) else TensorShape(x).as_list() for x in (prefix, suffix)]
    return arrays.concat([arrays.reshape(x, [-1]) for x in parts if x != []], 0)


class Linear:
    """`linear`, with its variables made at once and shared by every call."""

    def __init__(
        self,
        args: Any,
        output_size: Any,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        self._scope, self._settings = get_variable_scope(), (output_size, build_bias)
        linear(args, *self._settings, bias_initializer, kernel_initializer)

    def __call__(self, args: Any) -> Tensor:
        with pure_variable_scope(self._scope, reuse=True):
            return linear(args, *self._settings)
