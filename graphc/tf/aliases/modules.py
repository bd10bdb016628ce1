"""Top-level names for objects that hold variables."""

ALIASES = {"Module": "modules.Module"}
