"""`tf.cond` and the many-way choices built on it."""

from __future__ import annotations

import functools
import operator
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import control_dependencies, graph_of, name_scope
from graphc.graph.registry import OPS
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor, any_symbolic
from graphc.ops.control.build import build_if
from graphc.tf.basic import identity
from graphc.tf.control import nests
from graphc.tf.control.ordering import with_dependencies

Branch = Callable[[], Any]


def require_callable(function: Any, what: str) -> None:
    if not callable(function):
        raise TypeError(f"{what} must be callable, but is {function!r}.")


def runs_now(operands: Sequence[Any]) -> bool:
    """Whether eager execution has values for these, so that Python can branch and loop on them."""
    return graph_of(operands).is_eager and not any_symbolic(operands)


def _trace(function: Branch, what: str, predicate: Tensor, strict: bool) -> tuple[Subgraph, Any]:
    def as_tensor(leaf: Any) -> Any:
        """An op stands for the predicate's value, once the op has run."""
        if not isinstance(leaf, Operation):
            return leaf
        with control_dependencies([leaf]):
            return identity(predicate, "control_dependency")

    branch = Subgraph(predicate.graph)
    with branch.entered():
        result = function()
        if result is None:
            raise ValueError(f"{what} must have a return value.")
        if not strict and isinstance(result, list | tuple) and len(result) == 1:
            (result,) = result
        result = structure.map_structure(as_tensor, result)
        branch.close(nests.to_tensors(result))
    return branch, result


def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Branch | None = None,
    fn2: Branch | None = None,
) -> Any:
    """Unless `strict`, a list or tuple of one result is unpacked."""
    if (true_fn and fn1) or (false_fn and fn2):
        raise TypeError("cond(): fn1 and fn2 are old names of true_fn and false_fn; give just one.")
    functions: dict[str, Any] = {"true_fn": true_fn or fn1, "false_fn": false_fn or fn2}
    for what, function in functions.items():
        require_callable(function, what)
    if runs_now([pred]):
        result = functions["true_fn" if as_predicate(pred) else "false_fn"]()
        is_lone = not strict and isinstance(result, list | tuple) and len(result) == 1
        return result[0] if is_lone else result
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool; use an `if`, or smart_cond.")
    with name_scope(name, "cond", [pred]) as scope:
        predicate = as_predicate(pred)
        (then_branch, result), (else_branch, other) = (
            _trace(function, what, predicate, strict) for what, function in functions.items()
        )
        try:
            nests.assert_same_kinds(result, other)
        except (TypeError, ValueError) as error:
            raise type(error)(f"Incompatible results of true_fn and false_fn: {error}") from None
        op = build_if(scope[:-1], predicate, then_branch, else_branch)
        return nests.from_tensors(result, op.outputs)


def as_predicate(value: Any) -> Tensor:
    tensor = convert_to_tensor(value)
    if not tensor.dtype.is_bool:
        raise TypeError(f"A condition must have type bool, but is {tensor!r}.")
    if any(size not in (1, None) for size in tensor.shape.sizes or ()):
        raise ValueError(f"A condition must be a scalar, but is {tensor!r}.")
    return tensor


def smart_constant_value(pred: Any) -> bool | None:
    """A predicate's value, if it is known while the graph is built."""
    if isinstance(pred, int) and pred in (0, 1):
        return bool(pred)
    if not (isinstance(pred, Tensor) or hasattr(pred, "_as_graph_element")):
        raise TypeError(f"`pred` must be a Tensor, a Python bool, 1 or 0, but is {pred!r}.")
    value = constant_value(pred)
    return None if value is None else bool(value)


def smart_cond(
    pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None
) -> Any:
    """`cond`, but a predicate that is already known builds just one branch."""
    require_callable(true_fn, "true_fn")
    require_callable(false_fn, "false_fn")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _first_true(pairs: Sequence[tuple[Any, Branch]], default: Branch, strict: bool) -> Any:
    """Halves the pairs at each step, so that a long list does not nest deeply."""
    if not pairs:
        return default()
    middle = (len(pairs) + 1) // 2
    early, late = pairs[:middle], pairs[middle:]
    return cond(
        functools.reduce(operator.or_, (predicate for predicate, _ in early)),
        lambda: _first_true(early[:-1], early[-1][1], strict),
        lambda: _first_true(late, default, strict),
        strict,
    )


def _check_true_count(predicates: Sequence[Tensor], least: int, most: int) -> Operation:
    from graphc.tf.debugging import Assert

    stacked = convert_to_tensor(predicates, name="preds_c")
    count = OPS["Sum"](OPS["Cast"](stacked, DstT=dtypes.int32), 0)
    names = ", ".join(x.name for x in predicates)
    message = f"Input error: between {least} and {most} of the conditions ({names}) must be True:"
    return Assert((count >= least) & (count <= most), [message, stacked], len(predicates))


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """The branch of the first true predicate. A plain dict is tried in the order of their names."""
    if not isinstance(pred_fn_pairs, list | tuple | Mapping):
        raise TypeError("pred_fn_pairs must be a list, a tuple or a dictionary.")
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    for pair in pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise TypeError(f"Each entry of pred_fn_pairs must be a pair, but one is {pair!r}.")
        require_callable(pair[1], "Each branch")
    if default is not None or not pairs:
        require_callable(default, "default")
    with name_scope(name, "case", [predicate for predicate, _ in pairs]):
        pairs = [(as_predicate(predicate), function) for predicate, function in pairs]
        if isinstance(pred_fn_pairs, Mapping) and not isinstance(pred_fn_pairs, OrderedDict):
            pairs.sort(key=lambda pair: pair[0].name)
        least, most = int(default is None), 1 if exclusive else len(pairs)
        can_fail = least > 0 or most < len(pairs)
        checks = [_check_true_count([x for x, _ in pairs], least, most)] if can_fail else []
        with control_dependencies(checks):
            if default is None:
                default = pairs.pop()[1]
            result = _first_true(pairs, default, strict)
            if pairs or not checks:
                return result
        # With no cond to wait for the check, each result has to.
        return structure.map_structure(lambda leaf: with_dependencies(checks, leaf), result)


def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str = "switch_case"
) -> Any:
    """An index out of range takes `default`, or else the last branch."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer Tensor, but is {branch_index!r}.")
    if not branch_fns:
        raise ValueError("branch_fns must have at least one item.")
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    pairs: list[Any] = list(enumerate(items)) if all(map(callable, items)) else items
    if sorted(key for key, _ in pairs) != list(range(len(pairs))):
        raise ValueError(f"The branch indices must be 0 to {len(pairs) - 1}, each once.")
    functions: list[Any] = [function for _, function in sorted(pairs)] + [default] * (
        default is not None
    )
    for function in functions:
        require_callable(function, "Each branch")

    def among(low: int, high: int) -> Any:
        if high - low == 1:
            return functions[low]()
        middle = (low + high) // 2
        in_lower_half = (branch_index >= low) & (branch_index < middle)
        return cond(in_lower_half, lambda: among(low, middle), lambda: among(middle, high), True)

    with name_scope(name, "switch_case", [branch_index]):
        return among(0, len(functions))
