"""`tf.train.Example` and the messages that it is made of."""

from graphc.formats.input_protos import *  # noqa: F403
