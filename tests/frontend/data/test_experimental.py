import contextlib
import sqlite3

import numpy as np
import pytest

import graphlift.v1 as tf

Dataset, experimental = tf.data.Dataset, tf.data.experimental


def test_a_query_gives_its_rows_and_cannot_write(drain, tmp_path):
    path = str(tmp_path / "a b?.db")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE t (a, b, c); INSERT INTO t VALUES ('é', 300, 1), (7, '2x', NULL)"
        )
    types = tf.string, tf.uint8, tf.float64
    rows = experimental.SqlDataset("sqlite", path, "SELECT * FROM t", types)
    assert drain(experimental.SqlDataset("sqlite", path, "DELETE FROM t", types)) == [
        tf.errors.InvalidArgumentError
    ]
    assert drain(rows) == [("é".encode(), 44, 1.0), (b"7", 2, 0.0)]


@pytest.mark.parametrize("known", [None, [0.75, 0.25]])
def test_resampling_reaches_the_target_distribution(session, known):
    resample = experimental.rejection_resample(lambda x: x % 4 // 3, [0.5, 0.5], known, seed=1)
    labels, kept = session.run(experimental.get_single_element(Dataset.range(600).apply(resample).batch(600)))
    np.testing.assert_array_equal(labels, kept % 4 // 3)
    assert labels.sum() == 150
    assert 0.42 < labels.mean() < 0.56


def test_statistics_reach_the_aggregator_of_the_options(session, drain):
    options, aggregator = tf.data.Options(), experimental.StatsAggregator()
    options.experimental_stats.aggregator = aggregator
    data = Dataset.range(9).map(tf.range).apply(experimental.bytes_produced_stats("size"))
    drain(data.apply(experimental.latency_stats("wait")).with_options(options), 4)
    found = {v.tag: v.histo for v in tf.Summary.FromString(session.run(aggregator.get_summary())).value}
    assert (found["size"].sum, found["wait"].num) == (8 * (0 + 1 + 2 + 3), 4)


def test_tensor_arrays_and_optionals_are_components(drain):
    def pack(n):
        array = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[]).unstack(tf.range(n + 1))
        return array, experimental.Optional.from_value({"n": n})

    unpacked = Dataset.range(2).map(pack).map(lambda array, held: (array.stack(), held.get_value()["n"]))
    assert drain(unpacked) == [([0], 0), ([0, 1], 1)]


def test_record_input_gives_each_record_once_in_an_epoch(session, tmp_path):
    for name in "ab":
        with tf.io.TFRecordWriter(tmp_path / name) as writer:
            for index in range(3):
                writer.write(f"{name}{index}".encode())
    source = tf.python.ops.data_flow_ops.RecordInput(str(tmp_path / "*"), 3, 4, 2, batches=2)
    assert sorted(np.ravel(session.run(source.get_yield_op()))) == b"a0 a1 a2 b0 b1 b2".split()


def test_ragged_elements_are_sliced_mapped_and_batched(session):
    rows = [[[1], [2, 3]], [], [[], [4]]]
    doubled = Dataset.from_tensor_slices(tf.ragged.constant(rows)).map(lambda x: x * 2).batch(3)
    lines = doubled.unbatch().unbatch().batch(9)
    found = session.run([experimental.get_single_element(data) for data in (doubled, lines)])
    assert [x.to_list() for x in found] == [[[[2], [4, 6]], [], [[], [8]]], [[2], [4, 6], [], [8]]]


def test_the_function_of_map_and_batch_cannot_end_the_dataset(drain):
    def shift(x):
        return tf.py_func(lambda n: next(iter([n][: int(n != 1)])), [x], tf.int64)

    assert drain(Dataset.range(4).map(shift).batch(2)) == [[0]]
    assert drain(Dataset.range(4).apply(experimental.map_and_batch(shift, 2))) == [
        tf.errors.InvalidArgumentError,
        [2, 3],
    ]
