"""Warm starts. The remapped matrices are those that TensorFlow 1.15 gives."""

import numpy as np
import pytest

import graphlift.v1 as tf


@pytest.fixture
def old(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.get_variable("table", initializer=[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])
        tf.get_variable("bias", initializer=5.0), tf.get_variable("mean", initializer=6.0)
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"{tmp_path}/model")
    (tmp_path / "old.txt").write_text("a\nb\nc\n")
    (tmp_path / "new.txt").write_bytes(b"c\r\nz\r\na\r\n")
    return tmp_path


def initial(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


@pytest.mark.parametrize(
    ("chosen", "expected"), [(".*", [5, 0]), ([".*"], [5, 6]), (["me"], [0, 6]), (None, [0, 0])]
)
def test_a_pattern_takes_trainable_variables_and_a_list_any(old, chosen, expected):
    variables = [
        tf.get_variable(name, initializer=0.0, trainable=name == "bias") for name in ("bias", "mean")
    ]
    tf.train.warm_start(old, chosen)
    assert initial(variables) == expected


def test_variables_may_have_had_another_name(old):
    variables = [tf.get_variable(name, initializer=0.0) for name in ("bias", "twin")]
    with pytest.raises(ValueError, match=r"not used: \['typo'\]"):
        tf.train.warm_start(old, var_name_to_prev_var_name={"typo": "bias"})
    tf.train.warm_start(old, var_name_to_prev_var_name={"twin": "bias"})
    assert initial(variables) == [5, 5]


@pytest.mark.parametrize(
    ("axis", "old_size", "expected"),
    [
        (0, -1, [[7, 8, 9], [-1, -1, -1], [1, 2, 3], [-1, -1, -1]]),
        (0, 2, [[-1, -1, -1], [-1, -1, -1], [1, 2, 3], [-1, -1, -1]]),
        (1, -1, [[3, -1, 1, -1], [6, -1, 4, -1], [9, -1, 7, -1]]),
    ],
)
def test_words_keep_their_vectors_across_vocabularies_and_partitions(old, axis, old_size, expected):
    table = tf.get_variable("table", np.shape(expected), partitioner=tf.fixed_size_partitioner(2))
    info = tf.train.VocabInfo(
        old / "new.txt", 3, 1, old / "old.txt", old_size, tf.constant_initializer(-1), axis
    )
    tf.train.warm_start(old, None, {"table": info})
    assert initial(tf.convert_to_tensor(table)).tolist() == expected
