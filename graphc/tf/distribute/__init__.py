"""`tf.distribute`: synchronous data parallelism over the devices of a machine, and over machines."""

from graphc.tf.distribute.replica_contexts import ReplicaContext, get_replica_context
from graphc.tf.distribute.strategies import *
from graphc.tf.distribute.values import InputContext, InputReplicationMode, ReduceOp
from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {"train.clusters": "Server"})
