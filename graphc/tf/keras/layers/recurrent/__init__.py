"""Keras's recurrent layers and their cells."""
