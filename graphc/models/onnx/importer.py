"""An ONNX model's nodes, as ops of the default graph.

A node becomes what its converter builds, or else an `Onnx` op if there is a rule for it, or else
the nodes of the function that the model or the standard defines it by.
"""

from __future__ import annotations

import collections
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx
from onnx import AttributeProto, helper

from graphc import ir
from graphc.graph.graph import get_default_graph
from graphc.graph.registry import OPS
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.models.onnx import control, direct, schemas, tensors  # noqa: F401 (it has converters)
from graphc.models.onnx.nodes import (
    CONVERTERS,
    Item,
    Narrow,
    Node,
    apply_rule,
    as_item,
    carrier_of,
    stored,
)
from graphc.models.onnx.schemas import MAX_DEPTH
from graphc.ops.onnx import rules

# With every function call expanded. A few short functions can stand for billions.
MAX_NODES = 500_000
MAX_OPS = 4 * MAX_NODES

_TAKE_NARROW = (
    "Cast",
    "CastLike",
    "QuantizeLinear",
    "DequantizeLinear",
    "Identity",
    "Reshape",
    "Transpose",
)


@dataclass
class Imported:
    """Each is by the name that the model has for it."""

    inputs: dict[str, Item]
    outputs: dict[str, Item]
    # All of the main graph's values, weights among them.
    values: dict[str, Item]


@dataclass
class Scope:
    """Where nodes are converted: the main graph, a subgraph, or the body of one function call."""

    # The model's file, if it came from one.
    source: Path | None
    functions: Mapping[tuple[str, str], onnx.FunctionProto]
    opsets: Mapping[str, int]
    values: collections.ChainMap[str, Item]
    # The attributes of the call that this is the body of.
    arguments: Mapping[str, AttributeProto]
    depth: int = 0

    def inner(self, **changes: Any) -> Scope:
        if self.depth >= MAX_DEPTH:
            raise ValueError(f"subgraphs and functions are nested over {MAX_DEPTH} deep")
        return replace(self, depth=self.depth + 1, **changes)

    def inline(self, graph: onnx.GraphProto, inputs: Sequence[Item]) -> list[Item]:
        """The results of a subgraph, which sees this scope's values too."""
        if len(inputs) != len(graph.input):
            raise ValueError(f"a subgraph takes {len(graph.input)} inputs, but gets {len(inputs)}")
        given = dict(zip((x.name for x in graph.input), inputs, strict=True))
        scope = self.inner(values=self.values.new_child(given))
        scope.add_weights(graph)
        return scope.convert(graph.node, [x.name for x in graph.output])

    def add_weights(self, graph: onnx.GraphProto) -> None:
        """Those that have been given a value already keep it."""
        tensors.check_fit_in_memory(graph.initializer)
        weights: list[Any] = [
            *((x.name, x, tensors.read_tensor) for x in graph.initializer),
            *((x.values.name, x, tensors.read_sparse_tensor) for x in graph.sparse_initializer),
        ]
        for name, tensor, read in weights:
            if name not in self.values.maps[0]:
                self.values[name] = stored(read(tensor, self.source), op_name(name))

    def lookup(self, name: str) -> Item:
        if name and name not in self.values:
            raise ValueError(f"nothing before it defines {name!r}")
        return self.values.get(name)

    def convert(self, nodes: Iterable[onnx.NodeProto], outputs: Sequence[str]) -> list[Item]:
        for node in nodes:
            if get_default_graph().version > MAX_OPS:
                raise ValueError(f"the model expands to over {MAX_OPS} ops")
            label = node.name or next(iter(node.output), "")
            with _blaming(node.op_type, label), get_default_graph().name_scope(op_name(label)):
                results = self._convert(self._with_arguments(node))
                results = [results] if isinstance(results, Tensor) else results
                if any(node.output[len(results) :]):
                    raise ValueError(f"it has {len(node.output)} outputs, not {len(results)}")
            self.values.update(pair for pair in zip(node.output, results, strict=False) if pair[0])
        return list(map(self.lookup, outputs))

    def _with_arguments(self, node: onnx.NodeProto) -> onnx.NodeProto:
        if not any(x.ref_attr_name for x in node.attribute):
            return node
        bound = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
        bound.overload = node.overload
        for attribute in node.attribute:
            reference = attribute.ref_attr_name
            if (value := self.arguments.get(reference) if reference else attribute) is not None:
                bound.attribute.append(value)
                bound.attribute[-1].name = attribute.name
        return bound

    def _convert(self, proto: onnx.NodeProto) -> Any:
        operator, inputs = schemas.operator_of(proto), list(map(self.lookup, proto.input))
        if (function := self.functions.get((operator, proto.overload))) is not None:
            return self._call(function, proto, inputs, function.attribute_proto)
        schema = schemas.schema_of(proto, self.opsets)
        schemas.check(schema, proto)
        for x in () if operator in _TAKE_NARROW else inputs:
            if isinstance(x, Narrow):
                raise NotImplementedError(f"inputs of {x.dtype} are not supported")
        if operator not in CONVERTERS and operator not in rules():
            schemas.result_types(schema, proto, inputs, with_shapes=True)
            body = schemas.function_body(schema, proto, inputs, self.opsets)
            return self._call(body, proto, inputs, schemas.defaults(schema))
        attributes = {x.name: self._attribute(x) for x in proto.attribute}
        node = Node(self, operator, self.opsets[schema.domain], inputs, attributes)
        if operator in CONVERTERS:
            return CONVERTERS[operator](node)
        return _by_rule(node, schemas.result_types(schema, proto, inputs))

    def _attribute(self, attribute: AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        match attribute.type:
            case AttributeProto.TENSOR:
                return tensors.read_tensor(value, self.source)
            case AttributeProto.SPARSE_TENSOR:
                return tensors.read_sparse_tensor(value, self.source)
            case AttributeProto.STRING:
                return value.decode(errors="surrogateescape")
            case AttributeProto.STRINGS:
                return [text.decode(errors="surrogateescape") for text in value]
        return value

    def _call(
        self,
        function: onnx.FunctionProto,
        call: onnx.NodeProto,
        inputs: Sequence[Item],
        defaults: Iterable[AttributeProto],
    ) -> list[Item]:
        given = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        scope = self.inner(
            opsets={**self.opsets, **schemas.opsets_of(function)},
            values=collections.ChainMap(given),
            arguments={x.name: x for x in (*defaults, *call.attribute)},
        )
        wanted = zip(function.output, call.output, strict=False)
        return scope.convert(function.node, [name if used else "" for name, used in wanted])


def _by_rule(node: Node, types: Sequence[ir.DType]) -> list[Item]:
    rule, inputs, attributes = rules()[node.operator], node.inputs, node.attributes
    for position, name in enumerate(rule.inputs):
        if name in attributes:
            inputs += [None] * (position + 1 - len(inputs))
            inputs[position] = direct.attribute_tensor(attributes.pop(name))
    for name in attributes.keys() - rule.attributes:
        raise NotImplementedError(f"the attribute {name} is not supported")
    if carrier_of(types[0]) != types[0]:
        if node.operator not in _TAKE_NARROW:
            raise NotImplementedError(f"a result of {types[0]} is not supported")
        attributes |= {"narrow": types[0].name} if "narrow" in rule.attributes else {}
    carriers = [x.tensor if isinstance(x, Narrow) else x for x in inputs]
    results = apply_rule(
        node.operator, carriers, [*map(carrier_of, types)], node.opset, **attributes
    )
    return list(map(as_item, results, types))


@contextlib.contextmanager
def _blaming(operator: str, label: str) -> Iterator[None]:
    """A converter that trips over its node has been given one that the standard does not allow."""
    try:
        yield
    except NotImplementedError as error:
        raise NotImplementedError(f"{operator} {label!r}: {error}") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"{operator} {label!r}: {error}") from error


def op_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.\-/]", "_", name).strip("/").lstrip("_-/") or "value"


def _placeholder(declared: onnx.ValueInfoProto) -> Item:
    if (kind := declared.type.WhichOneof("value")) != "tensor_type":
        kind = (kind or "unknown").removesuffix("_type")
        raise NotImplementedError(f"the input {declared.name!r} is of {kind} type, not a tensor")
    shape = tensors.declared_shape(type := declared.type.tensor_type)
    numbers = shape and [n if isinstance(n, int) else None for n in shape]
    dtype = tensors.element_type(type.elem_type)
    tensor = OPS["Placeholder"](
        dtype=carrier_of(dtype), shape=TensorShape(numbers), name=op_name(declared.name)
    )
    return as_item(tensor, dtype)


def _link_named_sizes(values: MutableMapping[str, Item], shapes: Mapping[str, Any]) -> None:
    """Give each size the symbol of the first one with its name, after a check that they agree."""
    first: dict[str, tuple[Tensor, int]] = {}
    for name, shape in shapes.items():
        operands, links = [values[name]], []
        for axis, size in enumerate(shape or ()):
            if isinstance(size, str) and isinstance(operands[0], Tensor):
                other, other_axis = first.setdefault(size, (operands[0], axis))
                if other is not operands[0] or other_axis != axis:
                    links.append((axis, len(operands), other_axis))
                    operands.append(other)
        if links:
            with get_default_graph().name_scope(f"{operands[0].op.name}/"):
                (values[name],) = apply_rule("NamedSizes", operands, links=links)


def unsupported(model: onnx.ModelProto, operators: Iterable[str]) -> list[str]:
    known = {*CONVERTERS, *rules(), *(name for name, _ in schemas.functions_of(model))}
    return sorted(x for x in operators if x not in known and not schemas.is_defined(x))


def check_supported(model: onnx.ModelProto) -> None:
    counts = schemas.count_operators(model)
    if counts.total() > MAX_NODES:
        raise ValueError(f"the model has {counts.total()} nodes, and the limit is {MAX_NODES}")
    if missing := unsupported(model, counts):
        raise NotImplementedError(f"the model has unsupported operators: {', '.join(missing)}")


def weight_names(graph: onnx.GraphProto) -> set[str]:
    return {x.name for x in graph.initializer} | {x.values.name for x in graph.sparse_initializer}


def import_model(
    model: onnx.ModelProto, source: Path | None, input_map: Mapping[str, Item]
) -> Imported:
    """`input_map` has what stands in for inputs or weights. The other inputs become placeholders."""
    graph, functions = model.graph, schemas.functions_of(model)
    check_supported(model)
    weights = weight_names(graph)
    for name in input_map.keys() - weights - {x.name for x in graph.input}:
        raise ValueError(f"the model has no input or weight named {name!r}")
    declared = [x for x in graph.input if x.name not in weights]
    inputs = {
        x.name: input_map[x.name] if x.name in input_map else _placeholder(x) for x in declared
    }
    shapes = {
        x.name: tensors.declared_shape(x.type.tensor_type)
        for x in declared
        if x.name not in input_map
    }
    values = collections.ChainMap({**inputs, **input_map})
    _link_named_sizes(values, shapes)
    # The outputs get their own names, so those are taken before any node's.
    names = {x.name: get_default_graph().unique_name(op_name(x.name)) for x in graph.output}
    scope = Scope(source, functions, schemas.opsets_of(model), values, {})
    scope.add_weights(graph)
    outputs = {
        name: OPS["Identity"](x, name=f"{names[name]}/") if isinstance(x, Tensor) else x
        for name, x in zip(names, scope.convert(graph.node, list(names)), strict=True)
    }
    return Imported(inputs, outputs, {**values, **outputs, **inputs})
