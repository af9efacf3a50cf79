import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, check_case, floats, run

X, PLACES = floats(3, 4), np.array([[3, 0], [1, 1], [2, 0]], np.int32)
ROWS = np.array([[2], [0]], np.int32)


@pytest.mark.parametrize(
    "case",
    [
        (tf.gather, X[ROWS], [X, ROWS]),
        (lambda x, i: tf.gather(x, i, axis=-1), X[:, PLACES], [X, PLACES]),
        (tf.batch_gather, np.take_along_axis(X, PLACES, 1), [X, PLACES], {"static": "ranked"}),
        (tf.gather_nd, X[[2, 0]], [X, ROWS]),
        (
            lambda x, i: tf.gather_nd(x, i, batch_dims=1),
            X[[0, 1, 2], [3, 1, 2]],
            [X, PLACES[:, :1]],
            {"static": "ranked"},
        ),
        (lambda i, x: tf.scatter_nd(i, x, [3]), [0.0, 0, 3], [np.int32([[2], [2]]), np.float32([1, 2])]),
        (tf.tensor_scatter_update, [5.0, 2, 4], [np.float32([1, 2, 3]), ROWS, np.float32([4, 5])]),
        (tf.tensor_scatter_add, [6.0, 2, 7], [np.float32([1, 2, 3]), ROWS, np.float32([4, 5])]),
        (tf.tensor_scatter_sub, [-4.0, 2, -1], [np.float32([1, 2, 3]), ROWS, np.float32([4, 5])]),
        (lambda i: tf.one_hot(i, 2, 5, axis=0), [[0, 0, 5], [5, 0, 0]], [np.int32([1, -1, 0])]),
        (lambda x: tf.dynamic_partition(x, [1, 0, 1], 2), (X[[1]], X[[0, 2]]), [X], {"static": False}),
        (lambda x, y: tf.dynamic_stitch([[2, 0], 1], [x, y]), X[[1, 2, 0]], [X[:2], X[2]]),
        (lambda i: tf.unravel_index(i, [2, 3]), [[1, 0], [2, 1]], [np.int32([5, 1])]),
    ],
)
def test_indexing(case):
    check_case(*case)


@pytest.mark.parametrize(
    "case",
    [
        (tf.gather, [X, [0, 3]], "indices[1] = 3 is not in [0, 3)"),
        (tf.gather, [X, -1], "--gather-zeros"),
        (tf.gather_nd, [X, [[0, 4]]], "indices[0] = [0, 4] does not index into param shape [3,4]"),
        (lambda i: tf.scatter_nd(i, [1], [2]), [[[-1]]], "indices[0] = [-1] does not index into shape [2]"),
        (lambda i: tf.dynamic_partition([1], i, 2), [[2]], "partitions[0] = 2 is not in [0, 2)"),
    ],
)
def test_an_index_out_of_range_is_refused(case):
    assert_refused(*case)


def test_gather_zeros_gives_zeros_out_of_range():
    i = tf.placeholder(tf.int32, [3])
    both = [tf.gather([5, 6], i), tf.gather_nd([5, 6], i[:, None])]
    assert np.array(run(both, {i: [-1, 1, 2]}, gather_zeros=True)).tolist() == [[0, 6, 0]] * 2


def test_the_gradient_of_gathered_rows_is_sparse():
    x = tf.constant(X)
    (found,) = run(tf.gradients(tf.gather(x, ROWS), x))
    assert (found.indices.tolist(), found.values.shape, found.dense_shape.tolist()) == (
        [2, 0],
        (2, 4),
        [3, 4],
    )


@pytest.mark.parametrize(
    ("optimizer", "dense"), [("GradientDescent", False), ("Adagrad", False), ("Adam", False), ("Adam", True)]
)
def test_gather_zeros_drops_the_updates_of_rows_out_of_range(optimizer, dense):
    tables = tf.Variable(X), tf.Variable(X)
    fed = tf.placeholder(tf.int32, [None])
    rows = [tf.gather(table * 1 if dense else table, ids) for table, ids in zip(tables, ([1, 1], fed))]
    step = getattr(tf.train, f"{optimizer}Optimizer")(0.1).minimize(sum(map(tf.reduce_sum, rows)))
    with tf.control_dependencies([step]):
        after = [table.read_value() for table in tables]
    want, got = run(after, {fed: [-1, 1, 3, 1, 99]}, gather_zeros=True)
    assert (want != X).any(1).tolist() == [False, True, False]
    np.testing.assert_allclose(got, want, rtol=1e-6)


def test_strings_are_scattered():
    changed = tf.tensor_scatter_update(["a", "b"], [[1]], ["c"]), tf.scatter_nd([[1], [1]], ["x", "y"], [2])
    assert [x.tolist() for x in run(changed)] == [[b"a", b"c"], [b"", b"xy"]]


def test_one_hot_does_not_cut_a_numpy_value_to_its_dtype():
    with pytest.raises(TypeError, match="must both have the dtype int32"):
        tf.one_hot([0], 2, np.float32(0.5), dtype=tf.int32)


def test_updates_that_do_not_fit_a_variable_are_refused_as_for_a_tensor():
    with pytest.raises(ValueError, match=r"The inner 1 dimensions of input.shape=\[2,3\]"):
        tf.scatter_nd_update(tf.Variable(tf.zeros([2, 3])), [[0]], [[1.0, 2.0]])


def test_batch_dims_may_be_a_constant_tensor():
    picked = tf.gather_nd([[1, 2], [3, 4]], [[1], [0]], batch_dims=tf.constant(1))
    assert tf.Session().run(picked).tolist() == [2, 3]
