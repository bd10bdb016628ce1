"""The scripts of `tensorflow.python.tools` that programs call as functions."""
