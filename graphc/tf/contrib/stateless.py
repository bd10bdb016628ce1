"""`tf.contrib.stateless`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "random": """stateless_multinomial stateless_random_normal=stateless_normal
            stateless_random_uniform=stateless_uniform stateless_truncated_normal"""
    },
)
