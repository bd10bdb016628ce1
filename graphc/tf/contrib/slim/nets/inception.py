"""The three Inception networks under one name."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        f"contrib.slim.nets.{name}": f"{name} {name}_arg_scope {name}_base"
        for name in ("inception_v1", "inception_v2", "inception_v3")
    },
)
