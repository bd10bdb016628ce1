"""Ops on sparse tensors. They sort, scan and scatter the entries, all in generated code."""

from graphc.ops.arrays.sparse import arithmetic, distance, layout
