"""`tf.gradients`, and the ways to replace a gradient. The expected values are TensorFlow 1.15.5's."""

import pytest

import graphlift.v1 as tf
from graphlift.frontend.gradients.custom import prevent_gradient
from tests.checking import run


def test_several_results_are_weighted_and_summed():
    x = tf.constant(2.0)
    assert run(tf.gradients([x * x, x], x, [None, 3.0])) == [7]


def test_an_unconnected_source_gets_none_or_zeros():
    x, other = tf.constant(2.0), tf.constant([1.0])
    for y in (tf.stop_gradient(x), tf.to_float(tf.to_int32(x)), tf.floor(x), other):
        assert tf.gradients(y, x) == [None]
    assert run(tf.gradients(x, other, unconnected_gradients="zero"))[0].tolist() == [0]


def test_stop_gradients_gives_partial_derivatives():
    x = tf.constant(2.0)
    a = x * 2
    assert run([tf.gradients(a * x, [x, a], stop_gradients=s) for s in (None, [a])]) == [[8, 2], [4, 2]]


def test_a_third_derivative():
    x = tf.placeholder(tf.float64, [])
    y = x**4 + tf.exp(2 * x - 2)
    for _ in range(3):
        (y,) = tf.gradients(y, x)
    assert run(y, {x: 1}) == pytest.approx(24 + 8)


def test_a_zero_gradient_stays_zero_through_a_pole():
    x = tf.placeholder(tf.float32, [])
    assert run([tf.gradients(f(x) * 0, x)[0] for f in (tf.sqrt, tf.rsqrt, tf.reciprocal)], {x: 0}) == [0] * 3


def test_a_gradient_does_not_run_an_update_that_only_the_loss_waits_for():
    count, w = tf.Variable(0), tf.Variable(1.0)
    square = w * w
    with tf.control_dependencies([tf.assign_add(count, 1)]):
        loss = tf.identity(square)
    step = tf.train.GradientDescentOptimizer(0.25).minimize(loss)
    assert run([step, count, w]) == [None, 0, 0.5]


@pytest.mark.parametrize("resource", [False, True])
def test_gathered_rows_stay_sparse_through_clipping_into_the_update(resource):
    table = tf.Variable([[1.0], [1.0], [1.0]], use_resource=resource)
    gradients = tf.gradients(tf.gather(table, [2]) * 3 + tf.gather(table, [0]) * 4, table)
    (clipped,), norm = tf.clip_by_global_norm(gradients, 1.0)
    assert isinstance(clipped, tf.IndexedSlices)
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(1).apply_gradients([(clipped, table)])]):
        rows = tf.unstack(table[:, 0])
    assert run([norm, *rows]) == pytest.approx([5, 0.2, 1, 0.4])


def test_a_custom_gradient_is_itself_differentiated():
    x = tf.constant(2.0)
    first = tf.gradients(tf.custom_gradient(lambda x: (x * x, lambda g: g * x**3))(x), x)
    assert run(first + tf.gradients(first, x)) == [8, 12]


def test_a_custom_gradient_covers_the_resource_variables_that_it_reads():
    x, v = tf.constant(2.0), tf.Variable(3.0, use_resource=True)
    y = tf.custom_gradient(lambda x: (x * v, lambda g, variables: (g, [g * 5])))(x)
    assert run(tf.gradients(y, [x, v])) == [1, 5]
    with pytest.raises(TypeError, match="must take 'variables'"):
        tf.custom_gradient(lambda x: (x * v, lambda g: g))(x)


def test_an_override_names_a_registered_gradient_or_another_op(graph):
    tf.RegisterGradient("ScaledByOutput")(lambda op, gradient: gradient * op.outputs[0])
    x = tf.constant(1.5)
    with graph.gradient_override_map({"Round": "Identity", "Neg": "ScaledByOutput", "Abs": "Missing"}):
        rounded, negated, unknown = tf.round(x), -x, tf.abs(x)
    assert run([tf.gradients(y, x)[0] for y in (rounded, negated, -x)]) == [1, -1.5, -1]
    with pytest.raises(LookupError, match="Missing"):
        tf.gradients(unknown, x)
    with pytest.raises(KeyError, match="ScaledByOutput"):
        tf.RegisterGradient("ScaledByOutput")(lambda op, gradient: gradient)


def test_a_reshape_takes_a_gradient_with_a_spare_axis():
    x = tf.placeholder(tf.float32)
    y = tf.reshape(3 * x, tf.shape(x))
    [gradient] = tf.gradients(y, x, tf.stack([x]))
    with tf.Session() as session:
        assert session.run(gradient, {x: [1, 2]}).tolist() == [3, 6]


def test_an_integer_has_a_gradient_only_by_itself():
    n = tf.constant([4, 7])
    assert run(tf.gradients([n, n], n, [None, [2, 5]]))[0].tolist() == [3, 6]
    assert tf.gradients(n * 2, n) == [None]


def test_the_checker_sees_an_empty_gradient_of_the_wrong_shape():
    x = tf.placeholder(tf.float32)
    y = tf.custom_gradient(lambda x: (x, tf.transpose))(x)
    with tf.Session(), pytest.raises(ValueError, match="Empty gradient has wrong shape"):
        tf.test.compute_gradient(x, (2, 0), y, (2, 0))


def test_a_prevented_gradient_is_an_error_that_gives_the_reason():
    x = tf.constant(1.5)
    y = prevent_gradient(x, "a table look-up")
    assert run(y) == 1.5
    with pytest.raises(LookupError, match="a table look-up"):
        tf.gradients(y * x, x)
