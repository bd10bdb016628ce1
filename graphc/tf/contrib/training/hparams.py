"""Named settings that keep their types."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

_CLAUSE = re.compile(
    r"\s*([a-zA-Z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(?:\[([^\]]*)\]\s*|([^,\[]*))(?:,|$)"
)
_TRUTH = {"true": True, "True": True, "false": False, "False": False}


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            return _TRUTH[text] if text in _TRUTH else bool(int(text))
        return kind(text)
    except (TypeError, ValueError):
        raise ValueError(
            f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}'"
        ) from None


def _clauses(values: str) -> Iterator[tuple[Any, ...]]:
    position = 0
    while position < len(values):
        if not (clause := _CLAUSE.match(values, position)):
            raise ValueError(f"Malformed hyperparameter value: {values[position:]}")
        position = clause.end()
        yield clause.groups()


def parse_values(
    values: str, type_map: Mapping[str, type], ignore_unknown: bool = False
) -> dict[str, Any]:
    """From "a=1,b=[2,3],c[4]=5". The last form gives a dict from index to value."""
    found: dict[Any, Any] = {}
    for name, index, items, item in _clauses(values):
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter type for {name}")
        if index is not None and items is not None:
            raise ValueError(f"Assignment of a list to a list index: {name}[{index}]")
        holder, key = (found, name) if index is None else (found.setdefault(name, {}), int(index))
        if not isinstance(holder, dict) or key in holder:
            raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
        texts = [item] if items is None else re.findall(r"[^ ,]+", items)
        parsed = [_parse(name, type_map[name], text) for text in texts]
        holder[key] = parsed[0] if items is None else parsed
    return found


def _cast(name: str, kind: type, value: Any) -> Any:
    """Only conversions that lose nothing."""
    if kind is type(None):
        return value
    families = (bool, str | bytes, numbers.Number)
    loses_fraction = issubclass(kind, numbers.Integral) and not isinstance(value, numbers.Integral)
    if loses_fraction or any(issubclass(kind, x) != isinstance(value, x) for x in families):
        raise ValueError(
            f"Could not cast hparam '{name}' of type '{kind.__name__}' from value {value!r}"
        )
    return value if isinstance(value, kind) else kind(value)


class HParams:
    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("graphc does not read an HParamDef; use parse_json")
        # For each name: the type of its items, and whether it is a list.
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if is_list != isinstance(value, list | tuple):
            raise ValueError(
                f"The parameter {name} {'is' if is_list else 'is not'} a list, but got {value!r}"
            )
        setattr(
            self,
            name,
            [_cast(name, kind, x) for x in value] if is_list else _cast(name, kind, value),
        )

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> Self:
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        plain = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(plain, indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
