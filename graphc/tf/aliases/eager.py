"""Gradient tapes, and eager code inside graphs."""

ALIASES = {"GradientTape": "tapes.GradientTape", "py_function": "eager_calls.py_function"}
