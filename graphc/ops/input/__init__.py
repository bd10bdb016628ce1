"""Queues, readers and parsers, which run in Python, called from the compiled step."""

from graphc.ops.input import csv, examples, files, queues, readers, sparse, staging
