"""Queue runners in a `with` block."""

import pytest

import graphlift.v1 as tf


def test_queues_are_filled_during_the_block_which_does_not_nest():
    queues, name = tf.contrib.slim.queues, tf.train.string_input_producer(["a"]).dequeue()
    with tf.Session() as session, queues.QueueRunners(session) as coordinator:
        assert session.run(name) == b"a"
        with pytest.raises(queues.NestedQueueRunnerError), queues.QueueRunners(session):
            pass
        assert not coordinator.should_stop()
    assert coordinator.joined
