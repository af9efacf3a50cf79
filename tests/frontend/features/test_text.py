"""contrib.learn's vocabularies. Expected values were recorded from TensorFlow 1.15."""

import pickletools

import numpy as np
import pytest

import graphlift.v1 as tf

preprocessing = tf.contrib.learn.preprocessing
Processor = preprocessing.VocabularyProcessor
DOCUMENTS = ["b a c a", "d b a e", "e z z"]
PACKAGE = b"tensorflow.contrib.learn.python.learn.preprocessing"
# What 1.15 saves after `VocabularyProcessor(3).fit(DOCUMENTS)`.
SAVED = (
    b"\x80\x03c%b.text\nVocabularyProcessor\nq\x00)\x81q\x01}q\x02(X\x13\x00\x00\x00max_document_lengthq\x03K"
    b"\x03X\r\x00\x00\x00min_frequencyq\x04K\x00X\x0b\x00\x00\x00vocabulary_q\x05c%b.categorical_vocabulary\n"
    b"CategoricalVocabulary\nq\x06)\x81q\x07}q\x08(X\x0e\x00\x00\x00_unknown_tokenq\tX\x05\x00\x00\x00<UNK>q\n"
    b"X\x08\x00\x00\x00_mappingq\x0b}q\x0c(h\nK\x00X\x01\x00\x00\x00bq\rK\x01X\x01\x00\x00\x00aq\x0eK\x02X\x01"
    b"\x00\x00\x00cq\x0fK\x03X\x01\x00\x00\x00dq\x10K\x04X\x01\x00\x00\x00eq\x11K\x05X\x01\x00\x00\x00zq\x12K"
    b"\x06uX\x10\x00\x00\x00_support_reverseq\x13\x88X\x10\x00\x00\x00_reverse_mappingq\x14]q\x15(h\nh\rh\x0eh"
    b"\x0fh\x10h\x11h\x12eX\x05\x00\x00\x00_freqq\x16ccollections\ndefaultdict\nq\x17cbuiltins\nint\nq\x18\x85"
    b"q\x19Rq\x1a(h\rK\x02h\x0eK\x03h\x0fK\x01h\x10K\x01h\x11K\x02h\x12K\x02uX\x07\x00\x00\x00_freezeq\x1b\x88"
    b"ubX\n\x00\x00\x00_tokenizerq\x1cc%b.text\ntokenizer\nq\x1dub."
) % (PACKAGE, PACKAGE, PACKAGE)


def letters(documents):
    return map(list, documents)


def test_words_split_at_punctuation_and_after_acronyms():
    [words] = preprocessing.tokenizer(["Don't e-mail HTTPServer camelCase McKay 3.14 é, ABc ABC1"])
    assert " ".join(words) == "Don't e-mail HTTP Server camelCase Mc Kay 3 14 é ABc ABC 1"


@pytest.mark.parametrize(
    ("min_frequency", "rows"),
    [(0, [[1, 2, 3], [4, 1, 2], [5, 6, 6]]), (1, [[2, 1, 0], [0, 2, 1], [3, 4, 4]])],
)
def test_ids_follow_appearance_unless_rare_words_are_dropped(min_frequency, rows):
    ids = np.array(list(Processor(3, min_frequency).fit_transform(DOCUMENTS)))
    assert (ids.tolist(), ids.dtype) == (rows, np.int64)


def test_only_a_fitted_vocabulary_has_unknown_words():
    assert next(Processor(3).transform(["new"])).tolist() == [1, 0, 0]
    fitted = Processor(3).fit(DOCUMENTS)
    assert list(fitted.reverse(fitted.transform(["new z"]))) == ["<UNK> z <UNK>"]
    assert len(fitted.vocabulary_) == 7


def test_trimming_excludes_both_bounds():
    vocabulary = preprocessing.CategoricalVocabulary(support_reverse=False)
    for word, count in {"x": 1, "y": 3, "w": 2, "v": 2, "u": 5, "<UNK>": 9}.items():
        vocabulary.add(word, count)
    vocabulary.trim(1, 3)
    assert vocabulary._mapping == {"<UNK>": 0, "v": 1, "w": 2}
    with pytest.raises(ValueError, match="support_reverse"):
        vocabulary.reverse(1)


def test_files_pass_to_and_from_tensorflow(tmp_path):
    path = tmp_path / "vocab"
    path.write_bytes(SAVED)
    assert next(Processor.restore(path).transform(["z new a"])).tolist() == [6, 0, 2]
    Processor(3).fit(DOCUMENTS).save(path)
    names = lambda data: {name for op, name, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    assert names(path.read_bytes()) == names(SAVED)
    assert next(Processor.restore(path).transform(["z new a"])).tolist() == [6, 0, 2]


def test_a_programs_own_tokenizer_is_found_again(tmp_path):
    Processor(3, tokenizer_fn=letters).fit(["ab"]).save(tmp_path / "vocab")
    assert next(Processor.restore(tmp_path / "vocab").transform(["bca"])).tolist() == [2, 0, 1]


@pytest.mark.parametrize("data", [b"", SAVED[:99], b"K\x01.", b"cbuiltins\nprint\n(Vran\ntR."])
def test_other_files_are_refused_and_run_nothing(tmp_path, capsys, data):
    (tmp_path / "vocab").write_bytes(data)
    with pytest.raises(tf.errors.DataLossError, match="vocab is not a saved VocabularyProcessor"):
        Processor.restore(tmp_path / "vocab")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", [b"absent\nsplit", b"json\ndumps"])
def test_a_tokenizer_is_never_imported_or_taken_from_python_itself(tmp_path, name):
    (tmp_path / "vocab").write_bytes(SAVED.replace(PACKAGE + b".text\ntokenizer", name))
    with pytest.raises(ValueError, match="define or import it first"):
        Processor.restore(tmp_path / "vocab")
