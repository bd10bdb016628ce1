"""Graphs, tensors, variables and sessions, with TensorFlow 1's behaviour."""
