"""What the ONNX standard says of a node: its attributes, its results' types and its definition."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import defs, helper, shape_inference

from graphc import ir
from graphc.graph.tensor import Tensor
from graphc.models.onnx import tensors
from graphc.models.onnx.nodes import Item, Narrow

OLDEST_OPSET = 7
# Of branches, loops and functions within each other.
MAX_DEPTH = 32


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _qualified(domain: str, name: str) -> str:
    return f"{domain}.{name}" if _domain(domain) else name


def operator_of(node: onnx.NodeProto) -> str:
    return _qualified(node.domain, node.op_type)


def functions_of(model: onnx.ModelProto) -> dict[tuple[str, str], onnx.FunctionProto]:
    return {(_qualified(f.domain, f.name), f.overload): f for f in model.functions}


def opsets_of(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {_domain(x.domain): x.version for x in owner.opset_import}


def schema_of(node: onnx.NodeProto, opsets: Mapping[str, int]) -> defs.OpSchema:
    domain = _domain(node.domain)
    version, newest = opsets.get(domain, 0), defs.onnx_opset_version()
    if not 0 <= version <= newest or not defs.has(node.op_type, version, domain):
        raise NotImplementedError(f"{operator_of(node)} of operator set {version} is not supported")
    schema = defs.get_schema(node.op_type, version, domain)
    # An older model is fine for as long as its operators still meant the same in the oldest set.
    is_old = not domain and version < OLDEST_OPSET
    if is_old and defs.get_schema(node.op_type, OLDEST_OPSET).since_version > version:
        raise NotImplementedError(f"operator sets before {OLDEST_OPSET} are not supported")
    return schema


def check(schema: defs.OpSchema, node: onnx.NodeProto) -> None:
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise ValueError(f"it cannot have {len(node.input)} inputs")
    attributes = {x.name for x in node.attribute}
    known = schema.attributes
    for name in attributes - known.keys():
        raise ValueError(f"it has the unknown attribute {name}")
    for name in {name for name, x in known.items() if x.required} - attributes:
        raise ValueError(f"it lacks the attribute {name}")


def defaults(schema: defs.OpSchema) -> list[onnx.AttributeProto]:
    return [x.default_value for x in schema.attributes.values() if x.default_value.type]


def _type_of(item: Item, with_shape: bool) -> onnx.TypeProto:
    if item is None:
        return onnx.TypeProto()
    if isinstance(item, Narrow):
        return helper.make_tensor_type_proto(tensors.number_of(item.dtype), None)
    if not isinstance(item, Tensor):
        raise ValueError("it takes tensors, but is given a sequence")
    shape = item.shape.sizes if with_shape else None
    return helper.make_tensor_type_proto(tensors.number_of(item.dtype), shape)


def result_types(
    schema: defs.OpSchema, node: onnx.NodeProto, inputs: Sequence[Item], with_shapes: bool = False
) -> list[ir.DType]:
    """This checks the node too. Shapes are for those that no lowering of their own will check."""
    if any(x.type == x.GRAPH for x in node.attribute):
        return []
    # A function's body names an input that its caller has left out.
    names = [f"x{at}" if x is not None else "" for at, x in enumerate(inputs)]
    count = max((at + 1 for at, name in enumerate(node.output) if name), default=1)
    plain = helper.make_node(node.op_type, names, [f"y{at}" for at in range(count)])
    plain.attribute.extend(node.attribute)
    types = {name: _type_of(x, with_shapes) for name, x in zip(names, inputs, strict=True) if name}
    try:
        found = shape_inference.infer_node_outputs(schema, plain, types)
    except (onnx.checker.ValidationError, shape_inference.InferenceError) as error:
        raise ValueError(str(error)) from None
    numbers = [found[y].tensor_type.elem_type if y in found else 0 for y in plain.output]
    first = next((x.tensor_type.elem_type for x in types.values()), 0)
    return [tensors.element_type(number or first) for number in numbers]


def _parsed(body: bytes) -> onnx.FunctionProto:
    function = onnx.FunctionProto()
    function.ParseFromString(body)
    return function


def function_body(
    schema: Any, node: onnx.NodeProto, inputs: Sequence[Item], opsets: Mapping[str, int]
) -> onnx.FunctionProto:
    """The standard's definition of an operator in terms of others."""
    is_fixed = schema.has_function
    versions = (
        schema.function_opset_versions
        if is_fixed
        else schema.context_dependent_function_opset_versions
    )
    if not versions:
        raise NotImplementedError("the operator is not supported")
    version = max((n for n in versions if n <= opsets[schema.domain]), default=min(versions))
    if is_fixed:
        return _parsed(schema.get_function_with_opset_version(version))
    call = onnx.NodeProto()
    call.CopyFrom(node)
    call.input[:] = [
        name if x is not None else "" for name, x in zip(node.input, inputs, strict=True)
    ]
    types = [_type_of(x, True).SerializeToString() for x in inputs]
    body = schema.get_context_dependent_function_with_opset_version(
        version, call.SerializeToString(), types
    )
    if not body:
        raise NotImplementedError("the standard does not define it for these inputs and attributes")
    return _parsed(body)


def count_operators(model: onnx.ModelProto) -> collections.Counter[str]:
    """How often each occurs once the model's functions are expanded, which this does not do."""
    functions = functions_of(model)
    expanded: dict[tuple[str, str], collections.Counter[str]] = {}

    def count(nodes: Iterable[onnx.NodeProto], depth: int) -> collections.Counter[str]:
        if depth > MAX_DEPTH:
            raise ValueError(f"subgraphs and functions are nested over {MAX_DEPTH} deep")
        counts = collections.Counter[str]()
        for node in nodes:
            if (key := (operator_of(node), node.overload)) in functions:
                if key not in expanded:
                    expanded[key] = count(functions[key].node, depth + 1)
                counts.update(expanded[key])
            counts[key[0]] += 1
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    counts.update(count(attribute.g.node, depth + 1))
        return counts

    return count(model.graph.node, 0)


def is_defined(operator: str) -> bool:
    """Whether the standard defines it in terms of other operators."""
    domain, _, name = operator.rpartition(".")
    if not defs.has(name, domain):
        return False
    schema: Any = defs.get_schema(name, domain)
    return bool(schema.has_function or schema.has_context_dependent_function)
