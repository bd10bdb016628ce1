"""`tf.contrib.distribute`: the strategies under their earlier names and arguments."""

from __future__ import annotations

from typing import Any

from graphc.tf.distribute import storage, strategies, workers
from graphc.tf.distribute.replica_contexts import get_replica_context
from graphc.tf.distribute.strategies import *  # noqa: F403

__all__ = [
    "CollectiveAllReduceStrategy",
    "MirroredStrategy",
    "ParameterServerStrategy",
    "get_replica_context",
]


def _gpus(count: int | None) -> list[str] | None:
    return None if count is None else [f"/device:GPU:{x}" for x in range(count)] or ["/cpu:0"]


class MirroredStrategy(strategies.MirroredStrategy):  # type: ignore[no-redef]
    """As in TensorFlow, each of its replicas takes a whole batch from a dataset."""

    _splits_batches = False

    def __init__(
        self,
        devices: Any = None,
        num_gpus: int | None = None,
        num_gpus_per_worker: int | None = None,
        cross_device_ops: Any = None,
        auto_shard_dataset: bool = False,
        cross_tower_ops: Any = None,
    ) -> None:
        super().__init__(devices or _gpus(num_gpus_per_worker if num_gpus is None else num_gpus))


class CollectiveAllReduceStrategy(workers.MultiWorkerMirroredStrategy):
    def __init__(self, num_gpus_per_worker: int = 0, communication: Any = None) -> None:
        super().__init__(communication, devices=_gpus(num_gpus_per_worker))


class ParameterServerStrategy(storage.ParameterServerStrategy):
    _splits_batches = False

    def __init__(self, num_gpus_per_worker: int = 0) -> None:
        super().__init__(devices=_gpus(num_gpus_per_worker))
