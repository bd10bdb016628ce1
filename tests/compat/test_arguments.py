"""An option that a function accepts and never reads is a decision, which the docs must state."""

import ast
import re
from pathlib import Path

import graphc

SOURCES = Path(graphc.__file__).parent / "tf"
PAGE = Path(__file__).parents[2] / "docs" / "tensorflow.md"
# Private functions, and methods whose callers are graphc and Python.
INTERNAL = re.compile(
    "_[a-z]|__get__|on_|(call|compute_mask|add_update|sample|next_inputs|find_spec)$"
)


def unread_options(function):
    """Required parameters are left out: hooks and callbacks are handed more than they need."""
    given = function.args
    optional = [*given.args[len(given.args) - len(given.defaults) :], *given.kwonlyargs]
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    read = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}
    is_stub = all(
        isinstance(x, ast.Raise | ast.Pass | ast.Expr) for x in function.body
    ) and not any(isinstance(x, ast.Expr) and isinstance(x.value, ast.Call) for x in function.body)
    return set() if is_stub or "locals" in read else {x.arg for x in optional} - read


def test_the_docs_name_every_option_without_effect():
    section = PAGE.read_text().partition("### Arguments without effect")[2].partition("###")[0]
    documented = set(re.findall(r"`(\w+)[`=]", section))
    unread = {
        (f"{path.relative_to(SOURCES)}: {node.name}", name)
        for path in SOURCES.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef) and not INTERNAL.match(node.name)
        for name in unread_options(node)
    }
    assert len(unread) > 50
    assert sorted(x for x in unread if x[1] not in documented and x[1] != "name") == []
