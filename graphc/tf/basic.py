"""Constants, placeholders, grouping and calls into Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import constant_value, to_constant_array
from graphc.graph.fetches import Composite
from graphc.graph.graph import (
    GRAPH_DEF_VERSION,
    Graph,
    colocate_with,
    container,
    control_dependencies,
    defaults,
    get_default_graph,
    graph_of,
    name_scope,
    set_global_graph,
)
from graphc.graph.operators import Operators
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ops import basic

__all__ = [
    "GRAPH_DEF_VERSION",
    "colocate_with",
    "constant",
    "container",
    "disable_eager_execution",
    "disable_v2_behavior",
    "enable_eager_execution",
    "executing_eagerly",
    "get_static_value",
    "group",
    "identity",
    "is_tensor",
    "no_op",
    "numpy_function",
    "op_scope",
    "placeholder",
    "placeholder_with_default",
    "py_func",
    "stop_gradient",
]


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    array = to_constant_array(value, dtype, shape, verify_shape)
    return basic.Const(value=array, dtype=array.dtype, name=name)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Operators | Composite)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The value that a tensor is known to hold, or None. With `partial`, None marks unknown elements."""
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    if tensor.is_value:
        return tensor.numpy()
    known = tensor.known if partial else constant_value(tensor)
    return None if known is None else known.copy()


def executing_eagerly() -> bool:
    return get_default_graph().is_eager


def enable_eager_execution(
    config: Any = None, device_policy: Any = None, execution_mode: Any = None
) -> None:
    """Of the arguments, only `config.intra_op_parallelism_threads` has any effect."""
    from graphc.eager.graph import eager_graph

    if executing_eagerly():
        return
    if get_default_graph().version or defaults.graphs:
        raise ValueError("tf.enable_eager_execution must be called at program startup.")
    set_global_graph(graph := eager_graph())
    graph.session.threads = int(getattr(config, "intra_op_parallelism_threads", 0))


def disable_eager_execution() -> None:
    if executing_eagerly():
        set_global_graph(Graph())


disable_v2_behavior = disable_eager_execution


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> Any:
    return name_scope(name, default_name, values)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    return basic.Placeholder(dtype=dtypes.as_dtype(dtype), shape=TensorShape(shape), name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    result = basic.PlaceholderWithDefault(input, shape=TensorShape(shape), name=name)
    (result if result.is_value else result.op.inputs[0]).shape.assert_is_compatible_with(shape)
    return result


def identity(input: Any, name: str | None = None) -> Tensor:
    return basic.Identity(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    return basic.StopGradient(input, name=name)


def no_op(name: str | None = None) -> Operation:
    return basic.NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    members = structure.flatten(inputs)
    with graph_of(members).as_default(), control_dependencies(members):
        return no_op(name or "group_deps")


def py_func(
    func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """`func` runs whenever a step needs the op, so `stateful=False` only promises more than is used."""
    many = isinstance(Tout, list | tuple)
    name = name or ("PyFunc" if stateful else "PyFuncStateless")
    outputs = basic.PyFunc(inp, function=func, Tout=list(Tout) if many else [Tout], name=name)
    return outputs if many else outputs[0]


def numpy_function(func: Callable[..., Any], inp: Any, Tout: Any, name: str | None = None) -> Any:
    return py_func(func, inp, Tout, name=name)
