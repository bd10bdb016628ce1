"""Strings and tables, which run in Python."""
