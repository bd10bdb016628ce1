"""`tf.distribute.experimental`."""

import enum

from graphc.tf.distribute.workers import MultiWorkerMirroredStrategy

__all__ = ["CollectiveCommunication", "MultiWorkerMirroredStrategy"]

# All of them give the same sums.
CollectiveCommunication = enum.Enum("CollectiveCommunication", ["AUTO", "RING", "NCCL"])
