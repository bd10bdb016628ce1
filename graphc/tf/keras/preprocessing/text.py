"""`tf.keras.preprocessing.text`."""

from __future__ import annotations

import collections
import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from graphc.tf.keras.backend.settings import one_of

_PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_OPTIONS = ("num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count")
_TABLES = ("word_counts", "word_docs", "index_docs", "index_word", "word_index")


def text_to_word_sequence(
    text: str, filters: str = _PUNCTUATION, lower: bool = True, split: str = " "
) -> list[str]:
    text = (text.lower() if lower else text).translate(dict.fromkeys(map(ord, filters), split))
    return [word for word in text.split(split) if word]


def _md5(word: str) -> int:
    return int(hashlib.md5(word.encode()).hexdigest(), 16)


def hashing_trick(
    text: str,
    n: int,
    hash_function: Any = None,
    filters: str = _PUNCTUATION,
    lower: bool = True,
    split: str = " ",
) -> list[int]:
    """Python's own `hash`, the default, differs between processes. "md5" does not."""
    function = _md5 if hash_function == "md5" else hash_function or hash
    return [function(x) % (n - 1) + 1 for x in text_to_word_sequence(text, filters, lower, split)]


def one_hot(
    text: str, n: int, filters: str = _PUNCTUATION, lower: bool = True, split: str = " "
) -> list[int]:
    return hashing_trick(text, n, hash, filters, lower, split)


class Tokenizer:
    """It numbers words from 1, the most frequent first."""

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _PUNCTUATION,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: str | None = None,
        document_count: int = 0,
    ) -> None:
        self.num_words, self.filters, self.lower, self.split = num_words, filters, lower, split
        self.char_level, self.oov_token, self.document_count = char_level, oov_token, document_count
        self.word_counts, self.word_docs = collections.Counter[Any](), collections.Counter[Any]()
        self.index_docs = collections.Counter[int]()
        self.word_index: dict[Any, int] = {}
        self.index_word: dict[int, str] = {}

    def _words(self, text: Any) -> list[str]:
        if isinstance(text, list):
            return [x.lower() for x in text] if self.lower else text
        if self.char_level:
            return list(text.lower() if self.lower else text)
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[Any]) -> None:
        for words in map(self._words, texts):
            self.document_count += 1
            self.word_counts.update(words)
            self.word_docs.update(set(words))
        first = [] if self.oov_token is None else [self.oov_token]
        ranked = first + [word for word, _ in self.word_counts.most_common()]
        self.word_index = {word: at for at, word in enumerate(ranked, 1)}
        self.index_word = {at: word for word, at in self.word_index.items()}
        for word, count in self.word_docs.items():
            self.index_docs[self.word_index[word]] = count

    def fit_on_sequences(self, sequences: Iterable[Any]) -> None:
        for numbers in sequences:
            self.document_count += 1
            self.index_docs.update(set(numbers))

    def _known(self, numbers: Iterable[int | None]) -> list[int]:
        """Others become the number of `oov_token`, if there is one."""
        other, end = self.word_index.get(self.oov_token), self.num_words or np.inf
        found = (x if x is not None and x < end else other for x in numbers)
        return [x for x in found if x is not None]

    def texts_to_sequences_generator(self, texts: Iterable[Any]) -> Iterator[list[int]]:
        return (self._known(map(self.word_index.get, self._words(x))) for x in texts)

    def texts_to_sequences(self, texts: Iterable[Any]) -> list[list[int]]:
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Any]) -> Iterator[str]:
        for numbers in sequences:
            known = self._known(x if x in self.index_word else None for x in numbers)
            yield " ".join(self.index_word[x] for x in known)

    def sequences_to_texts(self, sequences: Iterable[Any]) -> list[str]:
        return list(self.sequences_to_texts_generator(sequences))

    def texts_to_matrix(self, texts: Iterable[Any], mode: str = "binary") -> Any:
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(self, sequences: Any, mode: str = "binary") -> Any:
        one_of("mode", mode, "binary", "count", "freq", "tfidf")
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("Fit the Tokenizer on some texts first.")
        matrix = np.zeros((len(sequences), self.num_words or len(self.word_index) + 1))
        for row, numbers in zip(matrix, sequences, strict=True):
            for at, count in collections.Counter(x for x in numbers if x < len(row)).items():
                if mode == "tfidf":
                    rarity = np.log1p(self.document_count / (1 + self.index_docs[at]))
                    row[at] = (1 + np.log(count)) * rarity
                else:
                    row[at] = {"binary": 1, "count": count, "freq": count / len(numbers)}[mode]
        return matrix

    def get_config(self) -> dict[str, Any]:
        tables = {name: json.dumps(getattr(self, name)) for name in _TABLES}
        return {name: getattr(self, name) for name in _OPTIONS} | tables

    def to_json(self, **kwargs: Any) -> str:
        return json.dumps({"class_name": "Tokenizer", "config": self.get_config()}, **kwargs)


def tokenizer_from_json(json_string: str) -> Tokenizer:
    config = json.loads(json_string)["config"]
    tokenizer = Tokenizer(**{name: config[name] for name in _OPTIONS})
    for name in _TABLES:
        items = json.loads(config[name]).items()
        by_number = name.startswith("index")
        getattr(tokenizer, name).update({int(key) if by_number else key: x for key, x in items})
    return tokenizer
