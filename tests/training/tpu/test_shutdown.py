"""GracefulShutdownHook saves before a SIGTERM takes its course."""

import signal

import pytest

import graphlift.v1 as tf

support = tf.contrib.tpu.python.tpu.session_support


@pytest.fixture
def delivered(tmp_path):
    """For each SIGTERM that got past the hook, the latest checkpoint at that time."""
    found = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: found.append(tf.train.latest_checkpoint(tmp_path)))
    yield found
    signal.signal(signal.SIGTERM, earlier)


@pytest.fixture
def hook(tmp_path):
    tf.train.create_global_step()
    return support.GracefulShutdownHook(
        f"{tmp_path}/model", on_shutdown_hooks=[support.ShutdownLameWorkers()]
    )


def test_the_signal_waits_for_the_step_and_the_checkpoint(hook, delivered, tmp_path):
    step = tf.train.get_global_step().assign_add(1)
    with tf.train.MonitoredSession(hooks=[hook]) as session:
        session.run(step)
        signal.raise_signal(signal.SIGTERM)
        assert delivered == []
        session.run(step)
        assert delivered == [f"{tmp_path}/model-2"]


def test_a_signal_after_the_last_step_is_not_lost(hook, delivered, tmp_path):
    with tf.train.MonitoredSession(hooks=[hook]):
        signal.raise_signal(signal.SIGTERM)
    assert delivered == [f"{tmp_path}/model-0"]


def test_a_session_that_failed_holds_no_signal_back(hook, delivered):
    with pytest.raises(KeyError), tf.train.MonitoredSession(hooks=[hook]):
        raise KeyError
    signal.raise_signal(signal.SIGTERM)
    assert delivered == [None]
