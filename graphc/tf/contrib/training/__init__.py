"""`tf.contrib.training`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {"contrib.training.hparams": "HParams parse_values"})
