"""ErrorRendezvous."""

import pytest

import graphlift.v1 as tf


def test_the_cause_is_raised_ahead_of_the_cancellations_that_it_led_to():
    rendezvous = tf.contrib.tpu.python.tpu.error_handling.ErrorRendezvous(2)
    rendezvous.raise_errors()
    for source, error in [
        ("infeed", tf.errors.CancelledError(None, None, "")),
        ("training", KeyError("cause")),
    ]:
        with rendezvous.catch_errors(source):
            raise error
        rendezvous.record_done(source)
    with pytest.raises(KeyError, match="cause"):
        rendezvous.raise_errors()
