"""Ops that make, rearrange and index tensors."""

from graphc.ops.arrays import (
    blocks,
    copies,
    creation,
    data_dependent,
    gradients,
    indexing,
    joining,
    padding,
    segments,
    shapes,
    slicing,
    sorting,
    sparse,
)
