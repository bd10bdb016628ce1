"""News items, labelled by topic."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.tf.keras.datasets import sources


def load_data(
    path: Any = "reuters.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    test_split: float = 0.2,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> sources.Split:
    x, y = sources.ragged_arrays(sources.fetch(path, "reuters.npz"), "x", "y")
    order = np.random.RandomState(seed).permutation(len(x))
    x, y = sources.encoded_texts(
        x[order], y[order], num_words, skip_top, maxlen, start_char, oov_char, index_from
    )
    return sources.split(x, y, int(len(x) * (1 - test_split)))


def get_word_index(path: Any = "reuters_word_index.json") -> dict[str, int]:
    return sources.word_index(path, "reuters_word_index.json")
