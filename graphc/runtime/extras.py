"""The packages that only some features need, and the error for one that is not installed."""

from __future__ import annotations

import importlib.util

# For each extra in pyproject.toml, the modules of its that graphc imports.
EXTRAS = {
    "cluster": ["ray", "xoscar"],
    "cuda": ["pycuda"],
    "examples": ["sklearn"],
    "keras": ["h5py"],
    "link": ["ziglang"],
    "onnx": ["onnx"],
    "plots": ["pydot"],
    "scipy": ["scipy"],
    "serve": [
        "grpc",
        "grpc_health",
        "httptools",
        "orjson",
        "prometheus_client",
        "uvicorn",
        "uvloop",
    ],
}


def advice(extra: str) -> str:
    return f"install the \"{extra}\" extra: pip install 'graphc-compiler[{extra}]'"


def missing(extra: str) -> list[str]:
    """Its modules that are not installed. None is loaded to find out."""
    return [name for name in EXTRAS[extra] if importlib.util.find_spec(name) is None]


def require(extra: str, feature: str) -> None:
    if names := missing(extra):
        message = f"{feature} needs {', '.join(names)}; {advice(extra)}"
        raise ModuleNotFoundError(message, name=names[0])
