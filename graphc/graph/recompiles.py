"""What GRAPHC_LOG=compile says of a step, and of why it is compiled again."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from graphc import ir
from graphc.graph.plan import Plan
from graphc.graph.tensor import Tensor

Types = Mapping[Tensor, ir.TensorType]
Constants = Mapping[Tensor, ir.Array]
_NAMES_SHOWN = 3


def title(plan: Plan) -> str:
    names = [x.name for x in plan.fetches] + [op.name for op in plan.targets]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def first_time(types: Types) -> str:
    feeds = ", ".join(f"{x.name} {type}" for x, type in types.items())
    return f"for the first run of these fetches, feeding {feeds or 'nothing'}"


def differences(old: tuple[Types, Constants], new: tuple[Types, Constants]) -> list[str]:
    """What the code made for `old` cannot take."""
    (old_types, old_constants), (types, constants) = old, new
    changes = [
        f"{x.name} was {old_types[x]} and is now {type}"
        + ("" if type.is_static else ", where a letter is any size")
        for x, type in types.items()
        if x in old_types and str(old_types[x]) != str(type)
    ]
    return changes + [
        f"{x.name} decides a rank or an axis, and is now {array.tolist()}"
        for x, array in constants.items()
        if x not in old_constants or not np.array_equal(array, old_constants[x])
    ]
