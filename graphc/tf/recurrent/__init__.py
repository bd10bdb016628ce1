"""Recurrent cells and the loops that run them, for `tf.nn`, `tf.contrib` and Keras alike."""
