"""The ops of TensorFlow's resource variables, for imported graphs.

A handle is the variable's own tensor, so each of these shares the lowering of its plain twin.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, OPS, OpDef, op
from graphc.graph.slots import Slot
from graphc.ir import Value
from graphc.ops.arrays.indexing import gather
from graphc.ops.arrays.shapes import expect_countable
from graphc.ops.state import apply, scatter, variables


def _twin(plain: OpDef, name: str, type: str = "T", **fixed: Any) -> None:
    """`plain` with `type` for its dtype attribute, without the attributes in `fixed`.

    An update of a resource has no output.
    """
    outputs = [x for x in plain.outputs if not (x.access and plain.inputs)]

    @functools.wraps(plain.lower)
    def lower(*inputs: Any, **attributes: Any) -> Any:
        result = plain.lower(*inputs, **attributes, **fixed)
        return result if outputs else None

    kept = [x for x in inspect.signature(plain.lower).parameters.values() if x.name not in fixed]
    vars(lower)["__signature__"] = inspect.Signature(kept)
    OPS[name] = dataclasses.replace(
        plain,
        name=name,
        lower=lower,
        inputs=[x._replace(type=type) if x.type == "T" else x for x in plain.inputs],
        outputs=outputs,
        allowed={type if key == "T" else key: value for key, value in plain.allowed.items()},
        shapes=plain.shapes if outputs or plain.shapes is None else lambda op: [],
    )


_twin(variables.VariableV2, "VarHandleOp")
_twin(variables.IsVariableInitialized, "VarIsInitializedOp")
_twin(variables.CountUpTo, "ResourceCountUpTo")
_twin(variables.AssignAdd, "AssignAddVariableOp", "dtype", use_locking=True)
_twin(variables.AssignSub, "AssignSubVariableOp", "dtype", use_locking=True)
for _plain in scatter.SCATTER.values():
    _twin(_plain, f"Resource{_plain.name}", "dtype", use_locking=True)
for _plain in (
    *scatter.SCATTER_ND.values(),
    scatter.StridedSliceAssign,
    *apply.DENSE.values(),
    *apply.SPARSE.values(),
):
    _twin(_plain, f"Resource{_plain.name}")


@op("AssignVariableOp", "&dtype, dtype ->", shapes=lambda op: [])
def AssignVariableOp(resource: Slot, value: Value, *, validate_shape: bool = False) -> None:
    variables.Assign.lower(resource, value, validate_shape=validate_shape)


@op("ReadVariableOp", "dtype -> dtype")
def ReadVariableOp(resource: Value) -> Value:
    return resource


@op("VariableShape", "dtype -> out_type", out_type=INDICES, differentiable=False)
def VariableShape(input: Value, *, out_type: ir.DType = ir.I32) -> Value:
    expect_countable(input.shape, out_type)
    return ir.from_sizes(input.shape, out_type)


@op("ResourceGather", "dtype, Tindices -> dtype", Tindices=INDICES)
def ResourceGather(
    resource: Value, indices: Value, *, batch_dims: int = 0, validate_indices: bool = True
) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    return gather(resource, indices, batch_dims, batch_dims)


@op("ResourceGatherNd", "dtype, Tindices -> dtype", Tindices=INDICES)
def ResourceGatherNd(resource: Value, indices: Value) -> Value:
    picked: Value = OPS["GatherNd"].lower(resource, indices)
    return picked
