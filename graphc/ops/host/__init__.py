"""Strings and tables, which run in Python."""

from graphc.ops.host import encodings, hashes, patterns, strings, tables
