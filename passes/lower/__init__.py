"""From `fused` and `tiled` nodes to kernels in the loop IR."""
