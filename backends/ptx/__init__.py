"""The back end for NVIDIA GPUs: schedules for blocks of threads, and their instructions."""
