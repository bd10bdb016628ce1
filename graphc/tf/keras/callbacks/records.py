"""Callbacks that write down how training goes."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

import numpy as np

from graphc.tf import arrays, summary
from graphc.tf.keras import backend as K
from graphc.tf.keras.callbacks.base import Callback


class CSVLogger(Callback):
    def __init__(self, filename: Any, separator: str = ",", append: bool = False) -> None:
        self.filename, self.sep, self.append = filename, separator, append

    def on_train_begin(self, logs: Any = None) -> None:
        self.keys: list[str] | None = None
        with Path(self.filename).open("a" if self.append else "w") as file:
            self._has_header = bool(file.tell())

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.keys = self.keys or sorted({*logs, *self.params["metrics"]})
        with Path(self.filename).open("a", newline="") as file:
            writer = csv.writer(file, delimiter=self.sep)
            if not self._has_header:
                self._has_header = True
                writer.writerow(["epoch", *self.keys])
            values = [logs.get(key, "NA") for key in self.keys]
            writer.writerow([epoch, *(x.tolist() if np.ndim(x) else x for x in values)])


class TensorBoard(Callback):
    """`update_freq` is "epoch", "batch" or a number of samples."""

    def __init__(
        self,
        log_dir: Any = "./logs",
        histogram_freq: int = 0,
        batch_size: int = 32,
        write_graph: bool = True,
        write_grads: bool = False,
        write_images: bool = False,
        embeddings_freq: int = 0,
        embeddings_layer_names: Any = None,
        embeddings_metadata: Any = None,
        embeddings_data: Any = None,
        update_freq: Any = "epoch",
        profile_batch: int = 2,
    ) -> None:
        if (histogram_freq and write_grads) or embeddings_freq:
            raise NotImplementedError(
                "graphc's TensorBoard callback writes no gradients or embeddings"
            )
        self.log_dir, self.histogram_freq = log_dir, histogram_freq
        self.write_graph, self.write_images = write_graph, write_images
        self.update_freq = 1 if update_freq == "batch" else update_freq
        self._batches = self._samples_unwritten = 0
        if update_freq != "epoch":
            vars(self)["on_batch_end"] = self._count_samples

    def on_train_begin(self, logs: Any = None) -> None:
        graph = self.model.outputs[0].graph
        has_graph = self.write_graph and not graph.is_eager
        self.writer = summary.FileWriter(self.log_dir, graph if has_graph else None)
        with graph.as_default(), graph.symbolically():
            weights = self.model.weights if self.histogram_freq else []
            self._of_weights = [x for weight in weights for x in self._summaries(weight)]

    def _summaries(self, weight: Any) -> list[Any]:
        name = weight.name.replace(":", "_")
        found = [summary.histogram(name, weight, collections=[])]
        if self.write_images and weight.shape.rank:
            picture = arrays.reshape(weight, [1, -1, weight.shape[-1], 1])
            found.append(summary.image(name, K.cast(picture, "float32"), collections=[]))
        return found

    def _write(self, prefix: str, logs: Any, step: int) -> None:
        values = [
            summary.Summary.Value(tag=f"{prefix}_{name}", simple_value=float(value))
            for name, value in logs.items()
            if name not in ("batch", "size") and not np.ndim(value)
        ]
        if self.model._replicas.is_chief:
            self.writer.add_summary(summary.Summary(value=values), step)

    def _count_samples(self, batch: int, logs: Any) -> None:
        self._samples_unwritten += logs["size"]
        if self._samples_unwritten >= self.update_freq:
            self._samples_unwritten = 0
            self._write("batch", logs, self._batches)
        self._batches += 1

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._write("epoch", logs, epoch)
        if self._of_weights and epoch % self.histogram_freq == 0 and self.model._replicas.is_chief:
            for serialized in K.batch_get_value(self._of_weights):
                self.writer.add_summary(serialized, epoch)
        self.writer.flush()

    def on_train_end(self, logs: Any = None) -> None:
        self.writer.close()
