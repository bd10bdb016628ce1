"""`tf.keras.backend`."""

from graphc.tf.keras.backend.phase import *
from graphc.tf.keras.backend.sessions import *
from graphc.tf.keras.backend.settings import *
from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {})
