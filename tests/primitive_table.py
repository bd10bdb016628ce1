"""`python -m tests.primitive_table` writes the table at the end of docs/ir.md."""

import inspect
from pathlib import Path

from graphc import ir
from graphc.ir.attributes import KINDS
from graphc.ir.types import DTYPE_NAMES
from graphc.ir.verifier import arity_of

PAGE = Path(__file__).parents[1] / "docs" / "ir.md"
HEADING = "| Primitive | Operands | Attributes | Kind | Element types | Derivative |\n"
GROUPS = {"any": ir.ANY, "floats": ir.FLOATS, "integers": ir.INTEGERS, "complex": ir.COMPLEX}


def accepts(primitive, dtype):
    try:
        primitive.type_rule(*[ir.TensorType(dtype, ())] * arity_of(primitive))
    except TypeError:
        return False
    return True


def element_types(primitive):
    """Found by trying the type rule, where all the operands are of one type."""
    if not arity_of(primitive) or primitive is ir.SELECT:
        return ""
    left, names = {dtype for dtype in ir.ANY if accepts(primitive, dtype)}, []
    for name, group in GROUPS.items():
        if group <= left:
            left, names = left - group, [*names, name]
    return ", ".join(names + sorted(DTYPE_NAMES[dtype] for dtype in left))


def row(primitive):
    operands, attributes = [], []
    for x in inspect.signature(primitive.type_rule).parameters.values():
        if x.name in KINDS or x.default is not x.empty:
            attributes.append(x.name + "?" * (x.default is not x.empty))
        elif x.kind is x.VAR_POSITIONAL and (arity := arity_of(primitive)):
            operands += "xyz"[:arity]
        else:
            operands.append(x.name + "…" * (x.kind is x.VAR_POSITIONAL))
    is_elementwise = isinstance(primitive, ir.Elementwise)
    kind = "elementwise" if is_elementwise else "view" if primitive.reindex else ""
    cells = [f"`{primitive.name}`", ", ".join(operands), ", ".join(attributes), kind]
    return f"| {' | '.join([*cells, element_types(primitive), 'yes' * bool(primitive.vjp)])} |\n"


def page():
    rows = [row(x) for _, x in sorted(ir.PRIMITIVES.items()) if x.type_rule]
    prose = PAGE.read_text().partition(HEADING)[0]
    return "".join([prose, HEADING, "|---" * 6 + "|\n", *rows])


if __name__ == "__main__":
    PAGE.write_text(page())
