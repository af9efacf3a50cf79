"""Estimator's training, evaluation, prediction and export, and what they leave on disk."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import graphlift
import graphlift.v1 as tf
from tests.training.models import (
    X,
    Y,
    batches,
    linear,
    linear_parts,
    one_epoch,
    receiver,
    saved_steps,
    scalars,
    weights_after,
)

Estimator, EstimatorSpec, RunConfig = (
    tf.estimator.Estimator,
    tf.estimator.EstimatorSpec,
    tf.estimator.RunConfig,
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    config = RunConfig(save_checkpoints_steps=3, save_summary_steps=3, keep_checkpoint_max=3)
    return (
        Estimator(linear, tmp_path_factory.mktemp("model"), config)
        .train(batches, steps=4)
        .train(batches, max_steps=8)
    )


def test_training_resumes_with_its_slots_and_retires_old_checkpoints(trained):
    np.testing.assert_allclose(trained.get_variable_value("w"), weights_after(8), rtol=1e-5)
    assert trained.get_variable_names() == ["global_step", "w", "w/Momentum"]
    assert saved_steps(trained.model_dir) == [4, 7, 8]
    assert list(scalars(trained.model_dir, "loss")) == [1, 4, 5, 8]
    with open(f"{trained.model_dir}/checkpoint") as state:
        assert state.readline() == 'model_checkpoint_path: "model.ckpt-8"\n'
    trained.train(lambda: 1 / 0, max_steps=8)


def test_evaluation_is_recorded_under_its_name(trained):
    extended = tf.estimator.add_metrics(
        trained, lambda labels: {"rows": tf.metrics.mean_tensor(tf.reshape(labels, [2]))}
    )
    found = extended.evaluate(one_epoch, checkpoint_path=f"{trained.model_dir}/model.ckpt-4", name="old")
    loss = pytest.approx(np.mean((X @ weights_after(4) - Y) ** 2), rel=1e-4)
    assert found == {"loss": loss, "global_step": 4, "rows": pytest.approx([3.5, -1.5])}
    assert scalars(trained.eval_dir("old"), "loss") == {4: loss}


def test_predictions_come_by_row_or_by_batch_and_leave_the_default_graph_alone(trained, graph):
    expected = (X @ weights_after(8))[:, 0]
    rows = tf.contrib.estimator.forward_features(trained, "x").predict(one_epoch)
    first = next(rows)
    assert tf.get_default_graph() is graph and list(first["x"]) == [1, 2]
    np.testing.assert_allclose([row["y"] for row in [first, *rows]], expected, rtol=1e-5)
    whole = trained.predict(one_epoch, ["y"], yield_single_examples=False)
    np.testing.assert_allclose([batch["y"] for batch in whole], expected.reshape(2, 2), rtol=1e-5)
    with pytest.raises(ValueError, match="at least one output"):
        next(trained.predict(one_epoch, ["z"]))


def test_an_export_has_the_signatures_that_its_inputs_can_feed(trained, tmp_path):
    def model(features, mode):
        predictions = linear_parts(features, None, mode)["predictions"]
        outputs = {
            "serving_default": tf.estimator.export.PredictOutput(predictions),
            "regress": tf.estimator.export.RegressionOutput(predictions["y"]),
        }
        return EstimatorSpec(mode, predictions, export_outputs=outputs)

    (tmp_path / "9999999999").mkdir()
    path = Estimator(model, trained.model_dir).export_saved_model(tmp_path, receiver)
    assert path == os.fsencode(tmp_path / "10000000000")
    signatures = graphlift.load(path.decode()).signatures
    assert list(signatures) == ["serving_default"]
    np.testing.assert_allclose(
        signatures["serving_default"](x=X)["y"], (X @ weights_after(8))[:, 0], rtol=1e-5
    )


def test_a_warm_start_gives_way_to_the_models_own_checkpoint(trained, tmp_path):
    estimator = Estimator(linear, tmp_path, warm_start_from=trained.model_dir)
    estimator.train(lambda: one_epoch().take(0))
    np.testing.assert_array_equal(estimator.get_variable_value("w"), trained.get_variable_value("w"))
    assert not estimator.get_variable_value("w/Momentum").any()
    moved = estimator.train(batches, steps=1).get_variable_value("w")
    np.testing.assert_array_equal(estimator.train(lambda: one_epoch().take(0)).get_variable_value("w"), moved)


KILLED = """
import sys
import graphlift.v1 as tf
from tests.training.models import batches, linear
config = tf.estimator.RunConfig(save_checkpoints_steps=2, keep_checkpoint_max=1)
tf.estimator.Estimator(linear, sys.argv[1], config).train(batches)
"""


def test_killed_training_resumes_from_its_last_checkpoint(tmp_path, pytestconfig):
    # Most of this run's time goes into saving, so that is where the kill is likely to land.
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path], cwd=pytestconfig.rootpath) as child:
        try:
            while child.poll() is None and max(saved_steps(tmp_path), default=0) < 6:
                time.sleep(0.02)
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL
    estimator = Estimator(linear, tmp_path)
    reached = estimator.get_variable_value("global_step")
    assert reached >= 4 and estimator.train(batches, steps=3).get_variable_value("global_step") == reached + 3
    np.testing.assert_allclose(estimator.get_variable_value("w"), weights_after(reached + 3), rtol=1e-4)


@pytest.mark.parametrize(
    ("action", "phrase"),
    [
        (lambda d: Estimator(lambda x: 0, d), "must include features"),
        (lambda d: Estimator(lambda features, other: 0, d), "not expected args"),
        (lambda d: Estimator(linear, d, params={}), "does not include params"),
        (lambda d: Estimator(linear, d, RunConfig("other")), "different values"),
        (lambda d: Estimator(linear, d).train(batches, steps=1, max_steps=1), "both steps and max_steps"),
        (lambda d: Estimator(linear, d).train(lambda: (1, 2, 3)), "len 2 tuple"),
        (lambda d: Estimator(lambda features: 0, d).train(batches), "does not take labels"),
        (lambda d: Estimator(lambda features, labels: 0, d).train(batches), "return an EstimatorSpec"),
        (lambda d: Estimator(linear, d).evaluate(batches, steps=0), "steps > 0"),
        (lambda d: Estimator(linear, d).get_variable_names(), "Could not find trained model"),
        (lambda d: Estimator(linear, d).export_saved_model(d, receiver), "Couldn't find trained model"),
        (lambda d: EstimatorSpec("train", loss=tf.constant(1.0)), "Missing train_op"),
        (lambda d: EstimatorSpec("eval", loss=tf.ones([2])), "must be scalar"),
        (lambda d: RunConfig(save_checkpoints_steps=1, save_checkpoints_secs=1), "cannot be both set"),
        (lambda d: RunConfig().replace(master="x"), "Replacing master is not supported"),
        (lambda d: RunConfig(log_step_count_steps=0), "should be > 0"),
    ],
)
def test_mistakes_are_named(tmp_path, action, phrase):
    with pytest.raises(ValueError, match=phrase):
        action(tmp_path)


def test_one_checkpoint_period_turns_off_the_other():
    first = RunConfig()
    second = first.replace(save_checkpoints_steps=5)
    assert [(c.save_checkpoints_steps, c.save_checkpoints_secs) for c in (first, second)] == [
        (None, 600),
        (5, None),
    ]
    with pytest.raises(AttributeError):
        first.model_dir = "elsewhere"


def test_a_cluster_of_several_tasks_is_read_but_not_trained_on(tmp_path, monkeypatch):
    cluster = {"ps": ["c:1"], "worker": ["b:1"], "chief": ["a:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0}}))
    config = RunConfig()
    assert (config.is_chief, config.global_id_in_cluster, config.num_worker_replicas) == (False, 1, 2)
    assert config.cluster_spec.as_dict() == cluster
    with pytest.raises(NotImplementedError, match="TF_CONFIG"):
        Estimator(linear, tmp_path, config).train(batches, steps=1)


def test_contrib_learn_has_the_same_modes_under_older_names():
    modes = tf.contrib.learn.ModeKeys
    assert (modes.TRAIN, modes.EVAL, modes.INFER) == ("train", "eval", tf.estimator.ModeKeys.PREDICT)
    with pytest.raises(ValueError, match="Invalid mode predict"):
        modes.validate("predict")
