import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.strings.files import sharded_filename, sharded_filespec
from tests.checking import check_op, run

S = tf.strings


@pytest.mark.parametrize(
    "function, given, want",
    [
        (lambda x: S.as_string(x, precision=1, width=5, fill="0"), [1.5, -2], [b"001.5", b"-02.0"]),
        (S.to_number, [b" 1.5 ", b"0x10"], [1.5, 16]),
        (lambda x: S.join([x, "c"], "-"), [b"a", b"b"], [b"a-c", b"b-c"]),
        (lambda x: S.reduce_join(x, [0, 1]), [[b"a", b"b"], [b"c", b"d"]], b"acbd"),
        (lambda x: S.substr(x, -4, 2, unit="UTF8_CHAR"), ["héllo".encode()], ["él".encode()]),
        (lambda x: S.length(S.strip(x)), [" é ".encode()], [2]),
        (lambda x: S.upper(x) + S.lower(x), [b"aB"], [b"ABab"]),
        (lambda x: S.regex_replace(x, "a*", "-"), [b"baaac"], [b"-b-c-"]),
        (lambda x: S.regex_full_match(x, "a."), [b"ab", b"abc"], [True, False]),
        (lambda x: S.format("{}!", x), range(10), b"[0 1 2 ... 7 8 9]!"),
        (lambda x: tf.decode_base64(tf.encode_base64(x)), [b"\xff\xfe"], [b"\xff\xfe"]),
        (lambda x: S.to_hash_bucket(x, 2**62), [b"hello world"], [936430787915428847]),
        (lambda x: S.to_hash_bucket_fast(x, 2**62), [b"hello world"], [1769834696496558107]),
        (lambda x: S.to_hash_bucket_strong(x, 2**62, [123, 456]), [b"hello world"], [3157629594444378878]),
        (lambda x: S.unsorted_segment_join(x, [1, 1, 1], 2, "-"), [b"", b"a", b"b"], [b"", b"a-b"]),
        (S.unicode_script, np.int32([49, 65, 0x410, 0x4E00, 0x10FFFF, -1]), [0, 25, 8, 17, 103, -1]),
        (lambda x: S.unicode_transcode(x, "UTF-8", "UTF-16-BE"), [b"a\xe2\x82b"], [b"\0a\xff\xfd\0b"]),
        (lambda x: S.unicode_encode(tf.reshape(x, [1, -1]), "UTF-8"), np.int32([97, 233]), ["aé".encode()]),
        (lambda x: sharded_filename(x, 1, 3), b"a", b"a-00001-of-00003"),
        (lambda x: sharded_filespec(x, 3), b"a", b"a-?????-of-00003"),
    ],
)
def test_values_are_tensorflows(function, given, want):
    check_op(function, want, given, gradient=False)


def test_characters_are_decoded():
    decode = lambda x: S.unicode_decode(tf.reshape(x, [-1]), "UTF-8").values
    check_op(decode, np.int32([97, 233]), ["aé".encode()], gradient=False, static=False)


def test_splitting():
    check_op(lambda x: tf.string_split(x, " ,").values, [b"a", b"b", b"c"], [b"a b,c"], static=False)
    check_op(lambda x: S.split(x, "<>").values, [b"a", b"b", b""], [b"a<>b<>"], static=False)


@pytest.mark.parametrize(
    "build, phrase",
    [
        (lambda: S.to_number(["1_0"]), "could not correctly convert"),
        (lambda: S.unicode_transcode([b"\xff"], "UTF-8", "UTF-8", "strict"), "Invalid formatting"),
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


def test_an_unknown_choice_lists_the_known_ones():
    with pytest.raises(ValueError, match='string \'WORD\' not in: "BYTE", "UTF8_CHAR"'):
        S.length("a", unit="WORD")


@pytest.mark.parametrize(
    "data, want",
    [
        (np.int32([[1, 2], [3, 4]]), "4c12fd85a8ccf00a fea23cf067f435ff"),
        ([b"ab", b""], "1ea5ad42526e8daa 4f40902f3b6ae19a"),
        ([[b"ab"]], "1ea5ad42526e8daa"),
        ([[b"a", b"b"]], "7a403ba9883c3753"),
        (np.zeros([0, 2]), ""),
    ],
)
def test_fingerprints_are_tensorflows(data, want):
    found = run(tf.fingerprint(data))
    assert found.shape == (len(data), 8) and found.tobytes() == bytes.fromhex(want)
