"""`tf.keras.preprocessing.sequence`."""

from __future__ import annotations

import dataclasses
import random
from typing import Any

import numpy as np

from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.utils.arrays import Sequence


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> Any:
    pads_front = one_of("padding", padding, "pre", "post") == "pre"
    cuts_front = one_of("truncating", truncating, "pre", "post") == "pre"
    if not all(hasattr(x, "__len__") for x in sequences):
        raise ValueError("`sequences` must be a list of sequences.")
    width = max(map(len, sequences), default=0) if maxlen is None else maxlen
    item_shape = next((np.shape(x)[1:] for x in sequences if len(x)), ())
    padded = np.full((len(sequences), width, *item_shape), value, dtype)
    for row, items in zip(padded, sequences, strict=True):
        if count := min(len(items), width):
            kept = items[-count:] if cuts_front else items[:count]
            row[slice(-count, None) if pads_front else slice(count)] = kept
    return padded


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> Any:
    """The chance of keeping the word of each rank, if frequencies follow Zipf's law."""
    rank = np.maximum(np.arange(size), 1)
    rarity = rank * (np.log(rank) + 0.577) + 0.5 - 1 / (12 * rank)
    return np.minimum(1.0, np.sqrt(sampling_factor * rarity))


def skipgrams(
    sequence: Any,
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[Any], list[Any]]:
    """Pairs of neighbours with the label 1, and random pairs with 0. Word 0 is no word."""
    pairs = []
    for at, word in enumerate(sequence):
        if word and (sampling_table is None or sampling_table[word] >= random.random()):
            near = [
                *sequence[max(0, at - window_size) : at],
                *sequence[at + 1 : at + 1 + window_size],
            ]
            pairs += [([word, other], 1) for other in near if other]
    words = random.sample([pair[0] for pair, _ in pairs], len(pairs))
    for at in range(int(len(words) * negative_samples)):
        pairs.append(([words[at % len(words)], random.randint(1, vocabulary_size - 1)], 0))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(pairs)
    return [x for x, _ in pairs], [[1 - y, y] if categorical else y for _, y in pairs]


@dataclasses.dataclass(eq=False)
class TimeseriesGenerator(Sequence):
    """Windows of `length` steps, each with the target that follows it."""

    data: Any
    targets: Any
    length: int
    sampling_rate: int = 1
    stride: int = 1
    start_index: int = 0
    end_index: int | None = None
    shuffle: bool = False
    reverse: bool = False
    batch_size: int = 128

    def __post_init__(self) -> None:
        if len(self.data) != len(self.targets):
            raise ValueError(f"There are {len(self.data)} steps, but {len(self.targets)} targets.")
        last = len(self.data) - 1 if self.end_index is None else self.end_index
        self._rows = range(self.start_index + self.length, last + 1, self.stride)
        if not self._rows:
            raise ValueError(f"No window of length {self.length} and its target fit in the data.")

    def __len__(self) -> int:
        return -(-len(self._rows) // self.batch_size)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        rows: Any = self._rows[index * self.batch_size :][: self.batch_size]
        if self.shuffle:
            rows = np.random.randint(self._rows.start, self._rows.stop, self.batch_size)
        windows = np.array([self.data[x - self.length : x : self.sampling_rate] for x in rows])
        return windows[:, ::-1] if self.reverse else windows, np.array(
            [self.targets[x] for x in rows]
        )
