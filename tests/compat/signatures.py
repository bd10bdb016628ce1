"""The parameters of TensorFlow 1.15's public functions and classes.

With its Python, `python -m tests.compat.signatures` writes them to `signatures.txt`.
"""

import inspect
from pathlib import Path

RECORD = Path(__file__).with_suffix(".txt")
NAMESPACES = """
    tf tf.app tf.bitwise tf.compat tf.contrib.distributions tf.contrib.factorization
    tf.contrib.image tf.contrib.lookup tf.contrib.metrics
    tf.contrib.opt tf.data tf.debugging tf.distributions tf.gfile tf.graph_util tf.image
    tf.initializers tf.io tf.io.gfile tf.layers tf.linalg tf.losses tf.math tf.metrics tf.nest tf.nn
    tf.nn.rnn_cell tf.python_io tf.random tf.sets tf.signal tf.sparse tf.strings tf.summary tf.test
    tf.train
"""


def _record():
    import tensorflow as tf
    from tensorflow.python.util import tf_inspect

    assert tf.__version__.startswith("1.15"), "only TensorFlow 1.15 may write the signatures"
    lines = []
    for namespace in NAMESPACES.split():
        module = eval(namespace, {"tf": tf})
        for name in dir(module):
            found = getattr(module, name, None)
            is_class = inspect.isclass(found)
            function = found.__init__ if is_class else found
            if not name.startswith("_") and inspect.isfunction(function):
                parameters = tf_inspect.getfullargspec(function).args[is_class:]
                lines += [" ".join([f"{namespace}.{name}", *parameters])] if parameters else []
    RECORD.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    _record()
