"""contrib.learn's text preprocessing, which turns documents into rows of word ids in plain Python."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from graphlift.formats import files, pickles

# An acronym, or a capitalised word that another follows at once, is a token of its own.
_TOKEN = re.compile(r"(?:[A-Z][A-Z]+(?![a-z]))|(?:[A-Z][a-z]+(?=[A-Z]))|[-'\w]+")
_PACKAGE = "tensorflow.contrib.learn.python.learn.preprocessing"


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """The words of each document. Apostrophes and hyphens belong to words; other punctuation is dropped."""
    return (_TOKEN.findall(document) for document in iterator)


class CategoricalVocabulary:
    """Numbers categories from 1 in order of appearance, and counts them. 0 stands for an unknown one."""

    # The attributes have TensorFlow's names, since programs read them and saved files hold them.
    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token = unknown_token
        self._support_reverse = support_reverse
        self._freq: dict[Any, int] = collections.defaultdict(int)
        self._freeze = False
        self._number([])

    def _number(self, categories: Iterable[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: index for index, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        """Stop, or resume, giving ids to new categories."""
        self._freeze = freeze

    def get(self, category: Any) -> int:
        """The id of a category. A new one gets the next id, or 0 if the vocabulary is frozen."""
        if not self._freeze and category not in self._mapping:
            self._mapping[category] = len(self)
            if self._support_reverse:
                self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        """Count occurrences of a category."""
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the categories whose counts lie strictly between the bounds, numbered commonest first."""
        counts = self._freq
        ranked = sorted(counts, key=lambda key: (-counts[key], isinstance(key, str), key))
        common = [key for key in ranked if counts[key] > min_frequency]
        self._number(key for key in common if not 0 < max_frequency <= counts[key])
        self._freq = {key: counts[key] for key in self._reverse_mapping[1:]}

    def reverse(self, class_id: int) -> Any:
        """The category that has an id."""
        if not self._support_reverse:
            raise ValueError(
                "This vocabulary wasn't initialized with support_reverse, so it has no reverse()"
            )
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Turns each document into `max_document_length` word ids, cut short or padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[Any]], Iterable[Any]] | None = None,
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: Any = None) -> VocabularyProcessor:
        """Learn the words that occur more than `min_frequency` times, and freeze the vocabulary."""
        for word in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Iterator[np.ndarray]:
        """`fit`, and then `transform` of the same documents."""
        return self.fit(raw_documents).transform(raw_documents)

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[np.ndarray]:
        """An int64 row for each document."""
        length = self.max_document_length
        for words in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(word) for word in itertools.islice(words, length)]
            yield np.array(ids + [0] * (length - len(ids)), np.int64)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        """The words of each row of ids, joined by spaces."""
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: files.Path) -> None:
        """Write a file that `restore` reads, here and in TensorFlow."""
        files.atomic_write_string_to_file(filename, pickles.dumps(self, _STORED_NAMES))

    @classmethod
    def restore(cls, filename: files.Path) -> VocabularyProcessor:
        """Read a saved processor, running no code. A `tokenizer_fn` must be defined or imported first."""
        processor = pickles.read(filename, _STORED_NAMES, cls)
        if isinstance(processor._tokenizer, pickles.Reference):
            processor._tokenizer = processor._tokenizer.function()
        return processor


_STORED_NAMES = {
    (f"{_PACKAGE}.text", "VocabularyProcessor"): VocabularyProcessor,
    (f"{_PACKAGE}.text", "tokenizer"): tokenizer,
    (f"{_PACKAGE}.categorical_vocabulary", "CategoricalVocabulary"): CategoricalVocabulary,
}
