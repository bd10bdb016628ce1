"""Giving variables values from arrays or from a checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from graphc.graph import structure
from graphc.graph.tensor import Operation
from graphc.graph.variable import Variable
from graphc.tf import basic, logging, train
from graphc.tf.contrib.framework.variables import get_unique_variable, get_variable_full_name
from graphc.tf.variables.partitioned import parts_of

Assignment = tuple[Operation, dict[Any, Any]]


def _assignment(pairs: Iterable[tuple[Variable, Any]]) -> Assignment:
    """An op and its feeds. Feeding keeps the values out of the graph."""
    feeds, assignments = {}, []
    for variable, value in pairs:
        placeholder = basic.placeholder(variable.dtype.base_dtype, variable.shape)
        feeds[placeholder] = np.reshape(value, variable.shape.as_list())
        assignments.append(variable.assign(placeholder))
    return basic.group(assignments), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> Assignment:
    pairs = var_names_to_values.items()
    return _assignment((get_unique_variable(name.partition(":")[0]), x) for name, x in pairs)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)


def _by_saved_name(reader: Any, var_list: Any, ignore_missing: bool) -> dict[str, list[Variable]]:
    pairs = var_list.items() if isinstance(var_list, Mapping) else [(None, var_list)]
    named: dict[str, list[Variable]] = {}
    for name, variables in pairs:
        for part in (part for x in structure.as_list(variables) for part in parts_of(x)):
            named.setdefault(name or get_variable_full_name(part), []).append(part)
    for name in [x for x in named if not reader.has_tensor(x)]:
        if not ignore_missing:
            raise ValueError(f"The checkpoint lacks the variable {name}")
        logging.warning("The checkpoint lacks the variable %s", name)
        del named[name]
    return named


def _value_for(variable: Variable, name: str, saved: Any) -> Any:
    part = variable._save_slice_info
    wanted = part.full_shape if part else variable.shape.as_list()
    if list(np.shape(saved)) != wanted:
        raise ValueError(f"The checkpoint has {name} with shape {np.shape(saved)}, not {wanted}")
    extents = zip(part.var_offset, part.var_shape, strict=True) if part else ()
    return np.asarray(saved)[tuple(slice(start, start + size) for start, size in extents)]


def assign_from_checkpoint(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False
) -> Assignment:
    reader, pairs = train.load_checkpoint(model_path), []
    for name, parts in _by_saved_name(reader, var_list, ignore_missing_vars).items():
        saved = reader.get_tensor(name)
        pairs += [(x, _value_for(x, name, saved)) for x in parts]
    return _assignment(pairs)


def assign_from_checkpoint_fn(
    model_path: Any,
    var_list: Any,
    ignore_missing_vars: bool = False,
    reshape_variables: bool = False,
) -> Callable[[Any], Any] | None:
    """A function that restores the variables in a session, or None if the checkpoint has none of them."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    if ignore_missing_vars:
        found = _by_saved_name(train.load_checkpoint(model_path), var_list, True).items()
        var_list = {name: parts if parts[0]._save_slice_info else parts[0] for name, parts in found}
    if not var_list:
        return None
    saver = train.Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
