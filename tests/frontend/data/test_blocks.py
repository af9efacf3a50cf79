"""Functions and parsers that take many elements at once give what they give for each alone."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.formats import records
from graphlift.runtime.kernels.data import vectorizing
from graphlift.runtime.kernels.parsing import wire

FIXED, VARYING = tf.FixedLenFeature, tf.VarLenFeature


def example(**features):
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    encoded = {key: {kinds[type(v[0])] if v else "int64_list": {"value": v}} for key, v in features.items()}
    return tf.train.Example(features={"feature": encoded}).SerializeToString(deterministic=True)


def examples(count=40):
    rng = np.random.default_rng(0)
    return [
        example(
            wide=(rng.integers(-(2**63), 2**63, 70) >> rng.integers(64, size=70)).tolist(),
            ids=rng.integers(300, size=i % 5).tolist(),
            real=rng.random(4).tolist(),
            raw=[rng.bytes(6)],
            words=[b"w" * n for n in range(1 + i % 3)],
            unread=[i],
            **({"rare": [i]} if i % 4 else {}),
        )
        for i in range(count)
    ]


FEATURES = {
    "wide": FIXED([70], tf.int64),
    "ids": VARYING(tf.int64),
    "real": FIXED([2, 2], tf.float32),
    "raw": FIXED([], tf.string),
    "words": tf.FixedLenSequenceFeature([], tf.string, True, "-"),
    "rare": FIXED([], tf.int64, -1),
}


def parse(record):
    found = tf.parse_single_example(record, FEATURES)
    ids, real = tf.sparse.to_dense(found["ids"]), found["real"]
    pixels = tf.cast(tf.decode_raw(found["raw"], tf.uint8), tf.float32) / 255
    return found | {
        "ids": tf.concat([ids + 1, [0]], 0),
        "length": tf.size(ids),
        "moved": tf.stack([tf.transpose(real)[::-1], tf.reshape(pixels[1:5], [2, 2]), tf.ones([2, 2])], 1),
        "scaled": tf.where(real > 0.5, real * pixels[0], real - [1.0, 2.0]),
        "hot": tf.one_hot(found["rare"] % 3, 3),
        "sum": tf.reduce_sum(real),
    }


@pytest.fixture
def both_ways(drain, monkeypatch):
    """The elements of a pipeline, which must have gone by blocks and be the same without."""

    def run(dataset):
        blocks, many = [], vectorizing.BlockFunction.many
        with monkeypatch.context() as patch:
            patch.setattr(vectorizing.BlockFunction, "many", lambda *a: blocks.append(many(*a)) or blocks[-1])
            found = drain(dataset, 100)
            patch.setattr(vectorizing.BlockFunction, "many", lambda *_: None)
            assert found == drain(dataset, 100)
        assert any(blocks)
        return found

    return run


def test_a_parse_and_what_follows_it_does_not_depend_on_blocks(both_ways):
    parsed = tf.data.Dataset.from_tensor_slices(examples()).map(parse)
    assert len(both_ways(parsed.shuffle(9, 1))) == 40
    short = parsed.filter(lambda found: found["length"] < 4)
    assert len(both_ways(short.padded_batch(10, short.output_shapes))) == 4


def test_a_bad_record_fails_alone_or_with_its_batch(both_ways):
    given = examples(70)
    given[30], given[31] = given[30][:-1], example(wide=[1.5])
    parsed = tf.data.Dataset.from_tensor_slices(given).map(lambda r: parse(r)["rare"])
    failed = tf.errors.InvalidArgumentError
    assert both_ways(parsed)[29:34] == [29, failed, failed, -1, 33]
    assert [batch is failed for batch in both_ways(parsed.batch(20))] == [False, True, False, False]


def test_lines_of_csv_do_not_depend_on_blocks(both_ways):
    lines = [f'{i},{i / 7:e},"a,{i}"' if i % 3 else f" {-i},," for i in range(60)]
    lines[40:43] = "1_0,1,a", "3000000000,1,a", "1,1e,a"
    rows = both_ways(tf.data.Dataset.from_tensor_slices(lines).map(lambda x: tf.decode_csv(x, [0, 0.5, "?"])))
    assert rows[39:44] == [
        (-39, 0.5, b"?"),
        *[tf.errors.InvalidArgumentError] * 3,
        (43, rows[43][1], b"a,43"),
    ]


def test_nothing_with_an_effect_runs_before_its_element_is_asked_for(drain):
    seen = []
    noted = tf.data.Dataset.range(99).map(lambda x: tf.py_func(lambda n: seen.append(n) or n, [x], tf.int64))
    assert drain(noted.map(lambda x: x + 1), 7) == list(range(1, 8))
    assert len(seen) == 7


def test_a_filter_of_an_endless_count_is_not_read_ahead(drain):
    few = tf.data.experimental.Counter().filter(lambda x: x < 3).map(lambda x: x * 2)
    assert drain(few.take(3)) == [0, 2, 4]


def test_damaged_examples_parse_together_as_they_do_apart(session, monkeypatch):
    given = tf.placeholder(tf.string, [None])
    parsed = tf.parse_example(given, FEATURES)
    rng, sound = np.random.default_rng(1), examples(wire.FEWEST_RECORDS)

    def outcome(batch, fewest):
        monkeypatch.setattr(wire, "FEWEST_RECORDS", fewest)
        try:
            return [x.tobytes() if x.dtype != object else x.tolist() for x in tf.nest.flatten(run(batch))]
        except tf.errors.InvalidArgumentError as error:
            return error.message

    run, failures = session.make_callable(parsed, [given]), 0
    for trial in range(150):
        batch, row = list(sound), trial % len(sound)
        damaged = bytearray(batch[row])
        damaged[rng.integers(130)] = rng.choice([0, 1, 0x0A, 0x12, 0x1A, 0x80, 0xFF])
        batch[row] = bytes(damaged) if trial % 10 else batch[row] + example(rare=[trial])
        found = outcome(batch, len(sound))
        assert found == outcome(batch, 99)
        failures += isinstance(found, str)
    assert 20 < failures < 130


def test_records_are_read_across_blocks_up_to_the_damage(tmp_path):
    given = [bytes([n % 256]) * size for n, size in enumerate([0, 70_000, *[999] * 200, 200_000, 5, 5])]
    data = bytearray(b"".join(map(records.frame, given)))
    data[-5] ^= 1
    (tmp_path / "r").write_bytes(data)
    found = []
    with pytest.raises(tf.errors.DataLossError, match=f"corrupted record at {len(data) - 21} "):
        found.extend(records.read_records(tmp_path / "r"))
    assert found == given[:-1]
