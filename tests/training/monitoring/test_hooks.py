"""The standard hooks, and Supervisor."""

import json
import re

import pytest

import graphlift.v1 as tf
from tests.training.models import saved_steps, scalars


def counting(use_resource=False):
    with tf.variable_scope("", use_resource=use_resource):
        return tf.train.create_global_step().assign_add(1)


def run_with(fetch, *hooks):
    seen = []
    with tf.train.MonitoredSession(hooks=hooks) as session:
        while not session.should_stop():
            seen.append(session.run(fetch))
    return seen


@pytest.mark.parametrize("use_resource", [False, True])
def test_checkpoints_come_first_periodically_and_last(tmp_path, use_resource):
    increment, calls = counting(use_resource), []

    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, step):
            calls.append((step, saved_steps(tmp_path)[-1]))

    saving = tf.train.CheckpointSaverHook(str(tmp_path), save_steps=3, listeners=[Listener()])
    rate = tf.train.StepCounterHook(2, output_dir=str(tmp_path))
    assert run_with(increment, saving, rate, tf.train.StopAtStepHook(7))[-1] == 7
    assert calls == [(0, 0), (3, 3), (6, 6), (7, 7)]
    assert list(scalars(tmp_path, "global_step/sec")) == [3, 5, 7]
    assert 'name: "global_step"' in (tmp_path / "graph.pbtxt").read_text()


def test_a_listener_can_stop_the_training(tmp_path):
    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, step):
            return step == 2

    assert run_with(counting(), tf.train.CheckpointSaverHook(tmp_path, None, 2, listeners=[Listener()])) == [
        1,
        2,
    ]


def test_tensors_are_logged_periodically_and_at_the_end(caplog):
    increment = counting()
    tf.constant([1e-6, 0.1], name="small")
    logging = tf.train.LoggingTensorHook({"step": "global_step", "a": "small"}, 2, at_end=True)
    with caplog.at_level("INFO", "tensorflow"):
        run_with(increment, logging, tf.train.StopAtStepHook(4))
    lines = [re.sub(r"\d+\.\d+ sec", "T", line) for line in caplog.messages if line.startswith("a =")]
    assert lines == [f"a = [0.000001 0.1     ], step = {end}" for end in ("1", "3 (T)", "4 (T)")]


def test_a_nan_loss_raises_or_stops():
    loss = tf.sqrt(2.5 - tf.cast(counting(), tf.float32))
    assert len(run_with(loss, tf.train.NanTensorHook(loss, fail_on_nan_loss=False))) == 3
    with pytest.raises(tf.train.NanLossDuringTrainingError):
        run_with(loss, tf.train.NanTensorHook(loss))


def test_hooks_feed_and_fetch_at_the_end():
    x, total = tf.placeholder(tf.int64, []), tf.train.create_global_step()
    final, feeding = tf.train.FinalOpsHook(total + x, {x: 100}), tf.train.FeedFnHook(lambda: {x: 4})
    assert run_with(total.assign_add(x), feeding, final, tf.train.StopAtStepHook(last_step=7)) == [4, 8]
    assert final.final_ops_values == 108


def test_a_profile_is_a_chrome_trace(tmp_path):
    run_with(counting(), tf.train.ProfilerHook(2, output_dir=str(tmp_path)), tf.train.StopAtStepHook(3))
    assert [path.name for path in tmp_path.iterdir()] == ["timeline-2.json"]
    assert json.loads((tmp_path / "timeline-2.json").read_text())["traceEvents"]


def test_a_hook_that_goes_by_the_step_needs_one():
    with pytest.raises(RuntimeError, match="Global step should be created to use StopAtStepHook"):
        tf.train.MonitoredSession(hooks=[tf.train.StopAtStepHook(1)])


def test_a_supervisor_resumes_and_takes_the_end_of_input_quietly(tmp_path):
    def train():
        with tf.Graph().as_default():
            item = tf.data.Dataset.range(2).make_one_shot_iterator().get_next()
            increment = tf.train.create_global_step().assign_add(item + 1)
            summary = tf.summary.scalar("count", tf.train.get_global_step())
            supervisor = tf.train.Supervisor(logdir=str(tmp_path), summary_op=None, save_model_secs=0)
        with supervisor.managed_session() as session:
            while not supervisor.should_stop():
                step = session.run(increment)
                supervisor.summary_computed(session, session.run(summary))
                supervisor.saver.save(session, supervisor.save_path, step)

    train(), train()
    assert scalars(tmp_path, "count") == {1: 1, 3: 3, 4: 4, 6: 6}


def test_a_supervisor_saves_and_summarizes_in_threads_and_raises_errors(tmp_path):
    tf.summary.scalar("one", tf.train.create_global_step() + 1)
    supervisor = tf.train.Supervisor(logdir=str(tmp_path))
    with pytest.raises(KeyError), supervisor.managed_session():
        while not ((saved_steps(tmp_path) and scalars(tmp_path, "one")) or supervisor.wait_for_stop(0.01)):
            pass
        raise KeyError
    assert saved_steps(tmp_path) == [0] and scalars(tmp_path, "one") == {0: 1}
