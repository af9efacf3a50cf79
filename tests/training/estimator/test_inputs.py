"""numpy_input_fn and pandas_input_fn."""

import numpy as np
import pytest

import graphlift.v1 as tf

inputs = tf.estimator.inputs
ROWS = np.arange(5)


def drain(input_fn):
    found = []
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        batch = input_fn()
        with tf.train.MonitoredSession() as session:
            while True:
                found.append(tf.nest.map_structure(np.ndarray.tolist, session.run(batch)))
    return found


def test_batches_run_on_across_epochs():
    found = drain(inputs.numpy_input_fn({"s": np.array(list("abcde"))}, ROWS, 3, 2, shuffle=False))
    assert [labels for _, labels in found] == [[0, 1, 2], [3, 4, 0], [1, 2, 3], [4]]
    assert found[1][0] == {"s": [b"d", b"e", b"a"]}


def test_only_endless_input_has_a_known_batch_size():
    shapes = [
        inputs.numpy_input_fn(np.eye(3), None, 2, epochs, False)().shape.as_list() for epochs in (1, None)
    ]
    assert shapes == [[None, 3], [2, 3]]


def test_shuffling_keeps_rows_together_and_differs_with_each_call():
    input_fn = inputs.numpy_input_fn(np.arange(20), {"y": np.arange(20)}, shuffle=True)
    [(first, labels)], [(second, _)] = drain(input_fn), drain(input_fn)
    assert first == labels["y"] != second and sorted(first) == sorted(second) == list(range(20))


@pytest.mark.parametrize(
    ("x", "y", "shuffle", "phrase"),
    [
        (ROWS, None, None, "shuffle must be provided"),
        ({}, None, False, "empty dict"),
        (ROWS, ROWS[:2], False, "mismatched"),
        ({"a": ROWS}, {"a": ROWS}, False, "duplicate keys"),
        (ROWS[:0], None, False, "no rows"),
    ],
)
def test_unfit_arrays_are_refused(x, y, shuffle, phrase):
    with pytest.raises(ValueError, match=phrase):
        inputs.numpy_input_fn(x, y, num_epochs=None, shuffle=shuffle)()


def test_a_frame_gives_its_columns_by_name():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"size": [1.5, 2.5], "colour": ["red", "blue"], "ok": [True, False]}, [7, 3])
    found = drain(inputs.pandas_input_fn(frame[["size", "colour"]], frame["ok"], shuffle=False))
    assert found == [({"size": [1.5, 2.5], "colour": [b"red", b"blue"]}, [True, False])]
    with pytest.raises(ValueError, match="Index for x and y are mismatched"):
        inputs.pandas_input_fn(frame, frame["ok"].sort_index(), shuffle=False)
    with pytest.raises(TypeError, match="'colour' holds missing values"):
        inputs.pandas_input_fn(frame.assign(colour=["red", None]), shuffle=False)
