import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.features import PadEntries, SumRepeats, bucketize
from graphlift.frontend.ops.sparse.arithmetic import sparse_dense_cwise_add
from graphlift.frontend.ops.sparse.crossing import sparse_feature_cross
from graphlift.frontend.ops.sparse.serialization import deserialize_sparse
from graphlift.lowering.options import Options
from tests.checking import assert_same, check_op, floats, run

INDICES = np.array([[0, 1], [0, 3], [2, 0], [2, 1]])
VALUES = np.float32([1, -2, 3, 4])
OTHER = floats(3, 4, low=1, high=2)


def sparse(values, indices=INDICES):
    return tf.SparseTensor(indices, values, [3, 4])


def dense(values):
    result = np.zeros((3, 4), values.dtype)
    result[tuple(INDICES.T)] = values
    return result


@pytest.mark.parametrize("adjoint_a, adjoint_b", [(False, False), (True, True)])
def test_matmul(adjoint_a, adjoint_b):
    check_op(
        lambda i, v, b: tf.sparse.matmul(sparse(v, i), b, adjoint_a, adjoint_b),
        lambda _, v, b: dense(v).T @ b.T if adjoint_a else dense(v) @ b,
        INDICES,
        VALUES,
        floats(2, 3) if adjoint_a else floats(4, 2),
        batch=[0, 1],
    )


def test_any_number_of_entries_is_rearranged_and_meets_a_dense_tensor():
    def results(indices, values, other):
        x = sparse(values, indices)
        ordered, flat = tf.sparse.reorder(x), tf.sparse.reshape(x, [-1])
        entrywise = (x * other).values, (x / other).values, sparse_dense_cwise_add(x, other).values
        return ordered.indices, ordered.values, flat.indices, tf.sparse.add(x, other), *entrywise

    indices, values = INDICES[::-1], VALUES[::-1]
    met = OTHER[tuple(indices.T)]
    want = (
        INDICES,
        VALUES,
        indices @ [[4], [1]],
        dense(VALUES) + OTHER,
        values * met,
        values / met,
        values + met,
    )
    check_op(results, want, indices, values, OTHER)


def test_to_dense():
    check_op(lambda v: tf.sparse.to_dense(sparse(v)), dense, VALUES)


@pytest.mark.parametrize(
    "function, reference",
    [
        (tf.sparse.transpose, np.transpose),
        (lambda x: tf.sparse.reshape(x, [2, -1]), lambda x: x.reshape(2, -1)),
        (lambda x: tf.sparse.slice(x, [0, 1], [9, 2]), lambda x: x[:, 1:3]),
        (lambda x: tf.sparse.split(sp_input=x, num_split=2, axis=0)[0], lambda x: x[:2]),
        (lambda x: tf.sparse.concat(1, [x, x]), lambda x: np.hstack([x, x])),
        (lambda x: tf.sparse.retain(x, VALUES > 0), lambda x: x.clip(0)),
        (lambda x: tf.sparse.fill_empty_rows(x, 9)[0], lambda x: x + 9 * (np.arange(12).reshape(3, 4) == 4)),
        (lambda x: tf.sparse.add(x, tf.sparse.eye(3, 4)), lambda x: x + np.eye(3, 4)),
        (lambda x: tf.sparse.add(x, OTHER), lambda x: x + OTHER),
        (lambda x: tf.sparse.minimum(x, tf.sparse.from_dense(OTHER)), lambda x: np.minimum(x, OTHER)),
        (lambda x: tf.sparse.reduce_sum(x, 1), lambda x: x.sum(1)),
        (lambda x: x * OTHER[0] / OTHER[:, :1], lambda x: x * OTHER[0] / OTHER[:, :1]),
    ],
)
def test_agrees_with_the_dense_op(function, reference):
    values = tf.placeholder(tf.float32)
    result = function(sparse(values))
    result = tf.sparse.to_dense(result) if isinstance(result, tf.SparseTensor) else result
    assert_same(run(result, {values: VALUES}), reference(dense(VALUES)))


@pytest.mark.parametrize(
    "second, phrase", [([3, 0], "out of bounds"), ([0, 0], "out of order"), ([0, 1], "repeated")]
)
def test_bad_indices_are_refused(second, phrase):
    x = tf.sparse_placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        run(tf.sparse.to_dense(x), {x: ([[0, 1], second], [1, 2], [3, 4])})


def test_crosses():
    def crosses(x):
        return tf.sparse.cross([x, x[:, :1]]).values, sparse_feature_cross([x, x], True, 1).values

    check_op(crosses, (np.array([b"1_X_1", b"2_X_1"]), np.zeros(4, int)), [[1, 2]], static=False)


def test_buckets_include_their_lower_bound():
    check_op(lambda x: bucketize(x, [1, 4]), [1, 0, 1, 2], VALUES)


def test_entries_are_padded_at_the_end_and_repeats_are_summed():
    def entries(ids, values):
        _, padded_ids, padded = PadEntries([ids, ids[:, None], values])
        return padded_ids[:4, 0], tf.reduce_sum(padded), SumRepeats(values, ids)

    check_op(entries, (INDICES[:, 0], 6.0, np.float32([-1, 0, 7, 0])), INDICES[:, 0], VALUES, static=False)


@pytest.mark.parametrize("form", [tf.string, tf.variant])
def test_serialized_tensors_are_read_back(form):
    def copies(values):
        whole = deserialize_sparse(tf.serialize_sparse(sparse(values), out_type=form), tf.float32)
        rows = tf.deserialize_many_sparse(tf.serialize_many_sparse(sparse(values), out_type=form), tf.float32)
        return tf.sparse.to_dense(whole), tf.sparse.to_dense(rows)

    check_op(copies, (dense(VALUES),) * 2, VALUES, gradient=False, static=False)


def test_masked_slices_are_dropped():
    kept = tf.sparse.mask(tf.IndexedSlices(tf.constant([1.0, 2, 3]), tf.constant([7, 4, 5])), [4])
    assert [x.tolist() for x in run([kept.values, kept.indices])] == [[1, 3], [7, 5]]


def test_a_stored_zero_times_infinity_is_nan():
    matrix = tf.SparseTensor([[0, 0], [1, 1]], [0.0, 2.0], [2, 2])
    with tf.Session(graphlift_options=Options(interpret=True)) as session:
        product = session.run(tf.sparse.sparse_dense_matmul(matrix, [[np.inf], [3.0]]))
    np.testing.assert_equal(product, [[np.nan], [6]])


def test_a_reshape_to_known_sizes_has_them_while_building():
    assert tf.sparse.reshape(tf.sparse_placeholder(tf.float32), [2, 3]).shape == [2, 3]


def test_a_factor_may_stand_on_either_side():
    x = tf.SparseTensor(INDICES, VALUES, [3, 4])
    assert_same(run(2.0 * x).values, 2 * VALUES)


def test_entries_divided_by_themselves_are_one():
    values = tf.placeholder(tf.float32, [4])
    got = run((tf.SparseTensor(INDICES, values, [3, 4]) / 41.0).values, {values: [41] * 4})
    assert got.tolist() == [1] * 4
