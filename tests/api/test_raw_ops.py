"""`tf.raw_ops`."""

import pytest

import graphlift.v1 as tf


def test_arguments_and_results_have_tensorflows_names():
    best = tf.raw_ops.TopKV2(input=[1, 5, 3], k=2, name="best")
    parts = tf.raw_ops.Split(axis=0, value=[1, 2], num_split=1)
    total = tf.raw_ops.Sum(input=[[1, 2]], axis=1, keep_dims=True)
    chosen = tf.raw_ops.Select(condition=[True, False], x=[1, 2], y=[3, 4])
    found = tf.Session().run([best.values, best.indices, *parts, total, chosen])
    assert [x.tolist() for x in found] == [[5, 3], [1, 2], [1, 2], [[3]], [1, 4]]
    assert best.indices.name == "best:1" and isinstance(tf.raw_ops.NoOp(), tf.Operation)


def test_only_keywords_of_the_op_are_taken():
    with pytest.raises(TypeError, match="only takes keyword args"):
        tf.raw_ops.Add(1, 2)
    with pytest.raises(TypeError, match="missing a required argument: 'axis'"):
        tf.raw_ops.Sum(input=[1], reduction_indices=0)


def test_ops_that_are_not_tensorflows_in_name_or_in_operands_are_absent():
    assert not {"Replicate", "While", "BatchDataset", "TensorArrayRead"} & set(dir(tf.raw_ops))
