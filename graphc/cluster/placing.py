"""Which task runs each operation: the one that holds its state, or else the one that it asks for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from graphc.cluster.members import Member, Membership
from graphc.graph import dtypes, errors
from graphc.graph.plan import is_flow
from graphc.graph.subgraph import GATHERS, walk
from graphc.graph.tensor import Operation, Tensor

# None is the session's own process.
Place = Member | None

# These run beside a variable that is their first input, so only their small results travel.
_PEEKS = (*GATHERS, "GatherNd", "ResourceGatherNd", "Shape", "Size", "Rank", "VariableShape")
_TESTS = ("IsVariableInitialized", "VarIsInitializedOp")
_CONSTANTS = ("Const", "Placeholder")


def is_variable(op: Operation) -> bool:
    return bool(op.outputs) and op.outputs[0].variable is op


def is_handle(op: Operation) -> bool:
    """Whether it stands for a queue, a table or the like."""
    return op.op_def.is_global and op.type not in _CONSTANTS and not is_variable(op)


def is_shared(op: Operation) -> bool:
    """Whether it is state that all the sessions of a server see."""
    is_named = op.attributes.get("shared_name") or op.type.startswith("MutableHashTable")
    return is_variable(op) or bool(is_named and is_handle(op))


def _is_opaque(tensor: Tensor) -> bool:
    """Whether it means something only in the process that made it."""
    if tensor.dtype not in (dtypes.resource, dtypes.variant):
        return is_handle(tensor.op)
    return not any(map(is_flow, tensor.op.outputs))


def _variable_read_by(tensor: Tensor) -> Operation | None:
    while tensor.op.type in ("Identity", "ReadVariableOp") and not tensor.is_live:
        tensor = tensor.op.inputs[0]
    return tensor.variable if tensor.is_live else None


class Places:
    """`is_own_server` says that the session's process started the server that is its target."""

    def __init__(self, membership: Membership, is_own_server: bool, is_soft: bool) -> None:
        self._home, self._members = membership.own, sorted(membership.addresses)
        self._is_soft = is_soft
        # A worker computes in its own program. A lone server computes beside its variables.
        self._computes_here = is_own_server and len(self._members) > 1
        self._found: dict[Operation, Place] = {}

    def __getitem__(self, op: Operation) -> Place:
        if op not in self._found:
            self._found[op] = self._choose(op)
        return self._found[op]

    def _asked(self, op: Operation) -> Member:
        parts = dict(re.findall(r"/(job|task):([^/]+)", op.device))
        job, task = parts.get("job", self._home.job), parts.get("task")
        for member in (self._home, *self._members):
            if member.job == job and task in (None, str(member.task)):
                return member
        if self._is_soft:
            return self._home
        message = (
            f"Cannot assign a device for operation {op.name}: it asks for {op.device}, "
            f"but the cluster has only {', '.join(map(str, self._members))}"
        )
        raise errors.at_op(errors.InvalidArgumentError, op, message)

    def _anchors(self, op: Operation) -> Iterator[Operation]:
        """The operations that it has to run beside."""
        yield from filter(is_variable, op.writes)
        yield from (x.op for x in op.inputs if _is_opaque(x))
        if op.type in _PEEKS + _TESTS and (variable := _variable_read_by(op.inputs[0])):
            yield variable
        if op.type == "If" and op.inputs[0].op.type in _TESTS:
            yield op.inputs[0].op  # `initialized_value` must not read a variable that has none.

    def _choose(self, op: Operation) -> Place:
        if is_shared(op):
            return self._asked(op)
        if anchors := {self[x]: x for x in self._anchors(op)}:
            if len(anchors) > 1:
                where = " and ".join(
                    f"{x.name} on {place or 'the client'}" for place, x in anchors.items()
                )
                message = f"This op runs on one task, so it cannot change or use both {where}"
                raise errors.at_op(errors.InvalidArgumentError, op, message)
            return next(iter(anchors))
        owner, is_initializer, _ = op.name.partition("/Initializer/")
        if is_initializer and owner in op.graph:
            return self._asked(op.graph.get_operation_by_name(owner))
        member = self._asked(op)
        if op.type == "PyFunc":
            return None
        is_the_programs = (
            op.op_def.touches_files
            or any(map(_is_opaque, op.outputs))
            or any(x.type == "PyFunc" for x in walk([op]))
        )
        return None if member == self._home and (self._computes_here or is_the_programs) else member
