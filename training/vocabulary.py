"""`contrib.learn.preprocessing`: turns documents into rows of word ids, outside any graph."""

from __future__ import annotations

import collections
import io
import pickle
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from graphlift.formats import files

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|[\w'\-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """Each document's words. Capitals within a word start new ones."""
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Gives categories ids from 1 on. Once it is frozen, an unknown category has the id 0.

    Programs read `_mapping`, and pickles hold all the attributes, so they have TensorFlow's names.
    """

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse, self._freeze = unknown_token, support_reverse, False
        self._freq: dict[Any, int] = collections.defaultdict(int)
        self._number([])

    def _number(self, categories: list[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: index for index, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        """Stop, or resume, taking new categories."""
        self._freeze = freeze

    def get(self, category: Any) -> int:
        """The id of a category, which is added unless the vocabulary is frozen."""
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        """Count a category."""
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the categories whose counts lie strictly between the two, the most frequent first."""
        by_name = sorted(self._freq, key=lambda category: (isinstance(category, str), category))
        ranked = sorted(by_name, key=lambda category: -self._freq[category])
        self._number(
            [c for c in ranked if self._freq[c] > min_frequency and not 0 < max_frequency <= self._freq[c]]
        )

    def reverse(self, class_id: int) -> Any:
        """The category of an id."""
        if not self._support_reverse:
            raise ValueError("This vocabulary wasn't initialized with support_reverse to support reverse().")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Learns the words that occur more than `min_frequency` times, and maps documents to their ids."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Any = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_, self._tokenizer = vocabulary or CategoricalVocabulary(), tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: Any = None) -> VocabularyProcessor:
        """Learn the vocabulary, and freeze it."""
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[np.ndarray]:
        """Each document's ids, cut or filled with zeros to `max_document_length`."""
        for words in self._tokenizer(raw_documents):
            row = np.zeros(self.max_document_length, np.int64)
            for index, word in zip(range(len(row)), words):
                row[index] = self.vocabulary_.get(word)
            yield row

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Iterator[np.ndarray]:
        """`fit`, and then `transform`."""
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Any]) -> Iterator[str]:
        """Each row of ids as words with spaces between them."""
        return (" ".join(map(self.vocabulary_.reverse, row)) for row in documents)

    def save(self, filename: Any) -> None:
        """Write the processor as a pickle."""
        files.atomic_write_string_to_file(filename, pickle.dumps(self))

    @classmethod
    def restore(cls, filename: Any) -> VocabularyProcessor:
        """The processor that `save` wrote, here or under TensorFlow."""
        return _Restorer(io.BytesIO(files.read_file_to_string(filename, True)), encoding="utf-8").load()


class _Restorer(pickle.Unpickler):
    """Finds only what a processor consists of, so that loading a file runs no code of its choosing."""

    def find_class(self, module: str, name: str) -> Any:
        ours = {x.__name__: x for x in (VocabularyProcessor, CategoricalVocabulary, tokenizer)}
        if name in ours and (module == __name__ or module.startswith("tensorflow")):
            return ours[name]
        if name in ("defaultdict", "int", "object", "_reconstructor") and module in _PLAIN_MODULES:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(
            f"The file names {module}.{name}, which is no part of a VocabularyProcessor. "
            "If you trust the file, read it with pickle.load."
        )


_PLAIN_MODULES = "collections", "builtins", "__builtin__", "copyreg", "copy_reg"
