"""Film reviews, labelled as good or bad."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.tf.keras.datasets import sources


def load_data(
    path: Any = "imdb.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> sources.Split:
    names = "x_train", "x_test", "y_train", "y_test"
    arrays = sources.ragged_arrays(sources.fetch(path, "imdb.npz"), *names)
    generator, count = np.random.RandomState(seed), len(arrays[0])
    order = np.concatenate(
        [generator.permutation(count), count + generator.permutation(len(arrays[1]))]
    )
    x, y = np.concatenate(arrays[:2])[order], np.concatenate(arrays[2:])[order]
    x, kept = sources.encoded_texts(
        x, np.arange(len(x)), num_words, skip_top, maxlen, start_char, oov_char, index_from
    )
    return sources.split(x, y[kept], int(np.sum(kept < count)))


def get_word_index(path: Any = "imdb_word_index.json") -> dict[str, int]:
    return sources.word_index(path, "imdb_word_index.json")
