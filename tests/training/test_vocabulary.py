"""VocabularyProcessor. The ids are those that TensorFlow 1.15.5 gives."""

import pickle

import pytest

import graphlift.v1 as tf

Processor = tf.contrib.learn.preprocessing.VocabularyProcessor
DOCUMENTS = ["it's a HTTPServer, a wellKnown CamelCase one", "one b b b-c", "a one b"]


def rows(processor):
    return [row.tolist() for row in processor.transform(DOCUMENTS)]


def test_words_are_numbered_as_they_come_or_else_by_frequency():
    assert rows(Processor(5).fit(DOCUMENTS)) == [[1, 2, 3, 4, 2], [8, 9, 9, 10, 0], [2, 8, 9, 0, 0]]
    assert rows(Processor(3, 1).fit(DOCUMENTS)) == [[0, 1, 0], [3, 2, 2], [1, 3, 2]]


def test_a_saved_processor_comes_back_and_other_pickles_are_refused(tmp_path):
    processor, path = Processor(4).fit(DOCUMENTS), tmp_path / "vocab"
    processor.save(path)
    assert rows(Processor.restore(path)) == rows(processor)
    path.write_bytes(pickle.dumps(print))
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.print"):
        Processor.restore(path)
