import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run

S = tf.strings


@pytest.mark.parametrize(
    "build, want",
    [
        (lambda: S.as_string([1.5, -2], precision=1, width=5, fill="0"), [b"001.5", b"-02.0"]),
        (lambda: S.to_number([" 1.5 ", "0x10"]), [1.5, 16]),
        (lambda: S.join([["a", "b"], "c"], "-"), [b"a-c", b"b-c"]),
        (lambda: S.reduce_join([["a", "b"], ["c", "d"]], [0, 1]), b"acbd"),
        (lambda: tf.string_split(["a b,c"], " ,").values, [b"a", b"b", b"c"]),
        (lambda: S.split(["a<>b<>"], "<>").values, [b"a", b"b", b""]),
        (lambda: S.substr(["héllo"], -4, 2, unit="UTF8_CHAR"), ["él".encode()]),
        (lambda: S.length(S.strip(S.upper([" é "]))), [2]),
        (lambda: S.regex_replace(["baaac"], "a*", "-"), [b"-b-c-"]),
        (lambda: S.regex_full_match(["ab", "abc"], "a."), [True, False]),
        (lambda: S.format("{}!", tf.range(10)), b"[0 1 2 ... 7 8 9]!"),
        (lambda: tf.decode_base64(tf.encode_base64([b"\xff\xfe"])), [b"\xff\xfe"]),
        (lambda: S.to_hash_bucket(["hello world"], 2**62), [936430787915428847]),
        (lambda: S.to_hash_bucket_fast(["hello world"], 2**62), [1769834696496558107]),
        (lambda: S.to_hash_bucket_strong(["hello world"], 2**62, [123, 456]), [3157629594444378878]),
    ],
)
def test_values_are_tensorflows(build, want):
    assert np.asarray(run(build()), object).tolist() == want


@pytest.mark.parametrize(
    "build, phrase",
    [
        (lambda: S.to_number(["1_0"]), "could not correctly convert"),
        (lambda: S.substr(["ab"], 3, 1), "out of range"),
        (lambda: S.regex_replace(["a"], "(", ""), "Invalid pattern"),
        (lambda: tf.decode_base64(["//4"]), "Invalid character"),
    ],
)
def test_bad_text_is_refused(build, phrase):
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        run(build())


def test_a_written_file_is_found_and_read(tmp_path):
    run(tf.write_file(str(tmp_path / "new" / "file"), b"\0a\0"))
    assert run(tf.read_file(tf.matching_files(str(tmp_path / "new" / "*"))[0])) == b"\0a\0"
