"""`tf.function`, `Defun` and `CriticalSection`."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.functions import calls
from graphlift.frontend.functions.typed import Defun
from tests.checking import run


def in_turn(*fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [session.run(fetch) for fetch in fetches]


def test_effects_happen_in_written_order_and_python_runs_once():
    v, traced = tf.Variable(1.0, use_resource=True), []

    @tf.function
    def step(x):
        traced.append(x)
        before = v.read_value()
        v.assign(before * x)
        v.assign_add(1.0)
        return before, v.read_value()

    assert in_turn(step(tf.constant(2.0)), step(tf.constant(5.0))) == [(1, 3), (3, 16)]
    assert len(traced) == 1


def test_effects_in_a_cond_and_a_loop_happen_though_nothing_uses_them():
    v = tf.Variable(0, use_resource=True)

    @tf.function
    def step(pred, count):
        tf.cond(pred, lambda: (v.assign_add(100), 1)[1], lambda: 0)
        tf.while_loop(lambda i: i < count, lambda i: (v.assign_add(i), i + 1)[1], [0])

    steps = step(tf.constant(True), tf.constant(3)), step(tf.constant(False), tf.constant(5))
    assert in_turn(steps[0], v, steps[1], v) == [None, 103, None, 113]


def test_a_later_call_is_free_of_the_first_ones_dependencies_and_constants():
    v = tf.Variable(0, use_resource=True)
    read = tf.function(lambda n: tf.fill([n], v))
    with tf.control_dependencies([v.assign_add(1)]):
        first = read(tf.constant(1))
    second = read(tf.constant(2))
    assert [x.tolist() for x in in_turn(second, first, second)] == [[0, 0], [1], [1, 1]]


def test_copied_loops_are_differentiated():
    cube = tf.function(lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * x), [0, 1.0])[1])
    both = tf.function(lambda x: cube(x) + cube(2 * x))
    x = tf.constant(2.0)
    first = tf.gradients(both(x), x)
    assert run([first, tf.gradients(both(x + 1), x)], interpret=True) == [[108], [243]]


def test_each_call_draws_its_own_numbers():
    tf.set_random_seed(1)
    draw = tf.function(lambda: tf.random_normal([]))
    assert len(set(run([draw(), draw(), draw()]))) == 3


def test_python_values_and_shapes_choose_the_trace():
    traced = []
    scale = tf.function(lambda x, by: traced.append(by) or x * by)
    results = [scale(np.ones(n, "f"), by) for n, by in [(1, 2.0), (1, 3.0), (2, 2.0), (1, 2.0)]]
    assert traced == [2, 3, 2]
    assert [x.tolist() for x in run(results)] == [[2], [3], [2, 2], [2]]


def test_a_method_makes_its_variables_once_for_each_object():
    class Total:
        variable = None

        @tf.function(input_signature=[tf.TensorSpec([None])])
        def add(self, x):
            self.variable = tf.Variable(0.0) if self.variable is None else self.variable
            return self.variable.assign_add(tf.reduce_sum(x))

    a, b = Total(), Total()
    assert in_turn(a.add([1.0]), a.add([2.0, 3.0]), b.add([7.0])) == [1, 6, 7]
    with pytest.raises(ValueError, match="incompatible with input_signature"):
        a.add([[1.0]])


def test_what_needs_autograph_or_a_new_variable_is_refused():
    with pytest.raises(TypeError, match="no AutoGraph"):
        tf.function(lambda x: x if x > 0 else -x)(tf.constant(1))
    make = tf.function(lambda n: tf.Variable(n) + 1)
    make(1)
    with pytest.raises(ValueError, match="non-first call"):
        make(2)


def test_defun_takes_its_gradient_from_another():
    tenfold = Defun(tf.float32, tf.float32)(lambda x, dy: dy * 10)
    square = Defun(tf.float32, grad_func=tenfold)(lambda x: x * x)
    x = tf.constant(3.0)
    y = square(square(x))
    assert y.shape.rank is None
    assert run([y, tf.gradients(y, x)]) == [81, [100]]


def test_critical_sections_lose_no_update():
    v, section = tf.Variable(0.0, use_resource=True), tf.CriticalSection()

    def count():
        before = v.read_value()
        with tf.control_dependencies([v.assign(before + 1)]):
            return tf.identity(before)

    seen, total = in_turn([section.execute(count) for _ in range(3)], v)
    assert (sorted(seen), total) == ([0, 1, 2], 3)
    with pytest.raises(ValueError, match="exclusive resource access"):
        tf.CriticalSection().execute(count)
    with pytest.raises(ValueError, match="in which it would be running"):
        section.execute(lambda: section.execute(count))


def test_loops_and_branches_over_defuns():
    step = Defun(tf.int32, tf.int32)(lambda i, total: total + i)
    [total] = calls.For(1, 8, 3, [0], step)
    assert run(calls.If(total, [total], lambda x: x + 1, lambda x: -x)) == [13]


def test_a_variable_is_named_by_the_scopes_inside_its_function_alone():
    made = []

    @tf.function
    def build():
        made.append(tf.Variable(1.0, name="gain"))
        with tf.name_scope("block"):
            made.extend([tf.Variable(2.0, name="shift"), tf.get_variable("shared", [])])
        made.append(tf.keras.layers.Dense(1, name="top"))
        return made[-1](tf.ones([1, 1]))

    with tf.variable_scope("tower"):
        build()
    names = [variable.name for variable in (*made[:3], made[3].kernel)]
    assert names == ["gain:0", "block/shift:0", "tower/shared:0", "top/kernel:0"]
