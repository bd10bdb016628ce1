"""Names from TensorFlow's private modules that have no public twin. See `importing.paths`."""
