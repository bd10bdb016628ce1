"""Op types that a user defines: from the IR's primitives, or around a C function."""

from __future__ import annotations

import ctypes
import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import dtypes, registry
from graphc.graph.registry import OpDef
from graphc.graph.structure import as_list
from graphc.ir import Value

_USER_TYPES: set[str] = set()


def _check_results(definition: OpDef, results: Sequence[Any], types: dict[str, Any]) -> None:
    """`types` holds the dtypes that the signature's letters stand for."""
    name = definition.name
    if len(results) != len(definition.outputs) or not all(isinstance(x, Value) for x in results):
        raise TypeError(f"{name} must return {len(definition.outputs)} IR value(s), not {results}")
    for argument, result in zip(definition.outputs, results, strict=True):
        wanted = dtypes.as_dtype(types.get(argument.type, argument.type))
        if result.dtype != wanted.numpy:
            raise TypeError(f"{name} returned {result.type}, but its signature says {wanted.name}")


def _checked_rule(gradient: Callable[..., Any], attributes: dict[str, Any]) -> Any:
    def rule(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Value | None]:
        parts = as_list(gradient(grads, outputs, inputs, **attributes))
        if len(parts) != len(inputs):
            raise ir.ShapeError(f"a custom op has {len(inputs)} inputs, but {len(parts)} gradients")
        for part, x in zip(parts, inputs, strict=True):
            if part is not None and part.dtype != x.dtype:
                raise ir.ShapeError(f"a custom op's gradient for {x.type} is {part.type}")
        what = "a custom op's gradient"
        return [g and ir.expect_shape(g, x.shape, what) for g, x in zip(parts, inputs, strict=True)]

    return rule


def custom_op(
    lowering: Callable[..., Any] | None = None,
    *,
    signature: str | None = None,
    name: str | None = None,
    gradient: Callable[..., Any] | None = None,
) -> Any:
    """Make an op type from a function of IR values. Calling the result adds an op to the graph.

    Positional parameters are inputs, and keyword-only ones are attributes. `signature` gives the
    dtypes, as in "T, int32 -> T, bool"; by default the inputs and one output all share one.
    `name` is the op type, by default the function's name in CamelCase. `gradient(grads, outputs,
    inputs, **attributes)` gives a value or None for each input, in place of the derived gradient.
    """
    if lowering is None:
        return functools.partial(custom_op, signature=signature, name=name, gradient=gradient)
    op_type = name or "".join(word[:1].upper() + word[1:] for word in lowering.__name__.split("_"))
    if op_type in registry.OPS and op_type not in _USER_TYPES:
        raise ValueError(f"{op_type} is a built-in op type; give the custom op another `name`")
    parameters = inspect.signature(lowering).parameters.values()
    count = sum(x.kind is not x.KEYWORD_ONLY for x in parameters)
    signature = signature or f"{', '.join('T' * count)} -> T"
    inputs, arrow, _ = signature.partition("->")
    if not arrow or set("*&^") & set(signature) or len(inputs.replace(",", " ").split()) != count:
        raise ValueError(
            f"the signature {signature!r} must give a dtype for each of {count} inputs, then ->"
        )

    @functools.wraps(lowering)
    def lower(*values: Value, **attributes: Any) -> list[Value]:
        results = as_list(lowering(*values, **attributes))
        types = {a.type: x.dtype for a, x in zip(definition.inputs, values, strict=True)}
        _check_results(definition, results, attributes | types)
        if gradient is None:
            return results
        return ir.with_derivative(results, values, _checked_rule(gradient, attributes))

    registry.OPS.pop(op_type, None)  # Users may define an op of their own again.
    definition = registry.op(op_type, signature)(lower)
    _USER_TYPES.add(op_type)
    return definition


class _CTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def _describe(arrays: Sequence[ir.Array]) -> Any:
    tensors = [_CTensor(x.ctypes.data, x.ndim, (ctypes.c_int64 * x.ndim)(*x.shape)) for x in arrays]
    return (_CTensor * len(arrays))(*tensors)


def c_function(library: str | os.PathLike[str], symbol: str) -> Callable[..., Any]:
    """Bind `int symbol(const tensor *inputs, tensor *outputs)`, for use in a `custom_op`.

    The result is called as `function(*values, results=types)`, with an `ir.TensorType` for one
    output or a list for several. The C function must be pure, and return zero on success.
    """
    function = ctypes.CDLL(os.fspath(library))[symbol]
    function.restype = ctypes.c_int

    def no_gradient(*_: Any) -> Any:
        raise NotImplementedError(f"the C function {symbol} has no gradient; give custom_op one")

    def emit(*values: Value, results: ir.TensorType | Sequence[ir.TensorType]) -> Any:
        types = [results] if isinstance(results, ir.TensorType) else list(results)
        if ir.STRING in [x.dtype for x in values] + [x.dtype for x in types]:
            raise TypeError(f"the C function {symbol} cannot take or give strings")
        origin, count = ir.core.cursor.origin, len(values)
        result_dtypes = [x.dtype for x in types]

        def call(*arrays: ir.Array) -> list[ir.Array]:
            inputs = [np.require(x, requirements=["C", "A"]) for x in arrays[:count]]
            outputs = list(map(np.zeros, map(tuple, arrays[count:]), result_dtypes))
            if status := function(_describe(inputs), _describe(outputs)):
                raise ir.CheckError("INVALID_ARGUMENT", f"{symbol} returned {status}", origin)
            return outputs

        shapes = [[ir.non_negative(n, "a result's size") for n in x.shape] for x in types]
        operands = [*values, *map(ir.from_sizes, shapes)]
        outputs = ir.host_call(
            symbol, call, operands, list(zip(result_dtypes, shapes, strict=True))
        )
        outputs = ir.with_derivative(outputs, values, no_gradient)
        return outputs[0] if isinstance(results, ir.TensorType) else outputs

    return emit
