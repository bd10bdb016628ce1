"""`tf.contrib.keras.callbacks`, whose `TensorBoard` has the arguments of TensorFlow 2's."""

from __future__ import annotations

from typing import Any

from graphc.tf.keras import callbacks
from graphc.tf.keras.callbacks import records

__getattr__ = callbacks.__getattr__


class TensorBoard(records.TensorBoard):
    def __init__(
        self,
        log_dir: Any = "logs",
        histogram_freq: int = 0,
        write_graph: bool = True,
        write_images: bool = False,
        update_freq: Any = "epoch",
        profile_batch: int = 2,
        embeddings_freq: int = 0,
        embeddings_metadata: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            log_dir,
            histogram_freq,
            write_graph=write_graph,
            write_images=write_images,
            update_freq=update_freq,
            profile_batch=profile_batch,
            embeddings_freq=embeddings_freq,
            embeddings_metadata=embeddings_metadata,
            **kwargs,
        )
