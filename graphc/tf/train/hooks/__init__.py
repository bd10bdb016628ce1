"""Hooks, which a monitored session calls round each step."""
