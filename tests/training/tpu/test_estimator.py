"""TPUEstimator on one shard."""

import os
import socket

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.training.models import X, Y, batches, linear_parts, receiver, scalars, weights_after

tpu = tf.contrib.tpu


def sized(params):
    return batches(params["batch_size"])


@pytest.mark.parametrize("use_tpu", [False, True])
def test_each_mode_gets_its_batch_size_metrics_and_host_call(tmp_path, use_tpu):
    seen = []

    def summarize(step, loss):
        with tf.contrib.summary.create_file_writer(tmp_path / "host").as_default():  # noqa: SIM117
            with tf.contrib.summary.record_summaries_every_n_global_steps(2, step[0]):
                tf.contrib.summary.scalar("loss", loss[0], step=step[0])
        return tf.contrib.summary.all_summary_ops()

    def model(features, labels, mode, params):
        seen.append((params.get("batch_size"), params["use_tpu"], "context" in params))
        parts = linear_parts(features, labels, mode)
        if mode == "train":
            parts["host_call"] = summarize, [tf.train.get_global_step()[None], parts["loss"][None]]
        if mode == "eval":
            parts["eval_metrics"] = lambda y: {"mean": tf.metrics.mean(y)}, {"y": labels}
        return tpu.TPUEstimatorSpec(**parts)

    config = tpu.RunConfig(tpu.TPUConfig(100), model_dir=tmp_path, log_step_count_steps=2)
    estimator = tpu.TPUEstimator(model, None, config, None, use_tpu, 2, 4, 3).train(sized, max_steps=4)
    np.testing.assert_allclose(estimator.get_variable_value("w"), weights_after(4), rtol=1e-5)
    losses = {step: np.mean((X @ weights_after(step) - Y)[:2] ** 2) for step in (0, 2)}
    assert scalars(tmp_path / "host", "loss") == pytest.approx(losses, rel=1e-5)
    assert list(scalars(tmp_path, "examples/sec")) == [3]
    assert estimator.evaluate(sized, steps=1)["mean"] == 1
    assert next(estimator.predict(sized, yield_single_examples=False))["y"].shape == (3,)
    path = estimator.export_saved_model(tmp_path / "export", receiver)
    assert seen == [*((size, use_tpu, use_tpu) for size in (2, 4, 3)), (None, False, False)]
    for tags in ["serve"], ["serve", "tpu"]:
        with tf.Session(graph=tf.Graph()) as session:
            assert "serving_default" in tf.saved_model.load(session, tags, os.fsdecode(path)).signature_def


def test_the_scaffold_function_and_hparams_reach_the_model(tmp_path):
    def model(features, labels, mode, params):
        parts = linear_parts(features, labels, mode)
        start = tf.trainable_variables()[0].assign(tf.fill([2, 1], params.gain * params.batch_size))
        scaffold = tf.train.Scaffold(init_fn=lambda _, session: session.run(start))
        return tpu.TPUEstimatorSpec(**parts, scaffold_fn=lambda: scaffold)

    params = tf.contrib.training.HParams(gain=1.5)
    estimator = tpu.TPUEstimator(model, tmp_path, tpu.RunConfig(), params, False, predict_batch_size=2)
    assert next(estimator.predict(lambda params: batches(params.batch_size))) == {"y": 9}


def test_an_optimizer_across_one_shard_is_the_optimizer():
    weight = tf.Variable(3.0)
    optimizer = tpu.CrossShardOptimizer(tf.train.MomentumOptimizer(0.25, 0.5))
    train = optimizer.minimize(weight * weight, tf.train.create_global_step())
    with tf.train.MonitoredSession() as session:
        session.run(train)
        assert session.run([weight, optimizer.get_slot(weight, "momentum"), "global_step:0"]) == [1.5, 6, 1]


def test_a_resolver_opens_no_connection(monkeypatch):
    for name in "socket", "getaddrinfo":
        monkeypatch.setattr(socket, name, lambda *_: pytest.fail("The network was used."))
    resolver = tf.contrib.cluster_resolver.TPUClusterResolver("a-name", zone="a-zone", project="a-project")
    assert tpu.RunConfig(cluster=resolver).master == "" and not resolver.cluster_spec()


@pytest.mark.parametrize(
    ("options", "action", "phrase"),
    [
        ({"train_batch_size": None}, None, "`train_batch_size` cannot be `None`"),
        ({"params": {"batch_size": 1}}, None, "reserved keys"),
        ({}, lambda e: e.train(sized), "one of `steps` or `max_steps` must be set"),
        ({}, lambda e: e.evaluate(sized), "`steps` must be set on TPU"),
        ({}, lambda e: e.evaluate(sized, 1), "eval_batch_size in TPUEstimator constructor"),
        ({}, lambda e: e.train(batches, steps=1), "does not include params argument"),
    ],
)
def test_what_a_tpu_would_refuse_is_refused(tmp_path, options, action, phrase):
    with pytest.raises(ValueError, match=phrase):
        options = {"train_batch_size": 2} | options
        action(tpu.TPUEstimator(lambda features, params: 0, tmp_path, tpu.RunConfig(), **options))
