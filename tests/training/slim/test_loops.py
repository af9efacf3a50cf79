"""Slim's loops train, resume, evaluate and restore."""

import numpy as np
import pytest

import graphlift.v1 as tf

slim = tf.contrib.slim


def climbing():
    """A train op that adds 1 to the variable "w", and whose loss is minus its value before."""
    w = slim.model_variable("w", [], initializer=tf.zeros_initializer())
    return slim.learning.create_train_op(-w, tf.train.GradientDescentOptimizer(1.0))


def test_training_resumes_and_evaluation_reads_its_last_checkpoint(tmp_path):
    logdir = str(tmp_path)
    for steps in (3, 5):
        with tf.Graph().as_default():
            assert slim.learning.train(climbing(), logdir, number_of_steps=steps) == 1 - steps
        assert tf.train.latest_checkpoint(logdir).endswith(f"model.ckpt-{steps}")
    value, update = slim.metrics.count(tf.constant(1.0), slim.model_variable("w", []))
    tf.summary.scalar("total", value)
    options = {"num_evals": 4, "eval_op": update, "final_op": value, "max_number_of_evaluations": 1}
    assert slim.evaluation.evaluation_loop("", logdir, str(tmp_path / "eval"), **options) == 20
    (events,) = (tmp_path / "eval").iterdir()
    written = [
        (e.step, v.simple_value) for e in tf.train.summary_iterator(str(events)) for v in e.summary.value
    ]
    assert written == [(5, 20)]


def test_contribs_loop_ends_with_its_hooks():
    hooks = [tf.train.StopAtStepHook(3)]
    assert tf.contrib.training.train(climbing(), None, "", True, None, hooks, None, None, None) == -2


def test_a_checkpoint_fills_parts_and_refuses_other_shapes(tmp_path):
    whole = tf.Variable([1.0, 2.0, 3.0], name="whole")
    parts = tf.get_variable("parts", [3], partitioner=tf.fixed_size_partitioner(2))
    with tf.Session() as session:
        session.run(whole.initializer)
        path = tf.train.Saver([whole]).save(session, str(tmp_path / "model"))
        session.run(*slim.assign_from_checkpoint(path, {"whole": parts, "gone": whole}, True))
        np.testing.assert_array_equal(np.concatenate(session.run(list(parts))), [1, 2, 3])
    with pytest.raises(ValueError, match=r"missing variable \[gone\]"):
        slim.assign_from_checkpoint(path, {"gone": whole})
    with pytest.raises(ValueError, match=r"whole has the shape \(3,\)"):
        slim.assign_from_checkpoint(path, {"whole": tf.Variable([0.0])})
