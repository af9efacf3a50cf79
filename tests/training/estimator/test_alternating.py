"""train_and_evaluate, its exporters, and the hooks that evaluate or stop the training."""

import os

import pytest

import graphlift.v1 as tf
from tests.training.models import batches, linear, one_epoch, receiver, scalars

experimental = tf.estimator.experimental


class Pretending:
    """An Estimator as exporters see it. Its exports are empty folders."""

    def __init__(self, folder):
        self.model_dir = str(folder)

    def export_saved_model(self, base, receiver_fn, checkpoint_path, **options):
        os.makedirs(f"{base}/{checkpoint_path}")
        return checkpoint_path


def record_losses(folder, losses):
    with tf.summary.FileWriter(f"{folder}/eval") as writer:
        for step, loss in losses.items():
            writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": loss}]), step)
    return writer.path


@pytest.mark.parametrize(("throttle", "evaluated"), [(0, [2, 4, 5]), (600, [2, 5])])
def test_checkpoints_are_evaluated_and_the_last_is_exported(tmp_path, throttle, evaluated):
    estimator = tf.estimator.Estimator(linear, tmp_path, tf.estimator.RunConfig(save_checkpoints_steps=2))
    final = tf.estimator.FinalExporter("final", receiver)
    specs = (
        tf.estimator.TrainSpec(batches, 5),
        tf.estimator.EvalSpec(one_epoch, exporters=final, throttle_secs=throttle),
    )
    metrics, [path] = tf.estimator.train_and_evaluate(estimator, *specs)
    losses = scalars(estimator.eval_dir(), "loss")
    assert list(losses) == evaluated and metrics == {"global_step": 5, "loss": losses[5]}
    assert list(map(os.fsencode, (tmp_path / "export/final").iterdir())) == [path]
    assert tf.estimator.train_and_evaluate(estimator, *specs) == (None, None)


def test_the_best_exporter_remembers_earlier_runs_and_keeps_the_latest(tmp_path):
    path = record_losses(tmp_path, {1: 5, 2: 3, 3: 0})
    os.truncate(path, os.path.getsize(path) - 3)
    exporter, base = tf.estimator.BestExporter(exports_to_keep=2), tmp_path / "best"
    losses = {8: 4, 9: 2, 10: 1, 11: 1, 12: 0.5}
    made = [
        exporter.export(Pretending(tmp_path), base, step, {"loss": x}, False) for step, x in losses.items()
    ]
    assert made == [None, 9, 10, None, 12] and sorted(os.listdir(base)) == ["10", "12"]


@pytest.mark.parametrize(
    ("make", "limit", "min_steps", "stops"),
    [
        (experimental.stop_if_lower_hook, 2.5, 0, True),
        (experimental.stop_if_lower_hook, 2, 0, False),
        (experimental.stop_if_higher_hook, 4.5, 0, True),
        (experimental.stop_if_higher_hook, 4.5, 20, False),
        (experimental.stop_if_no_decrease_hook, 20, 0, True),
        (experimental.stop_if_no_decrease_hook, 21, 0, False),
        (experimental.stop_if_no_increase_hook, 30, 0, True),
        (experimental.stop_if_no_increase_hook, 10, 20, False),
    ],
)
def test_early_stopping_goes_by_the_recorded_metrics(tmp_path, make, limit, min_steps, stops):
    record_losses(tmp_path, {10: 5, 20: 2, 30: 3, 40: 4})
    step = tf.train.create_global_step()
    hook = make(tf.estimator.Estimator(linear, tmp_path), "loss", limit, min_steps=min_steps)
    with tf.train.MonitoredSession(hooks=[hook]) as session:
        session.run(step)
        assert session.should_stop() == stops


def test_evaluation_in_memory_agrees_with_that_of_a_checkpoint(tmp_path):
    estimator = tf.estimator.Estimator(linear, tmp_path)
    estimator.train(batches, [experimental.InMemoryEvaluatorHook(estimator, one_epoch, every_n_iter=2)], 3)
    losses = scalars(estimator.eval_dir(), "loss")
    assert list(losses) == [0, 2, 3] and losses[3] == estimator.evaluate(one_epoch)["loss"] < losses[2]
