"""What a Saver saves: objects that name their tensors, and take them back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from graphc.graph.graph import Graph
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.ops.host import checkpoints, tables
from graphc.ops.state import variables
from graphc.tf import arrays

# The variables and mutable tables that a loaded model restored, for which no object stands.
LOADED_STATE_KEY = "saved_model_loaded_state"


class SaveSpec(NamedTuple):
    tensor: Any
    slice_spec: str
    name: str


class SaveableObject:
    def __init__(self, op: Any, specs: Sequence[SaveSpec], name: str) -> None:
        self.op, self.specs, self.name = op, specs, name

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        """The op that takes a tensor for each spec, after giving it the shape if there is one."""
        raise NotImplementedError(f"{type(self).__name__} does not define restore")


class VariableSaveable(SaveableObject):
    def __init__(self, variable: Any, name: str) -> None:
        tensor = variable.handle if isinstance(variable, Variable) else variable
        if not isinstance(tensor, Tensor) or tensor.variable is None:
            raise TypeError(f"Variable to save is not a Variable: {variable!r}")
        part = slice_of(variable)
        tensor = tensor.variable.outputs[0]
        super().__init__(tensor, [SaveSpec(tensor, part.spec if part else "", name)], name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        (value,) = restored_tensors
        if restored_shapes is not None:
            value = arrays.reshape(value, restored_shapes[0])
        if self.op.op.type == "VarHandleOp":
            return OPS["AssignVariableOp"](self.op, value)
        return variables.Assign(self.op, value, validate_shape=self.op.shape.is_fully_defined()).op


class TableSaveable(SaveableObject):
    def __init__(self, table: Any, name: str) -> None:
        keys, values = table.export()
        specs = [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")]
        super().__init__(table, specs, name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        for tensor, spec in zip(restored_tensors, self.specs, strict=True):
            tensor.set_shape(spec.tensor.shape)
        return tables.LookupTableImportV2(self.op.resource_handle, *restored_tensors)


def _loaded_table(handle: Tensor) -> TableSaveable:
    types = handle.op.attributes
    contents = tables.LookupTableExportV2(
        handle, Tkeys=types["key_dtype"], Tvalues=types["value_dtype"]
    )
    return TableSaveable(
        SimpleNamespace(resource_handle=handle, export=lambda: contents), handle.op.name
    )


def loaded_state(graph: Graph) -> list[Any]:
    """What loaded models brought: TensorFlow 2 lists its variables in no collection."""
    return [x if x.variable else _loaded_table(x) for x in graph.get_collection(LOADED_STATE_KEY)]


def slice_of(variable: Any) -> Any:
    """Where it lies in a partitioned variable, or None."""
    return getattr(variable, "_save_slice_info", None)


def parts_of(item: Any) -> list[Any]:
    """A partitioned variable, or a list of its parts, stands for them."""
    if hasattr(item, "_get_variable_list"):
        return list(item)
    return (
        [x for each in item for x in parts_of(each)] if isinstance(item, list | tuple) else [item]
    )


def saved_name(item: Any) -> str:
    if isinstance(item, Variable | Tensor):
        return str(slice_of(item).full_name if slice_of(item) else item.op.name)
    if hasattr(item, "resource_handle"):
        return str(item.resource_handle.op.name)
    if not hasattr(item, "name"):
        raise TypeError(f"Variable to save is not a Variable: {item!r}")
    return str(item.name)


def by_saved_name(items: Iterable[Any]) -> dict[str, list[Any]]:
    named: dict[str, list[Any]] = {}
    for item in dict.fromkeys(parts_of(list(items))):
        named.setdefault(saved_name(item), []).append(item)
    return named


def as_saveables(var_list: Any) -> list[SaveableObject]:
    """From a list of what to save, or a mapping from the names to save it under."""
    named = var_list if isinstance(var_list, Mapping) else by_saved_name(var_list)
    if not all(isinstance(name, str) for name in named):
        raise TypeError(f"The names to save under must be strings, not {list(named)}")
    saveables = []
    for name, item in sorted(named.items()):
        if len(parts := parts_of(item)) > 1 and not all(map(slice_of, parts)):
            raise ValueError(f"At least two variables have the same name: {name}")
        saveables += [_as_saveable(part, name) for part in parts]
    return saveables


def _as_saveable(item: Any, name: str) -> Any:
    if hasattr(item, "specs"):
        return item
    return TableSaveable(item, name) if hasattr(item, "insert") else VariableSaveable(item, name)


def restored_tensors(path: Any, specs: Sequence[SaveSpec], name: str | None = None) -> list[Tensor]:
    names, slices = [x.name for x in specs], [x.slice_spec for x in specs]
    types = [x.tensor.dtype.base_dtype for x in specs]
    return checkpoints.RestoreV2(path, names, slices, dtypes=types, name=name)
