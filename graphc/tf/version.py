"""`tf.version`: the release of TensorFlow whose API this is."""

from graphc.graph.graph import GRAPH_DEF_VERSION as GRAPH_DEF_VERSION

VERSION = "1.15.5"
GIT_VERSION = f"v{VERSION}-graphc"
COMPILER_VERSION = "graphc"
GRAPH_DEF_VERSION_MIN_CONSUMER = GRAPH_DEF_VERSION_MIN_PRODUCER = 0
