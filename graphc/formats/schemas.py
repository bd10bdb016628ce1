"""Message classes for the protocol buffers that tensorboard does not ship, with no protoc.

    _MESSAGES = define("example", {
        "Feature": "BytesList bytes_list = 1 in kind; FloatList float_list = 2 in kind",
        "Features": "map<string,Feature> feature = 1",
        "FloatList": "repeated float value = 1",
        "Feature.Color": {"RED": 0, "GREEN": 1},
    })

A string lists a message's fields as proto3 does, with `in NAME` for a member of a oneof. A mapping
is an enum. `Outer.Inner` nests, and comes after `Outer`. A field's type is a scalar, a name in the
same table, or a message class or enum given in `using`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Not "tensorflow", whose names are taken if a program imports it too. No file records the package.
_PACKAGE = "graphc"
_Field = descriptor_pb2.FieldDescriptorProto
_FIELD = re.compile(r"(repeated )?(?:map<(\w+), ?)?([\w.]+)>? (\w+) = (\d+)(?: in (\w+))?")


def define(
    file_name: str, table: Mapping[str, str | Mapping[str, int]], using: Iterable[Any] = ()
) -> dict[str, Any]:
    """The class of each top-level message in `table`."""
    imported = [kind.DESCRIPTOR for kind in using]
    file = descriptor_pb2.FileDescriptorProto(
        name=f"{_PACKAGE}/{file_name}.proto",
        package=_PACKAGE,
        syntax="proto3",
        dependency=sorted({kind.file.name for kind in imported}),
    )
    types = {kind.name: kind.full_name for kind in imported}
    types |= {name: f"{_PACKAGE}.{name}" for name in table}
    messages: dict[str, Any] = {}
    for name, body in table.items():
        outer, _, inner = name.rpartition(".")
        if isinstance(body, str):
            siblings = messages[outer].nested_type if outer else file.message_type
            messages[name] = siblings.add(name=inner)
            for field in filter(None, map(str.strip, body.split(";"))):
                _declare(messages[name], field, types)
        else:
            values = [{"name": key, "number": number} for key, number in body.items()]
            messages.get(outer, file).enum_type.add(name=inner, value=values)
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(kind)
        for name, kind in added.message_types_by_name.items()
    }


def _declare(message: Any, text: str, types: Mapping[str, str]) -> None:
    match = _FIELD.fullmatch(text)
    assert match, text
    repeated, key, kind, name, number, oneof = match.groups()
    if key:
        kind = name.title().replace("_", "") + "Entry"
        entry = message.nested_type.add(name=kind, options={"map_entry": True})
        _declare(entry, f"{key} key = 1", types)
        _declare(entry, f"{match[3]} value = 2", types)
    label = _Field.LABEL_REPEATED if repeated or key else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    if kind.islower():
        field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type_name = kind if key else f".{types[kind]}"
    if oneof:
        if oneof not in [x.name for x in message.oneof_decl]:
            message.oneof_decl.add(name=oneof)
        field.oneof_index = [x.name for x in message.oneof_decl].index(oneof)
