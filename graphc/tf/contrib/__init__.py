"""`tf.contrib`: each part is a submodule."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {})
