"""Ops that make, rearrange and index tensors."""

from graphc.ops.arrays import shapes
