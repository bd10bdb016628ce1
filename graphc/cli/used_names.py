"""Finding the TensorFlow names that a piece of source uses, without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

_SCOPES = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.Lambda,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
# What each variable stands for, as a dotted name such as "tensorflow.nn".
Bindings = dict[str, str]


class Use(NamedTuple):
    line: int
    name: str
    # Libraries add names of their own, as in `tf.GraphKeys.INPUTS = "inputs"`.
    is_definition: bool = False


def _dotted(node: ast.AST, bindings: Bindings) -> str | None:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name) and node.id in bindings:
        return ".".join([bindings[node.id], *attributes])
    return None


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """For each TensorFlow name that `node` imports: the name, a variable, and what that is bound to."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or vars(node).get("level"):
        return
    for alias in node.names:
        name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        if name.partition(".")[0] == "tensorflow":
            variable = alias.asname or alias.name.partition(".")[0]
            is_root = isinstance(node, ast.Import) and not alias.asname
            yield name.removesuffix(".*"), variable, variable if is_root else name


def used_names(scope: ast.AST, outer: Bindings | None = None) -> Iterator[Use]:
    """Each line and dotted name. Assignments such as `slim = tf.contrib.slim` are followed."""
    bindings = dict(outer or {})
    functions = []
    pending = list(ast.iter_child_nodes(scope))[::-1]
    if isinstance(scope, _SCOPES[3:]):
        pending.sort(key=lambda node: isinstance(node, ast.comprehension))
    while pending:
        node = pending.pop()
        for name, variable, meaning in _imports(node):
            bindings[variable] = meaning
            yield Use(node.lineno, name)  # type: ignore[attr-defined]
        if isinstance(node, _SCOPES):
            functions.append(node)
        elif isinstance(node, ast.arg):
            bindings.pop(node.arg, None)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bindings.pop(node.id, None)
        elif isinstance(node, ast.Assign):
            if meant := _dotted(node.value, bindings):
                yield Use(node.lineno, meant)
                bindings.update({x.id: meant for x in node.targets if isinstance(x, ast.Name)})
            else:
                pending += [*node.targets, node.value]
        elif isinstance(node, ast.Attribute) and (meant := _dotted(node, bindings)):
            if isinstance(node.ctx, ast.Store):
                yield Use(node.lineno, meant, is_definition=True)
                meant = meant.rpartition(".")[0]
            yield Use(node.lineno, meant)
        else:
            pending += list(ast.iter_child_nodes(node))[::-1]
    # A function runs after the code around it has bound its names.
    for function in functions:
        yield from used_names(function, bindings)
