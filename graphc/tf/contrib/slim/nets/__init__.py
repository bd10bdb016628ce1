"""`slim.nets`: well-known networks, with the variable names of their published checkpoints."""
