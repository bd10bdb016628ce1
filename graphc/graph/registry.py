"""Op types. An op is one function from IR values to IR values, registered with `@op`:

    @op("MatMul", "T, T -> T", T=ir.NUMBERS, ranks={"a": 2, "b": 2})
    def MatMul(a, b, *, transpose_a=False, transpose_b=False): ...

Positional parameters are inputs and keyword parameters are attributes, under TensorFlow's names.
Calling the result adds the op to a graph. Its static shapes come from running the same function
on symbolic sizes (see `inference`), and its gradient from the primitives that it emits.

The signature gives each input's and output's dtype, as a dtype's name or an attribute's:

    T      one tensor                     N*T    a list, whose length is the attribute N
    *Tin   a list of the dtypes in Tin    &T     a variable to update, passed as a `Slot`
    ^T     a variable, not to be updated
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.graph import conversion, dtypes, inference
from graphc.graph.dtypes import DType
from graphc.graph.graph import Graph, graph_of
from graphc.graph.subgraph import check_visible, subgraphs_of
from graphc.graph.tensor import Operation, Tensor, user_line

OPS: dict[str, OpDef] = {}
# Keyword parameters that are not attributes: the `Context` of the lowering, and the op's `Slot`.
_INJECTED = ("context", "state")
_MAX_OUTPUTS = 2**20


class Argument(NamedTuple):
    name: str
    type: str
    # The attribute that holds a list's length; "" for a list of dtypes; None for one tensor.
    length: str | None
    access: str  # "&", "^" or ""

    @classmethod
    def parse(cls, name: str, text: str) -> Argument:
        length, star, type = text.lstrip("&^").rpartition("*")
        return cls(name, type, length if star else None, text[0] if text[0] in "&^" else "")

    @property
    def fixed(self) -> DType | None:
        """Its dtype, unless an attribute holds that."""
        return dtypes.BY_KEY.get(self.type)

    @property
    def is_mixed(self) -> bool:
        """Whether it is a list in which each tensor has a dtype of its own."""
        return self.length == ""

    def dtypes(self, attributes: Mapping[str, Any]) -> list[DType]:
        found: Any = self.fixed or attributes[self.type]
        if self.is_mixed:
            return list(found)
        dtype = found._as_ref if self.access else found
        return [dtype] * (attributes[self.length] if self.length else 1)


class Overloading:
    """A value, such as a ragged tensor, that says what an op on it means."""

    def apply_op(self, op: OpDef, inputs: Sequence[Any], name: str | None, attributes: Any) -> Any:
        raise NotImplementedError


@dataclass(eq=False)
class OpDef:
    name: str
    lower: Callable[..., Any]
    inputs: list[Argument]
    outputs: list[Argument]
    # The dtypes that a type attribute may take.
    allowed: Mapping[str, frozenset[ir.DType]]
    # The rank to suppose for an input of unknown rank, where the results' shapes still follow.
    ranks: Mapping[str, int] = field(default_factory=dict)
    # Static shapes of the results, for an op whose lowering cannot give them.
    shapes: Callable[[Operation], Sequence[Any]] | None = None
    # The same, but only asked where the lowering cannot run: for want of a rank or a constant.
    fallback_shapes: Callable[[Operation], Sequence[Any]] | None = None
    # False: no gradient flows through. A function: the inputs that one result's gradient reaches.
    differentiable: bool | Callable[[Tensor], Iterable[Tensor]] = True
    # The first value of the op's own state, made afresh for each session.
    state: Callable[[Operation], ir.Array] | None = None
    # It has no inputs and means the same everywhere, so it stays outside branches and loops.
    is_global: bool = False
    # It reads or writes files that its inputs name, so a model from elsewhere needs consent to run it.
    touches_files: bool = False

    def __post_init__(self) -> None:
        parameters = inspect.signature(self.lower).parameters.values()
        self.keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        self.attribute_names = [key for key in self.keywords if key not in _INJECTED]
        # Each attribute that holds dtypes, with the first argument that has them.
        self.type_attributes: dict[str, Argument] = {}
        for argument in (*self.inputs, *self.outputs):
            if argument.fixed is None:
                self.type_attributes.setdefault(argument.type, argument)
        self._touches_variables = any(x.access for x in self.inputs)
        # With no positional parameters, a lowering fetches the inputs it needs from its context.
        self.takes_values = len(self.keywords) < len(parameters)
        self.defaults = {k: v for k, v in self.keywords.items() if v is not inspect.Parameter.empty}

    @property
    def is_stateful(self) -> bool:
        """Whether it has state of its own, or takes a variable or a handle."""
        takes_handle = any(x.fixed is dtypes.resource for x in self.inputs)
        return self.state is not None or self._touches_variables or takes_handle

    def __call__(self, *inputs: Any, name: str | None = None, **attributes: Any) -> Any:
        """Add the op to the graph. Gives its one output, a list of them, or the op if it has none."""
        for x in inputs:
            for item in x if type(x) in (list, tuple) else (x,):
                if isinstance(item, Overloading):
                    return item.apply_op(self, inputs, name, attributes)
        graph = graph_of(inputs)
        attributes = {key: value for key, value in attributes.items() if value is not None}
        results = graph.call(self, inputs, name, attributes)
        return results[0] if len(self.outputs) == 1 and self.outputs[0].length is None else results

    def convert_inputs(
        self, graph: Graph, name: str, inputs: Sequence[Any], attributes: dict[str, Any]
    ) -> list[Tensor]:
        """Tensors for all inputs. Adds the attributes that they imply: dtypes and lengths."""
        groups = [
            (a, [x] if a.length is None else list(x))
            for a, x in zip(self.inputs, inputs, strict=True)
        ]
        # Python values take the dtype of any tensor that must match them.
        for argument, group in groups:
            is_open = argument.fixed is None and argument.type not in attributes
            if (
                is_open
                and not argument.is_mixed
                and (x := conversion.first_tensor(group)) is not None
            ):
                attributes[argument.type] = x.dtype.base_dtype
        tensors: list[Tensor] = []
        for argument, group in groups:
            tensors += self._convert_group(graph, name, argument, group, attributes)
        return tensors

    def _convert_group(
        self,
        graph: Graph,
        name: str,
        argument: Argument,
        group: list[Any],
        attributes: dict[str, Any],
    ) -> list[Tensor]:
        tensors = []
        for position, item in enumerate(group):
            label = argument.name if argument.length is None else f"{argument.name}_{position}"
            wanted = argument.fixed or attributes.get(argument.type)
            dtype = None if wanted is None or argument.is_mixed else dtypes.as_dtype(wanted)
            if not isinstance(item, Tensor):
                item = self._convert(graph, name, argument, label, item, dtype)
            if dtype is None:
                attributes[argument.type] = item.dtype.base_dtype
            elif item.dtype.base_dtype is not dtype.base_dtype:
                raise TypeError(self._mismatch(name, label, item, dtype))
            tensors.append(item)
        if argument.is_mixed:
            attributes[argument.type] = [x.dtype.base_dtype for x in tensors]
        elif argument.length and attributes.setdefault(argument.length, len(group)) != len(group):
            raise ValueError(f"{self.describe(name)}: its lists of inputs differ in length")
        return tensors

    def _convert(
        self,
        graph: Graph,
        name: str,
        argument: Argument,
        label: str,
        item: Any,
        dtype: DType | None,
    ) -> Tensor:
        is_variable = hasattr(item, "_as_graph_element")
        if is_variable and argument.access:
            item = item._as_graph_element()
        # An empty list of axes or sizes would otherwise be float32.
        integers = self.allowed.get(argument.type, ir.ANY) <= ir.INTEGERS
        hint = dtypes.int32 if integers and not hasattr(item, "dtype") else None
        try:
            with graph.as_default(), graph.scopes.using(name=name):
                return conversion.convert_to_tensor(
                    item, None if is_variable else dtype, label, hint
                )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.describe(name)}: input '{label}': {error}") from None

    def describe(self, name: str) -> str:
        file, line = user_line()
        return f"{self.name} '{name}' ({file}:{line})"

    def create(
        self,
        graph: Graph,
        name: str,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, Any],
        control_inputs: Sequence[Operation] = (),
    ) -> Operation:
        """Add an op from its full name, flat inputs and complete attributes, as a file holds it."""
        attributes = {**self.defaults, **attributes}
        if self.name in graph.scopes.gradient_overrides:
            attributes["_gradient_op_type"] = graph.scopes.gradient_overrides[self.name]
        self._normalize_dtypes(name, attributes)
        control = [*graph.scopes.control_inputs, *control_inputs]
        subgraph = None if self.is_global and not control else graph.scopes.subgraph
        for source in (*(x.op for x in inputs), *control):
            if source.graph is not graph:
                raise ValueError(f"{self.describe(name)}: {source!r} is from another graph")
            if source.subgraph is not subgraph:
                check_visible(source, subgraph, f"'{name}'")
        types = [dtype for argument in self.outputs for dtype in argument.dtypes(attributes)]
        op = Operation(graph, self, name, inputs, attributes, types, control, subgraph)
        self._link_state(op)
        inference.infer_shapes(op)
        graph.add(op)
        return op

    def create_checked(
        self,
        graph: Graph,
        name: str,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, Any],
        control_inputs: Sequence[Operation] = (),
    ) -> Operation:
        """`create` for a node from a file: it may be wrong, and may omit what its inputs imply."""
        attributes = dict(attributes)
        start = 0
        for argument in self.inputs:
            count: Any = 1
            if argument.length is not None:
                if argument.is_mixed and len(self.inputs) == 1:
                    attributes.setdefault(argument.type, [x.dtype for x in inputs])
                count = attributes.get(argument.length or argument.type)
                count = len(count) if isinstance(count, list) else count
            if not isinstance(count, int) or not 0 <= count <= len(inputs) - start:
                raise ValueError(f"{self.describe(name)} lacks its input '{argument.name}'")
            group = inputs[start : start + count]
            start += count
            if not group:
                continue
            if argument.fixed is None:
                attributes.setdefault(argument.type, group[0].dtype.base_dtype)
            for tensor, dtype in zip(group, argument.dtypes(attributes), strict=True):
                if tensor.dtype.base_dtype is not dtype.base_dtype:
                    raise ValueError(self._mismatch(name, argument.name, tensor, dtype))
        if start != len(inputs):
            raise ValueError(f"{self.describe(name)} takes {start} inputs, but has {len(inputs)}")
        lengths = [x.length for x in self.outputs if x.length]
        for key in (*self.attribute_names, *lengths):
            if key not in attributes and key not in self.defaults:
                raise ValueError(f"{self.describe(name)} lacks the attribute '{key}'")
        if any(not 0 <= attributes.get(key, 0) <= _MAX_OUTPUTS for key in lengths):
            raise ValueError(f"{self.describe(name)} has an impossible number of outputs")
        return self.create(graph, name, inputs, attributes, control_inputs)

    def _mismatch(self, name: str, label: str, tensor: Tensor, dtype: DType) -> str:
        return (
            f"{self.describe(name)}: input '{label}' ({tensor.name}) has type {tensor.dtype.name} "
            f"that does not match type {dtype.base_dtype.name}"
        )

    def _normalize_dtypes(self, name: str, attributes: dict[str, Any]) -> None:
        for key, argument in self.type_attributes.items():
            if key not in attributes:
                raise ValueError(f"{self.describe(name)} needs inputs, or the attribute '{key}'")
            if argument.is_mixed:
                attributes[key] = [dtypes.as_dtype(x).base_dtype for x in attributes[key]]
                continue
            dtype = attributes[key] = dtypes.as_dtype(attributes[key]).base_dtype
            if dtype.numpy not in self.allowed.get(key, ir.ANY):
                names = ", ".join(sorted(dtypes.as_dtype(x).name for x in self.allowed[key]))
                raise TypeError(
                    f"{self.describe(name)}: '{argument.name}' has DataType {dtype.name} "
                    f"not in list of allowed values: {names}"
                )

    def _link_state(self, op: Operation) -> None:
        writes = [op] if self.state else []
        for argument, group in self.grouped(op, op.inputs) if self._touches_variables else ():
            if argument.access and group[0].variable is None:
                raise TypeError(
                    f"{self.describe(op.name)}: '{argument.name}' must be a variable, not {group[0]!r}"
                )
            if argument.access == "&":
                writes += [x.variable for x in group if x.variable]
        writes += [x for body in subgraphs_of(op) for x in body.writes]
        op.writes = list(dict.fromkeys(writes)) or ()
        if writes and self.outputs and self.outputs[0].access:
            op.outputs[0].variable = writes[0]
        source = op.inputs[0] if self.name == "Identity" else None
        if source is not None and source.is_live and op.name == f"{source.op.name}/read":
            op.outputs[0].variable, op.outputs[0].is_live = source.variable, True

    def grouped(
        self, op: Operation, items: Sequence[Any]
    ) -> Iterable[tuple[Argument, Sequence[Any]]]:
        """One item for each input of `op`, split among the arguments."""
        start = 0
        for argument in self.inputs:
            count = 1 if argument.length is None else len(argument.dtypes(op.attributes))
            yield argument, items[start : start + count]
            start += count

    def apply(self, op: Operation, values: Sequence[Any], **injected: Any) -> list[Any]:
        """Emit the op's IR, given a value or a `Slot` for each input."""
        arguments = (
            [g[0] if a.length is None else list(g) for a, g in self.grouped(op, values)]
            if self.takes_values
            else []
        )
        keywords = {
            key: injected[key] if key in _INJECTED else _for_ir(op.attributes[key])
            for key in self.keywords
        }
        results = self.lower(*arguments, **keywords)
        if isinstance(results, list | tuple):
            return list(results)
        return [] if results is None else [results]


def _for_ir(attribute: Any) -> Any:
    if isinstance(attribute, list) and attribute and isinstance(attribute[0], DType):
        return [x.numpy for x in attribute]
    return attribute.numpy if isinstance(attribute, DType) else attribute


def op(name: str, signature: str, **options: Any) -> Callable[[Callable[..., Any]], OpDef]:
    """Register a lowering. Options are `OpDef`'s fields, and the dtypes each attribute allows."""

    def register(lower: Callable[..., Any]) -> OpDef:
        inputs, outputs = (
            [x.strip() for x in side.split(",") if x.strip()] for side in signature.split("->")
        )
        parameters = inspect.signature(lower).parameters.values()
        names = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        allowed = {key: value for key, value in options.items() if isinstance(value, frozenset)}
        # A module may be imported again, after its first import was cut short.
        if name in OPS and (first := OPS[name].lower.__module__) != lower.__module__:
            raise ValueError(f"the op type {name} is defined already, in {first}")
        taken = zip(names or ["input"] * len(inputs), inputs, strict=True)
        given = [Argument.parse("output", text) for text in outputs]
        others = {key: value for key, value in options.items() if key not in allowed}
        OPS[name] = OpDef(
            name, lower, [Argument.parse(*x) for x in taken], given, allowed, **others
        )
        return OPS[name]

    return register


def scalar_shapes(op: Operation) -> list[Any]:
    return [()] * len(op.outputs)


def unknown_shapes(op: Operation) -> list[Any]:
    return [None] * len(op.outputs)


# What TensorFlow takes for axes, sizes and indices.
INDICES = frozenset({np.dtype(np.int32), np.dtype(np.int64)})
