"""`tf.distribute.experimental`."""

import enum

from graphc.tf.distribute.storage import CentralStorageStrategy, ParameterServerStrategy
from graphc.tf.distribute.workers import MultiWorkerMirroredStrategy

__all__ = [
    "CentralStorageStrategy",
    "CollectiveCommunication",
    "MultiWorkerMirroredStrategy",
    "ParameterServerStrategy",
]

# All of them give the same sums.
CollectiveCommunication = enum.Enum("CollectiveCommunication", ["AUTO", "RING", "NCCL"])
