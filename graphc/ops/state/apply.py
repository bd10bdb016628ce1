"""Makes a dense op and a sparse one of an optimiser's update rule.

A rule takes the variable, its slots and the rest of the dense op's inputs, and returns the new
variable and slots. The sparse op applies it to the rows that its indices name.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.graph.lowering import Context
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.slots import Slot
from graphc.ir import Value
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.basic import first_input_shape
from graphc.ops.precision import widen
from graphc.ops.state.scatter import one_row_at_a_time

Rule = Callable[..., Sequence[Value]]
# By the part of the op's type that follows "Apply".
DENSE: dict[str, OpDef] = {}
SPARSE: dict[str, OpDef] = {}


class _Update:
    """One rule, as the lowerings of its ops. Its first `count` inputs are variables."""

    def __init__(self, rule: Rule, count: int) -> None:
        self.rule, self.count = rule, count
        parameters = inspect.signature(rule).parameters.values()
        self.names = [x.name for x in parameters if x.kind is not x.KEYWORD_ONLY]
        self.attributes = [x for x in parameters if x.kind is x.KEYWORD_ONLY]
        self.grad = self.names.index("grad")

    def apply(self, inputs: list[Value], attributes: dict[str, Any]) -> list[Value]:
        shape, dtype = inputs[0].shape, inputs[0].dtype
        checked = [
            ir.expect_shape(x, shape if at < self.count or at == self.grad else (), name)
            for at, (name, x) in enumerate(zip(self.names, inputs, strict=True))
        ]
        return [ir.convert(x, dtype) for x in self.rule(*map(widen, checked), **attributes)]

    def write(self, slots: Sequence[Slot], values: Sequence[Value]) -> Value:
        for slot, value in zip(slots, values, strict=True):
            slot.write(value)
        return values[0]

    def dense(self, *inputs: Any, use_locking: bool, **attributes: Any) -> Value:
        slots, rest = inputs[: self.count], inputs[self.count :]
        return self.write(slots, self.apply([*(x.read() for x in slots), *rest], attributes))

    def sparse(self, *inputs: Any, context: Context, use_locking: bool, **attributes: Any) -> Value:
        slots, before = inputs[: self.count], inputs[self.count : self.grad]
        grad, indices, *after = inputs[self.grad :]

        def update(tables: Sequence[Value], at: Value, grad: Value) -> list[Value]:
            rows = [ir.gather(table, [at]) for table in tables]
            rows = self.apply([*rows, *before, grad, *after], attributes)
            return [ir.scatter(table, [at], new) for table, new in zip(tables, rows, strict=True)]

        tables = ir.same_shape(*(expect_min_rank(x.read(), 1, "the variable") for x in slots))
        ir.check_indices(ir.expect_rank(indices, 1, "indices"), tables[0].shape[0])
        grad = ir.expect_shape(grad, indices.shape + tables[0].shape[1:], "grad")
        source = context.op.inputs[self.grad + 1]
        if source.op.type == "Unique" and source.value_index == 0:
            return self.write(slots, update(tables, indices, grad))
        return self.write(slots, one_row_at_a_time(update, tables, indices, grad))

    def define(
        self, name: str, method: Callable[..., Value], names: list[str], **options: Any
    ) -> OpDef:
        def lower(*inputs: Any, **attributes: Any) -> Value:
            return method(*inputs, **attributes)

        own = [x for x in inspect.signature(method).parameters.values() if x.kind is x.KEYWORD_ONLY]
        own = [x.replace(default=False) if x.name == "use_locking" else x for x in own]
        inputs = [inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in names]
        vars(lower)["__signature__"] = inspect.Signature([*inputs, *own, *self.attributes])
        special = {"indices": "Tindices", "global_step": "int64"}
        types = ["&T"] * self.count + [special.get(x, "T") for x in names[self.count :]]
        signature = f"{', '.join(types)} -> &T"
        return op(name, signature, T=ir.INEXACT, differentiable=False, **options)(lower)


def rule(name: str, variables: int, sparse: bool = True) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        update = _Update(function, variables)
        DENSE[name] = update.define(f"Apply{name}", update.dense, update.names)
        if sparse:
            names = [*update.names[: update.grad + 1], "indices", *update.names[update.grad + 1 :]]
            SPARSE[name] = update.define(
                f"SparseApply{name}",
                update.sparse,
                names,
                Tindices=INDICES,
                shapes=first_input_shape,
            )
        return function

    return register
