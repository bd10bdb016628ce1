"""`tf.contrib.cluster_resolver`."""

from graphc.tf.distribute.cluster_resolver import *  # noqa: F403
