"""The graph editor, and the changing of an op's edges."""

import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, run

editor = tf.contrib.graph_editor


def names(ops):
    return sorted(op.name for op in ops)


def chain():
    x = tf.constant(2.0, name="x")
    with tf.name_scope("inner"):
        a = tf.square(x, "a")
        b = tf.negative(a, "b")
    return x, a, b, tf.add(b, x, "c")


def test_walks_and_selections():
    x, a, b, c = chain()
    assert names(editor.get_backward_walk_ops(c.op, stop_at_ts=[a])) == ["c", "inner/b", "x"]
    assert names(editor.get_forward_walk_ops(x.op, False, [x.op, a.op, c.op])) == ["c", "inner/a"]
    assert names(editor.get_walks_intersection_ops([a.op], [b.op])) == ["inner/a", "inner/b"]
    assert editor.select_ts("^inner", graph=x.graph) == [a, b]
    view = editor.sgv_scope("inner", x.graph)
    assert (view.ops, view.inputs, view.outputs) == ([a.op, b.op], [x], [b])


def test_graph_replace_unrolls_a_step_of_descent_through_a_loop():
    w = tf.Variable(2.0)
    loss = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * w), [0, 1.0])[1]
    tf.losses.add_loss(loss)
    later = editor.graph_replace(loss, {w.value(): w - 0.125 * tf.gradients(loss, w)[0]})
    assert tf.losses.get_losses() == [loss, later]
    assert_same(run((loss, later, tf.gradients(later, w)[0])), (8, 0.5**3, 3 * 0.5**2 * (1 - 0.75 * 2)))


def test_a_copy_is_renamed_and_forgets_the_values_of_its_original():
    size = tf.constant(3)
    with tf.name_scope("old"):
        doubled = tf.add(size, size, "sum")
    fed = tf.placeholder(tf.int32, [])
    copy, same = editor.graph_replace([doubled, size], {size: fed}, "new", "old")
    assert (copy.name, same, tf.get_static_value(copy)) == ("new/sum:0", size, None)
    with pytest.raises(ValueError, match="not connected"):
        editor.graph_replace(doubled, {fed: size})


def test_rerouting_to_a_later_op_changes_values_gradients_and_the_saved_graph():
    x, a, _, c = chain()
    later = tf.exp(x - 2)
    assert editor.reroute_ts([later], [x], can_modify=[a.op]) == 1
    assert a.op not in x.consumers() and later.consumers() == [a.op]
    assert_same(run((c, tf.gradients(c, x)[0])), (1, -1))
    saved = x.graph.as_graph_def()
    with tf.Graph().as_default():
        assert run(tf.import_graph_def(saved, return_elements=["c:0"])) == [1]


def test_an_added_control_input_runs_first():
    count = tf.Variable(0)
    read = count + 0
    editor.add_control_inputs(read.op, [step := tf.assign_add(count, 1).op])
    assert run(read) == 1
    editor.remove_control_inputs(read.op, step)
    assert run(read) == 0


def test_a_refused_edit_changes_nothing():
    x, a, b, c = chain()
    branch = tf.cond(x > 0, lambda: b * 2, lambda: b)
    with pytest.raises(ValueError, match="cycle"):
        a.op._update_input(0, c)
    with pytest.raises(ValueError, match="incompatible"):
        a.op._update_input(0, tf.constant(1))
    with pytest.raises(NotImplementedError, match="a cond or a loop"):
        editor.reroute_ts([a], [b])
    assert run([c, branch]) == [-2, -8]
