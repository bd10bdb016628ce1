"""ONNX models: as part of a graph, and behind the standard backend interface."""
