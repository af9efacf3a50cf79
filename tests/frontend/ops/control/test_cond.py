"""What passes in and out of the branches of a cond."""

import collections

import pytest

import graphlift.v1 as tf
from tests.checking import run


def test_a_default_placeholder_made_in_a_branch_can_be_fed():
    flag, x, rates = tf.placeholder(tf.bool), tf.constant(2.0), []
    y = tf.cond(flag, lambda: rates.append(tf.placeholder_with_default(1.0, [])) or x * rates[0], lambda: x)
    fetches = [y, *tf.gradients(y, x)]
    assert run(fetches, {flag: True, rates[0]: 4}) == [8, 4]


def test_a_tensor_of_a_branch_is_usable_afterwards_only_if_that_branch_ran():
    flag, inside = tf.placeholder(tf.bool), []
    tf.cond(flag, lambda: inside.append(tf.square(3.0)) or inside[0], lambda: 0.0)
    later = inside[0] + 1
    with tf.Session() as session:
        assert session.run(later, {flag: True}) == 10
        with pytest.raises(tf.errors.InvalidArgumentError, match="other branch was taken"):
            session.run(later, {flag: False})
        with pytest.raises(ValueError, match="not fetchable"):
            session.run(inside[0], {flag: True})


def test_a_gradient_stays_sparse_only_if_it_is_so_in_both_branches():
    table, flag = tf.Variable([[1.0], [2.0]]), tf.placeholder(tf.bool)
    slope = lambda other: tf.gradients(tf.cond(flag, lambda: tf.gather(table, [1]), other), table)[0]
    assert isinstance(slope(lambda: tf.zeros([1, 1])), tf.IndexedSlices)
    assert isinstance(slope(lambda: table[:1]), tf.Tensor)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda p: tf.cond(True, lambda: 1, lambda: 2), TypeError, "Python bool"),
        (lambda p: tf.cond(p, lambda: 1, lambda: 2.0), ValueError, "same type"),
        (lambda p: tf.cond(p, lambda: 1, lambda: (1, 2)), ValueError, "same number"),
        (lambda p: tf.cond(p, lambda: None, lambda: None), ValueError, "return value"),
        (lambda p: tf.case([]), ValueError, "must not be empty"),
        (lambda p: tf.switch_case(tf.ones([]), [lambda: 1]), TypeError, "must be an integer"),
    ],
)
def test_branches_that_do_not_fit_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build(tf.placeholder(tf.bool))


def test_a_named_tuple_of_one_is_unwrapped_unless_strict():
    branch = lambda: collections.namedtuple("One", "value")(tf.constant(1))
    assert isinstance(tf.cond(tf.constant(True), branch, branch), tf.Tensor)
    assert isinstance(tf.cond(tf.constant(True), branch, branch, strict=True).value, tf.Tensor)


def test_smart_case_builds_only_what_may_be_taken():
    flag, never = tf.placeholder(tf.bool, []), lambda: 1 / 0
    pairs = [(flag, lambda: tf.constant(1)), (False, never), (tf.constant(True), lambda: tf.constant(2))]
    chosen = tf.contrib.framework.smart_case(pairs, never)
    assert (run(chosen, {flag: True}), run(chosen, {flag: False})) == (1, 2)


def test_results_under_other_keys_are_refused():
    with pytest.raises(ValueError, match="same nested structure"):
        tf.cond(tf.constant(True), lambda: {"a": 1, "b": 2}, lambda: {"b": 1, "c": 2})
    with pytest.raises(ValueError, match="same nested structure"):
        tf.while_loop(lambda i, _: i < 1, lambda i, d: (i + 1, {"b": d["a"]}), (0, {"a": 1}))


def test_slices_whose_indices_differ_in_width_get_the_wider():
    def rows(index, dtype):
        return lambda: tf.IndexedSlices(tf.ones([1]), tf.constant([index], dtype))

    pred = tf.placeholder_with_default(False, [])
    assert run(tf.cond(pred, rows(1, tf.int32), rows(2**40, tf.int64)).indices).tolist() == [2**40]


def test_smart_constant_value_keeps_a_number_that_is_no_truth_value():
    found = map(tf.contrib.framework.smart_constant_value, (1, tf.constant(False), tf.constant(7)))
    assert list(found) == [True, False, 7]
