"""Making, rearranging and indexing tensors."""
