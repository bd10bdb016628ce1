"""Ops that make, rearrange and index tensors."""

from graphc.ops.arrays import creation, data_dependent, indexing, joining, shapes, slicing
