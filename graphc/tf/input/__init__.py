"""Queues, readers, parsers and record files. `tf.io` and the top level give their names."""
