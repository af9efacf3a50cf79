import numpy as np
import pytest

import graphlift.v1 as tf

Dataset, experimental = tf.data.Dataset, tf.data.experimental


def saved(dataset):
    iterator = dataset.make_initializable_iterator()
    return iterator, tf.train.Saver([experimental.make_saveable_from_iterator(iterator)])


def test_a_restored_iterator_goes_on_in_the_same_unseeded_order_in_another_graph(session, drain, tmp_path):
    numbers = Dataset.range(9).map(lambda x: 60 // (x - 4)).shuffle(4).cache().repeat(2).shuffle(3)
    iterator, saver = saved(numbers.prefetch(2))
    element = iterator.get_next()
    session.run(iterator.initializer)
    assert tf.errors.InvalidArgumentError in drain(element, 7)
    prefix = saver.save(session, tmp_path / "input")
    rest = drain(element)
    with tf.Graph().as_default(), tf.Session() as other:
        restorer = tf.train.import_meta_graph(f"{prefix}.meta")
        other.run(iterator.initializer.name)
        restorer.restore(other, prefix)
        assert [other.run(element.name) for _ in rest] == rest
    assert len(rest) == 10


def test_a_position_that_cannot_be_reached_again_is_refused(session, drain, tmp_path):
    noisy, noisy_saver = saved(Dataset.range(3).map(lambda _: tf.random_uniform([])))
    count = tf.placeholder(tf.int64, [])
    iterator, saver = saved(Dataset.range(count))
    session.run([noisy.initializer, iterator.initializer], {count: 5})
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"RandomUniform\), which has state"):
        noisy_saver.save(session, tmp_path / "noisy")
    drain(iterator.get_next())
    prefix = saver.save(session, tmp_path / "input")
    session.run(iterator.initializer, {count: 2})
    with pytest.raises(
        tf.errors.FailedPreconditionError, match="given 5 elements, but its dataset now has 2"
    ):
        saver.restore(session, prefix)


def test_an_estimator_resumes_its_input(tmp_path):
    def model(features, mode):
        last = tf.get_variable("last", [], tf.int64, tf.zeros_initializer())
        step = tf.group(last.assign(features), tf.train.get_global_step().assign_add(1))
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), train_op=step)

    estimator = tf.estimator.Estimator(model, str(tmp_path))
    for _ in range(2):
        estimator.train(lambda: Dataset.range(9), [experimental.CheckpointInputPipelineHook(estimator)], 3)
    assert estimator.get_variable_value("last") == 5


def test_each_device_gets_its_own_elements_whenever_it_asks(session, drain):
    iterator = tf.python.data.ops.multi_device_iterator_ops.MultiDeviceIterator(Dataset.range(5), ["a", "b"])
    session.run(iterator.initializer)
    first, second = iterator.get_next()
    np.testing.assert_equal([drain(second), drain(first)], [[1, 3], [0, 2, 4]])
