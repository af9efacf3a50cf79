import numpy as np
import pytest

import graphlift.v1 as tf


def plain(value):
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else np.asarray(value).tolist()


@pytest.fixture
def session():
    with tf.Session() as opened:
        yield opened


@pytest.fixture
def drain(session):
    """The elements of a dataset or of `get_next()` as lists, with the class of each error in its place."""

    def run(source, limit=50):
        fetches = (
            source.make_one_shot_iterator().get_next() if isinstance(source, tf.data.Dataset) else source
        )
        found = []
        while len(found) < limit:
            try:
                found.append(plain(session.run(fetches)))
            except tf.errors.OutOfRangeError:
                break
            except tf.errors.OpError as error:
                found.append(type(error))
        return found

    return run
