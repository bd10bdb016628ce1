"""Random programs, built through the public API in graphc and in TensorFlow, must agree."""
