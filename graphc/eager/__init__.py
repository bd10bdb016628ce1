"""Eager execution: ops are recorded, and run as one compiled program when a value is needed."""
