"""MirroredStrategy under Estimator. The numbers are those of TensorFlow 1.15.5 on two CPU devices."""

import threading

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.training.models import scalars

X = np.random.RandomState(0).randn(40, 2).astype(np.float32)
Aggregation = tf.VariableAggregation


def batches(count=40):
    return lambda: tf.data.Dataset.from_tensor_slices((X, X.sum(1, keepdims=True))).take(count).batch(4)


def estimator(folder, loss_fn=tf.losses.mean_squared_error, extra=lambda x: []):
    def model(features, labels, mode):
        y = tf.matmul(features, tf.Variable(tf.ones([2, 1]), name="w")) * 2
        updates, loss = extra(features), loss_fn(labels, y)
        tf.summary.scalar("first", features[0, 0])
        with tf.control_dependencies(updates + tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, y, loss, train_op, {"mean": tf.metrics.mean(features)})

    strategy = tf.contrib.distribute.MirroredStrategy(num_gpus=2)
    config = tf.estimator.RunConfig(folder, train_distribute=strategy, eval_distribute=strategy)
    return tf.estimator.Estimator(model, config=config)


def values(trained, *names):
    return np.concatenate([np.ravel(trained.get_variable_value(name)) for name in names]).tolist()


def close(*numbers):
    return pytest.approx(list(numbers), rel=1e-4, abs=1e-4)


def test_replicas_average_their_gradients_and_aggregate_their_updates(tmp_path, use_devices):
    def extra(x):
        tf.layers.batch_normalization(x, training=True, momentum=0.5, center=False, scale=False, name="a")
        kinds = Aggregation.SUM, Aggregation.MEAN, Aggregation.ONLY_FIRST_REPLICA
        made = [tf.Variable(0.0, False, name=kind.name, aggregation=kind) for kind in kinds]
        shared = tf.get_variable("all", initializer=0.0, trainable=False, aggregation=Aggregation.MEAN)
        total = tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, x[0, 0])
        return [shared.assign(total), *(variable.assign_add(x[0, 0]) for variable in made)]

    use_devices(2)
    trained = estimator(tmp_path, extra=extra).train(batches(), steps=2)
    assert values(trained, "w", "global_step") == close(0.52338, 0.49, 2)
    assert values(trained, "a/moving_mean", "a/moving_variance") == close(0.47031, 0.06091, 1.10548, 0.82423)
    assert values(trained, "SUM", "MEAN", "ONLY_FIRST_REPLICA", "all") == close(
        5.42467, 2.71233, 3.25813, 3.76383
    )
    assert [scalars(tmp_path, tag)[1] for tag in ("first", "loss")] == close(1.7641, 2.5642)
    found = trained.evaluate(batches(), 2)
    assert [found["mean"], found["loss"]] == close(0.4318, 0.0043)


def test_a_summed_loss_is_not_scaled(tmp_path):
    summed = lambda labels, y: tf.losses.mean_squared_error(labels, y, reduction=tf.losses.Reduction.SUM)
    trained = estimator(tmp_path, summed).train(batches(), steps=2)
    assert [*values(trained, "w"), scalars(tmp_path, "loss")[1]] == close(37.26337, 2.59324, 20.5132)


@pytest.mark.parametrize(("count", "want"), [(14, [0.5344, 0.47304, 2]), (11, [0.46971, 0.50463, 1])])
def test_a_last_batch_may_be_short_but_every_replica_needs_one(tmp_path, count, want):
    assert values(estimator(tmp_path).train(batches(count)), "w", "global_step") == close(*want)


def test_the_collected_losses_of_another_replica_pass_no_gradient(tmp_path):
    def total(labels, y):
        y = tf.layers.dense(y, 1, kernel_initializer=tf.ones_initializer(), kernel_regularizer=tf.nn.l2_loss)
        tf.losses.mean_squared_error(labels, y)
        return tf.losses.get_total_loss()

    trained = estimator(tmp_path, total).train(batches(), steps=2)
    assert values(trained, "w", "dense/kernel") == close(0.41199, 0.49606, 0.3436)


def test_sparse_gradients_are_joined(tmp_path):
    def loss(labels, y):
        table = tf.get_variable("table", initializer=tf.zeros([3]))
        return tf.gather(table, tf.distribute.get_replica_context().replica_id_in_sync_group)

    assert values(estimator(tmp_path, loss).train(batches(), steps=1), "table") == close(-0.05, -0.05, 0)


def only_first(x):
    return [] if tf.get_variable_scope().reuse else [tf.metrics.mean(x)[1]]


@pytest.mark.parametrize(
    ("extra", "error", "phrase"),
    [
        (lambda x: [tf.Variable(0).assign(1)], ValueError, "must specify an aggregation method"),
        (lambda x: [tf.scatter_add(tf.Variable([0]), 0, 1)], NotImplementedError, "ScatterAdd"),
        (lambda x: [tf.contrib.metrics.streaming_concat(x)[1]], NotImplementedError, "keeps only the total"),
        (only_first, RuntimeError, "same updates in the same order"),
    ],
)
def test_updates_that_cannot_be_merged_are_refused_and_leave_no_thread(tmp_path, extra, error, phrase):
    before = set(threading.enumerate())
    with pytest.raises(error, match=phrase):
        estimator(tmp_path, extra=extra).train(batches(), steps=1)
    assert before >= set(threading.enumerate())
