"""Parsing Examples, SequenceExamples, CSV lines and raw bytes."""

import gzip
import zlib

import farmhash
import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import check_op

Fixed, Ragged, Sequence = tf.FixedLenFeature, tf.VarLenFeature, tf.FixedLenSequenceFeature


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(part) for part in value]
    return value if isinstance(value, bytes) else value.tolist()


def run(fetches):
    with tf.Session() as session:
        return plain(session.run(fetches))


def feature(values):
    if values is None:
        return tf.train.Feature()
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0]) if values else int]
    return tf.train.Feature(**{kind: {"value": values}})


def features(**given):
    return tf.train.Features(feature={key: feature(values) for key, values in given.items()})


def example(**given):
    return tf.train.Example(features=features(**given)).SerializeToString()


def sequence(context, **lists):
    record = tf.train.SequenceExample(context=features(**context))
    for key, steps in lists.items():
        record.feature_lists.feature_list[key].feature.extend(map(feature, steps))
    return record.SerializeToString()


@pytest.mark.parametrize("name", [None, "named"])
@pytest.mark.parametrize(
    ("values", "spec", "shape", "want"),
    [
        ([-1, 2**62], Fixed([2, 1], tf.int64), [2, 1], [[-1], [2**62]]),
        ([b"a\0"], Fixed([], tf.string), [], b"a\0"),
        (None, Fixed([1, 2], tf.float32, [1, 2]), [1, 2], [[1, 2]]),
        ([0.5, 1.0], Sequence([2], tf.float32, True), [None, 2], [[0.5, 1]]),
        (None, Sequence([], tf.int64, True), [None], []),
        ([4, 5], Ragged(tf.int64), [None], [[[0], [1]], [4, 5], [2]]),
        ([], Ragged(tf.int64), [None], [[], [], [0]]),
    ],
)
def test_one_example(values, spec, shape, want, name):
    parsed = tf.parse_single_example(example(x=values), {"x": spec}, example_names=name)["x"]
    assert parsed.shape.as_list() == shape
    assert run(parsed) == want


def test_a_batch_is_padded_defaulted_and_merged():
    batch = [example(a=[b"x", b"y"], n=[1], i=[7, 2], v=[1.0, 2.0]), example(a=[b"z"])]
    specs = {
        "a": Sequence([], tf.string, True, "-"),
        "n": Fixed([], tf.int64, tf.constant(9, tf.int64)),
        "s": tf.SparseFeature("i", "v", tf.float32, 10),
    }
    assert run(tf.parse_example(batch, specs)) == {
        "a": [[b"x", b"y"], [b"z", b"-"]],
        "n": [1, 9],
        "s": [[[0, 2], [0, 7]], [2, 1], [2, 10]],
    }
    assert run(tf.parse_example(tf.constant([], tf.string), specs))["s"] == [[], [], [0, 10]]


@pytest.mark.parametrize(
    ("record", "spec", "problem"),
    [
        (example(), Fixed([], tf.int64), "Feature: x .* is required"),
        (example(x=[]), Fixed([], tf.int64, 1), "Key: x"),
        (example(x=[1.0]), Ragged(tf.int64), "Key: x.*Data types don't match"),
        (example(x=[1, 2, 3]), Sequence([2], tf.int64, True), "Key: x"),
        (b"abc", Ragged(tf.int64), "Could not parse example input"),
    ],
)
def test_errors_name_the_feature(record, spec, problem):
    for parsed in (tf.parse_example([record], {"x": spec}), tf.parse_single_example(record, {"x": spec})):
        with pytest.raises(tf.errors.InvalidArgumentError, match=problem):
            run(parsed)


@pytest.mark.parametrize(
    "spec", [Fixed([None], tf.int64), Fixed([2], tf.int64, 0), Sequence([], tf.int64), 1]
)
def test_bad_descriptions_are_refused(spec):
    with pytest.raises(ValueError):
        tf.parse_example([b""], {"x": spec})


def test_sequence_examples_alone_and_in_a_batch():
    records = [
        sequence({"c": [1]}, d=[[b"a"]], s=[[], [5, 6]]),
        sequence({"c": [2]}, d=[[b"b"], [b"c"]], s=[[7]]),
    ]
    context, lists = {"c": Fixed([], tf.int64)}, {"d": Sequence([], tf.string), "s": Ragged(tf.int64)}
    assert run(tf.parse_single_sequence_example(records[0], context, lists)) == [
        {"c": 1},
        {"d": [b"a"], "s": [[[1, 0], [1, 1]], [5, 6], [2, 2]]},
    ]
    assert run(tf.io.parse_sequence_example(records, context, lists)) == [
        {"c": [1, 2]},
        {"d": [[b"a", b""], [b"b", b"c"]], "s": [[[0, 1, 0], [0, 1, 1], [1, 0, 0]], [5, 6, 7], [2, 2, 2]]},
        {"d": [1, 2]},
    ]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Name: bob.*'gone' is required"):
        run(tf.parse_single_sequence_example(records[0], None, {"gone": Sequence([], tf.int64)}, "bob"))


@pytest.mark.parametrize(
    ("record", "defaults", "options", "want"),
    [
        ('"a,""b""\n", 7 ,', [[""], [0], [1.5]], {}, [b'a,"b"\n', 7, 1.5]),
        ('"",NA', ["x", 3], {"na_value": "NA"}, [b"x", 3]),
        ('"a;b', [[""], [""]], {"field_delim": ";", "use_quote_delim": False}, [b'"a', b"b"]),
        ('1,2,3,a"b', [[0]], {"select_cols": [1]}, [2]),
        ([["1"], ["2"]], [[0]], {}, [[[1], [2]]]),
    ],
)
def test_csv_fields(record, defaults, options, want):
    assert run(tf.decode_csv(record, defaults, **options)) == want


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ("", "Expect 1 fields but have 0"),
        ("1\r", "Unquoted fields"),
        ('"1', "Quoted field has to end"),
        ('"1"2', "has to be escaped"),
        (["1", "3000000000"], "Field 0 in record 1 is not a valid int32"),
    ],
)
def test_bad_csv(record, problem):
    with pytest.raises(tf.errors.InvalidArgumentError, match=problem):
        run(tf.decode_csv(record, [[0]]))


def test_raw_bytes():
    assert run(tf.decode_raw([b"\1\0\0\2"], tf.int16)) == [[1, 512]]
    assert run(tf.decode_raw(b"\1\0\0\2", tf.int16, little_endian=False)) == [256, 2]
    assert run(tf.decode_raw(["", ""], tf.int32)) == [[], []]
    for strings in (["abcd", "abcdabcd"], "abc"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="DecodeRaw"):
            run(tf.decode_raw(strings, tf.int32))


def test_compressed_bytes():
    assert run(tf.decode_compressed([gzip.compress(b"a\0")], "GZIP")) == [b"a\0"]
    assert run(tf.decode_compressed(zlib.compress(b"b"), "ZLIB")) == b"b"
    with pytest.raises(tf.errors.DataLossError):
        run(tf.decode_compressed(b"plain text", "ZLIB"))


def test_tensors_round_trip():
    assert run(tf.serialize_tensor(1)) == b'\x08\x03\x12\x00"\x04\x01\x00\x00\x00'
    for tensor in map(tf.constant, (np.eye(2), [b"a", b""], True)):
        assert run(tf.parse_tensor(tf.serialize_tensor(tensor), tensor.dtype)) == run(tensor)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Type mismatch"):
        run(tf.parse_tensor(tf.serialize_tensor(1), tf.float32))


def test_a_large_batch_of_integers_gives_the_same_values_defaults_and_errors():
    def parse(rows):
        features = [{"feature": {"x": {"int64_list": {"value": row}}} if row else {}} for row in rows]
        records = [tf.train.Example(features=one).SerializeToString() for one in features]
        spec = {"x": tf.FixedLenFeature([2, 64], tf.int64, np.ones((2, 64), int))}
        return tf.Session().run(tf.parse_example(records, spec)["x"]).reshape(len(rows), -1).tolist()

    random = np.random.default_rng(0)
    rows = (random.integers(0, 2**28, (5, 128)) >> random.integers(0, 29, (5, 128))).tolist()
    for last in [2**28 - 1] * 128, [2**28] * 128, [-1] * 128:
        assert parse([*rows, last]) == [*rows, last]
    assert parse([*rows, []]) == [*rows, [1] * 128]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Index: 5.*Values size: 129"):
        parse([*rows, [0] * 129, [0] * 127])


def test_json_examples_and_raw_strings_of_any_length_are_decoded():
    text = '{"features": {"feature": {"n": {"int64List": {"value": ["7"]}}}}}'
    parsed = tf.parse_example(tf.io.decode_json_example([text]), {"n": tf.FixedLenFeature([], tf.int64)})
    fitted = tf.python.ops.parsing_ops.decode_raw([b"\1", b"\1\2\3"], tf.uint8, fixed_length=2)
    with tf.Session() as session:
        assert [x.tolist() for x in session.run([parsed["n"], fitted])] == [[7], [[1, 0], [1, 2]]]


def test_decoders_and_fingerprints_take_each_string_of_a_batch():
    def fitted(x):
        return tf.python.ops.parsing_ops.decode_raw(x, tf.uint8, fixed_length=2)

    check_op(fitted, np.uint8([[1, 0], [1, 2]]), [b"\1", b"\1\2\3"])
    check_op(tf.io.decode_json_example, np.array([b"", b"\n\0"], object), [b"{}", b'{"features": {}}'])
    rows = np.uint8([[1, 2], [3, 4], [5, 6]])
    hashes = np.array([farmhash.fingerprint64(row.tobytes()) for row in rows], "<u8")
    check_op(tf.fingerprint, hashes.view(np.uint8).reshape(3, 8), rows)
