"""Operators that are other ops as they stand, or a few of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.conversion import constant_value
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.models.onnx.nodes import (
    CONVERTERS,
    Converter,
    Item,
    Node,
    apply_rule,
    constant,
    converts,
    stored,
)
from graphc.models.onnx.tensors import dtype_of

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log1p Neg
    Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
_RENAMED = {"BitwiseNot": "Invert", "IsNaN": "IsNan", "Not": "LogicalNot"}


def _unary(type: str) -> Converter:
    return lambda node: OPS[type](*node.inputs)


CONVERTERS.update({name: _unary(name) for name in _SAME_NAME.split()})
CONVERTERS.update({name: _unary(type) for name, type in _RENAMED.items()})


@converts("Log")
def _log(node: Node) -> Any:
    """Exporters spell out log(sum(exp(x))), which as it stands overflows and loses small terms."""
    total = node.inputs[0].op
    if total.attributes.get("operator") != "ReduceSum" or total.inputs[0].op.type != "Exp":
        return OPS["Log"](*node.inputs)
    powers, *axes = total.inputs
    attributes = total.attributes | {"operator": "ReduceLogSumExp"}
    return OPS["Onnx"]([*powers.op.inputs, *axes], **attributes)


@converts("Identity")
def _identity(node: Node) -> list[Item]:
    return node.padded_inputs(1)


@converts("Constant")
def _constant(node: Node) -> list[Item]:
    if len(node.attributes) != 1:
        raise ValueError("it must have exactly one attribute")
    return [attribute_tensor(*node.attributes.values())]


def attribute_tensor(value: Any) -> Item:
    """An attribute that is a tensor, or one or several numbers or strings."""
    if isinstance(value, np.ndarray):
        return stored(value)
    first = next(iter(value), 0) if isinstance(value, list) else value
    if isinstance(first, str):
        return constant(np.char.encode(value, errors="surrogateescape"), object)
    return constant(value, np.float32 if isinstance(first, float) else np.int64)


@converts("RegexFullMatch")
def _full_match(node: Node) -> Any:
    return OPS["StaticRegexFullMatch"](*node.inputs, pattern=node.attributes["pattern"])


def _seeds(node: Node) -> dict[str, Any]:
    """ONNX promises no particular numbers. Two zeros would ask for a fresh seed."""
    seed = node.attributes.get("seed")
    return {} if seed is None else {"seed": int(np.float64(seed).view(np.int64)), "seed2": 1}


@converts("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _random(node: Node) -> Any:
    given = node.attributes
    like = node.inputs[0] if node.inputs else None
    shape = constant(given["shape"], np.int64) if like is None else OPS["Shape"](like)
    dtype = (
        like.dtype if like is not None and "dtype" not in given else dtype_of(given.get("dtype", 1))
    )
    if "Normal" in node.operator:
        type, low, scale = "RandomStandardNormal", given.get("mean", 0.0), given.get("scale", 1.0)
    else:
        type, low = "RandomUniform", given.get("low", 0.0)
        scale = given.get("high", 1.0) - low
    return OPS[type](shape, dtype=dtype, **_seeds(node)) * scale + low


@converts("Bernoulli")
def _bernoulli(node: Node) -> Any:
    (chance,) = node.inputs
    noise = OPS["RandomUniform"](OPS["Shape"](chance), dtype=chance.dtype, **_seeds(node))
    dtype = dtype_of(node.attributes["dtype"]) if "dtype" in node.attributes else chance.dtype
    return OPS["Cast"](noise < chance, DstT=dtype)


@converts("Multinomial")
def _multinomial(node: Node) -> Any:
    count, dtype = node.attributes.get("sample_size", 1), dtype_of(node.attributes.get("dtype", 6))
    return OPS["Multinomial"](*node.inputs, count, output_dtype=dtype, **_seeds(node))


@converts("Dropout")
def _dropout(node: Node) -> list[Tensor]:
    x, ratio, training = node.padded_inputs(3)
    shape = OPS["Shape"](x)
    if training is None or np.array_equal(constant_value(training), False):
        kept = OPS["Fill"](shape, True)
        return [x, kept if node.opset >= 10 else OPS["Cast"](kept, DstT=x.dtype)]
    if "seed" in node.attributes:
        raise NotImplementedError("training with a seed is not supported")
    ratio = constant(0.5, np.float32) if ratio is None else OPS["Cast"](ratio, DstT=np.float32)
    ratio = OPS["SelectV2"](training, ratio, 0.0)
    kept = OPS["RandomUniform"](shape, dtype=np.float32) >= ratio
    scaled = x * OPS["Cast"](1 / (1 - ratio), DstT=x.dtype)
    return [*apply_rule("Where", [kept, scaled, constant(0, x.dtype.numpy)], [x.dtype]), kept]
