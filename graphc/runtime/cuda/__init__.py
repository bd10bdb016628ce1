"""Running on NVIDIA GPUs, through pycuda."""
