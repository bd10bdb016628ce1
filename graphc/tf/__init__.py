"""The TensorFlow 1 API. These modules only build graphs; `graphc` re-exports them."""
