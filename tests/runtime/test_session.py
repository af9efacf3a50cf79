"""What `Session.run` takes and gives."""

import collections

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run

State = collections.namedtuple("State", "c h")


def test_fetches_keep_their_nesting():
    x = tf.constant(1, name="x")
    got = run({"a": State(x, [x.op, "x:0"]), "b": collections.OrderedDict(z=x), "c": ()})
    assert got == {"a": (1, [None, 1]), "b": {"z": 1}, "c": ()}
    assert [type(x) for x in (got["a"], got["b"], got["a"].c)] == [State, collections.OrderedDict, np.int32]


def test_any_tensor_is_fed_by_object_name_or_nest():
    state, count = State(tf.zeros(1), tf.zeros(1)), tf.placeholder(tf.int32) + 1
    total = state.c + state.h + tf.to_float(count)
    assert run(total, {state: State(np.ones(1), np.full(1, 2)), count.name: np.float64(10.7)}) == 13


def test_a_fed_shape_wins_over_the_one_known_while_building():
    sizes = tf.shape(tf.placeholder(tf.float32, [None]))
    assert run(tf.zeros(sizes), {sizes: [3]}).shape == (3,)


@pytest.mark.parametrize(
    ("request_for", "error", "message"),
    [
        (lambda x: (None, None), TypeError, "invalid type"),
        (lambda x: ("nothing:0", None), ValueError, "does not exist"),
        (lambda x: (x, {x: [1]}), ValueError, r"Cannot feed value of shape \(1,\)"),
        (lambda x: (x, {x: x}), TypeError, "cannot be a tf.Tensor"),
        (lambda x: (x, {x: 2**40}), TypeError, "too large for int32"),
        (lambda x: (x, {"nothing:0": 1}), TypeError, "Cannot interpret feed_dict key"),
    ],
)
def test_a_bad_fetch_or_feed_is_refused(request_for, error, message):
    with pytest.raises(error, match=message):
        run(*request_for(tf.placeholder(tf.int32, [])))


def test_an_empty_list_is_no_feed():
    assert run(tf.constant(1), []) == 1


def test_fetched_and_fed_arrays_are_not_shared_with_the_session():
    v, fixed, slot = tf.Variable(np.zeros(64)), tf.constant(np.zeros(64)), tf.placeholder(tf.float64)
    fed = np.zeros(64)
    with tf.Session() as session:
        for array in [*session.run([tf.assign(v, slot), fixed], {slot: fed}), fed]:
            array += 1
        kept = session.run(v)
        session.run(tf.assign_add(v, fixed + 2))
        assert (kept.max(), session.run(v).tolist()) == (0, [2] * 64)


def test_ops_are_added_after_a_run_and_the_global_step_is_the_updated_one():
    w, step = tf.Variable(1.0), tf.train.get_or_create_global_step()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        train = tf.train.GradientDescentOptimizer(0.1).minimize(w * w, step)
        assert [session.run([train, step])[1] for _ in range(2)] == [1, 2]
        assert session.describe_plan([train, step]).count("device") == 1


def test_each_session_has_its_own_variables():
    v = tf.Variable(1)
    first, second = tf.Session(), tf.Session()
    v.load(4, first)
    assert (v.eval(first), second.run(tf.is_variable_initialized(v))) == (4, False)


def test_a_callable_takes_its_feeds_in_order_until_the_session_closes():
    x, y = tf.placeholder(tf.string), tf.placeholder(tf.string)
    with tf.Session() as session:
        join = session.make_callable({"both": x + y}, [y, x])
        assert join("a", "b") == {"both": b"ba"}
    with pytest.raises(RuntimeError, match="closed Session"):
        join("a", "b")


def test_an_interactive_session_is_the_default_until_closed():
    x, session = tf.constant(1), tf.InteractiveSession()
    assert x.eval() == 1
    session.close()
    with pytest.raises(ValueError, match="No default session"):
        x.eval()


@pytest.mark.parametrize("offset", [0, 16])
def test_a_variable_does_not_follow_the_array_that_it_was_loaded_from(offset):
    memory = np.zeros(5000, np.uint8)
    value = memory[-memory.ctypes.data % 64 + offset :][:4096].view(np.float32)
    variable, session = tf.Variable(tf.ones([1024])), tf.Session()
    variable.load(value, session)
    value += 1
    assert not session.run(variable).any()
