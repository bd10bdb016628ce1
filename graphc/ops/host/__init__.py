"""Strings and tables, which run in Python."""

from graphc.ops.host import encodings, hashes, images, patterns, strings, tables
