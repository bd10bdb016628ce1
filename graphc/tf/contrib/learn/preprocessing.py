"""Documents as rows of word ids. Attributes have TensorFlow's names, so its saved files load."""

from __future__ import annotations

import collections
import pickle
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from graphc.formats.files import replacing

# An acronym, a capitalised part of a CamelCase word, or a word with its hyphens and apostrophes.
TOKENIZER_RE = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(TOKENIZER_RE.findall, iterator)


class CategoricalVocabulary:
    """Ids for categories. 0 is the unknown one."""

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._mapping = {unknown_token: 0}
        self._reverse_mapping = [unknown_token]
        self._freq: dict[Any, int] = collections.defaultdict(int)
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what occurs strictly between the two counts, and number it from the commonest on."""
        ranked = sorted(self._freq.items(), key=lambda x: (-x[1], isinstance(x[0], str), x[0]))
        kept = {x: n for x, n in ranked if n > min_frequency and not 0 < max_frequency <= n}
        self._freq = collections.defaultdict(int, kept)
        self._reverse_mapping = [self._unknown_token, *kept]
        self._mapping = {category: i for i, category in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("This vocabulary was made with support_reverse=False.")
        return self._reverse_mapping[class_id]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_here = module.startswith("tensorflow.contrib.learn.python.learn.preprocessing")
        return super().find_class(__name__ if is_here else module, name)


class VocabularyProcessor:
    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Any = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: Any = None) -> Self:
        for tokens in self._tokenizer(raw_documents):
            for token in tokens:
                self.vocabulary_.add(token)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[str], unused_y: Any = None) -> Iterator[Any]:
        documents = list(raw_documents)
        return self.fit(documents).transform(documents)

    def transform(self, raw_documents: Iterable[str]) -> Iterator[Any]:
        for tokens in self._tokenizer(raw_documents):
            ids = np.zeros(self.max_document_length, np.int64)
            for position, token in zip(range(len(ids)), tokens, strict=False):
                ids[position] = self.vocabulary_.get(token)
            yield ids

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: Any) -> None:
        with replacing(filename) as file:
            pickle.dump(self, file)

    @classmethod
    def restore(cls, filename: Any) -> Any:
        """The file is a pickle, which can run code, so it must be one that you trust."""
        with open(filename, "rb") as file:
            return _Unpickler(file).load()
