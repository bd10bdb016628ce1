"""The manifest: what a library holds, as JSON."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from graphc.backends.cpu.platforms import Platform
from graphc.backends.cpu.standalone.signature import Port, Signature

FORMAT = "graphc library 1"


def version() -> str:
    return importlib.metadata.version("graphc-compiler")


def _encode(structure: Any) -> Any:
    """Outputs' positions, in containers that keep their kind and their keys."""
    if isinstance(structure, Mapping):
        return {"dict": [[key, _encode(item)] for key, item in structure.items()]}
    if isinstance(structure, list | tuple):
        return {"list" if isinstance(structure, list) else "tuple": list(map(_encode, structure))}
    return structure


def pack(encoded: Any, outputs: Sequence[Any]) -> Any:
    if not isinstance(encoded, dict):
        return None if encoded is None else outputs[encoded]
    ((kind, items),) = encoded.items()
    if kind == "dict":
        return {key: pack(item, outputs) for key, item in items}
    return (list if kind == "list" else tuple)(pack(item, outputs) for item in items)


def _port(port: Port) -> dict[str, Any]:
    shape = [n if isinstance(n, int) else str(n) for n in port.type.shape]
    return {"name": port.name, "tensor": port.tensor, "dtype": port.type.dtype.name, "shape": shape}


def describe(
    name: str,
    platform: Platform,
    files: Mapping[str, str],
    entries: Sequence[tuple[Signature, Callable[[Sequence[Any]], Any]]],
    variables: Mapping[str, Any],
    check_codes: Sequence[str],
) -> str:
    described = {
        "format": FORMAT,
        "name": name,
        "version": version(),
        "target": {
            "name": platform.name,
            "system": platform.system,
            "triple": platform.baseline.triple,
            "cpus": [level.cpu for level in platform.levels],
        },
        "options": {
            "weights": "file" if "weights" in files else "embedded",
            "threads": platform.baseline.threads,
        },
        "files": files,
        "entry_points": {
            signature.name: {
                "sizes": [symbol.name for symbol in signature.sizes],
                "inputs": list(map(_port, signature.inputs)),
                "outputs": list(map(_port, signature.outputs)),
                "updates_variables": signature.updates_variables,
                "structure": _encode(packer(range(len(signature.outputs)))),
            }
            for signature, packer in entries
        },
        "variables": variables,
        "check_codes": check_codes,
    }
    return json.dumps(described, indent=1) + "\n"


def read(folder: Path, name: str | None) -> dict[str, Any]:
    found = sorted(x.stem for x in folder.glob("*.json") if x.with_suffix(".h").exists())
    if not found or name not in (None, *found):
        raise FileNotFoundError(f"{folder} holds no exported library {name or ''}".rstrip())
    if name is None and len(found) > 1:
        raise ValueError(f"{folder} holds several libraries, so name one: {', '.join(found)}")
    path = folder / f"{name or found[0]}.json"
    described = json.loads(path.read_bytes())
    if not isinstance(described, dict) or described.get("format") != FORMAT:
        raise ValueError(f"{path} is not a manifest in the format {FORMAT!r}")
    return described
