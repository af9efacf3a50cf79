"""Names, scopes, collections and devices. The expected values are TensorFlow 1.15.5's."""

import threading

import pytest

import graphlift.v1 as tf
from tests.checking import run


def test_names_get_suffixes_and_ignore_case():
    assert [tf.no_op(name).name for name in ("a_1", "a", "a", "A")] == ["a_1", "a", "a_2", "A_3"]
    with pytest.raises(ValueError, match="not a valid"):
        tf.no_op("a b")


def test_a_name_scope_is_reentered_by_its_full_name_and_spares_shared_variables():
    with tf.name_scope("a") as first:
        pass
    with tf.name_scope("a") as second:
        with tf.name_scope(first):
            again = tf.constant(1)
        with tf.name_scope(None):
            top = tf.constant(1)
        made = [again, top, tf.Variable(1, name="v"), tf.get_variable("w", [])]
    assert (first, second) == ("a/", "a_1/")
    assert [x.name for x in made] == ["a/Const:0", "Const:0", "a_1/v:0", "w:0"]


def test_results_of_control_flow_have_the_names_that_programs_look_up():
    one = tf.constant([1])
    assert tf.cond(one[0] > 0, lambda: one, lambda: one).name == "cond/Merge:0"
    assert tf.while_loop(lambda i, j: i < 1, lambda i, j: (i + 1, j), [0, 0])[1].name == "while/Exit_1:0"
    assert tf.map_fn(tf.square, one).name == "map/TensorArrayStack/TensorArrayGatherV3:0"


def test_lookup_by_name_tells_tensors_from_ops(graph):
    x = tf.constant(1, name="x")
    assert (graph.get_tensor_by_name("x:0"), graph.get_operation_by_name("x")) == (x, x.op)
    with pytest.raises(ValueError, match="must be of the form"):
        graph.get_tensor_by_name("x")
    with pytest.raises(KeyError, match="only has 1 outputs"):
        graph.get_tensor_by_name("x:1")


def test_a_collection_is_copied_and_filtered_by_a_pattern():
    long, short = tf.Variable(1, name="ab"), tf.Variable(1, name="a", trainable=False)
    tf.get_collection("variables").clear()
    assert (tf.global_variables("a"), tf.global_variables("a:")) == ([long, short], [short])
    tf.get_collection_ref("trainable_variables").remove(long)
    assert tf.trainable_variables() == []


def test_control_dependencies_nest_and_clear_and_spare_initializers():
    first, second = tf.no_op(), tf.no_op()
    with tf.control_dependencies([first, first]), tf.control_dependencies([second]):
        inner, variable = tf.no_op(), tf.Variable(1)
        with tf.control_dependencies(None):
            cleared = tf.no_op()
    assert [op.control_inputs for op in (inner, cleared, variable.initializer)] == [[first, second], [], []]


def test_device_scopes_merge_and_are_only_hints():
    with tf.device("/job:a"), tf.device("/gpu:1"):
        x = tf.constant(1)
    with tf.colocate_with(x):
        y = tf.constant(2)
    assert x.device == y.device == "/job:a/device:GPU:1"
    assert run(y) == 2


def test_a_device_function_reads_the_node_def():
    with tf.device(lambda op: "/cpu:0" if op.node_def.op == "VariableV2" else "/gpu:0"):
        variable = tf.Variable(1.0)
        assert (variable.device, (variable + 1).device) == ("/cpu:0", "/gpu:0")


def test_an_op_joins_the_graph_of_its_inputs(graph):
    x = tf.constant(1)
    with tf.Graph().as_default():
        assert (x + 1).graph is graph
        with pytest.raises(ValueError, match="same graph"):
            x + tf.constant(1)


def test_each_thread_has_its_own_scopes(graph):
    names = []
    with tf.name_scope("outer"):
        thread = threading.Thread(target=lambda: names.append(graph.unique_name("x")))
        thread.start()
        thread.join()
    assert names == ["x"]


def test_a_finalized_graph_takes_no_ops(graph):
    graph.finalize()
    with pytest.raises(RuntimeError, match="finalized"):
        tf.no_op()


def test_a_tensor_equals_only_itself_and_is_no_bool():
    x, y = tf.constant(1), tf.constant(1)
    assert (x == y, x == x, len({x, y, x})) == (False, True, 2)
    with pytest.raises(TypeError, match="as a Python `bool`"):
        bool(x)


def test_an_op_is_made_by_the_name_of_its_type(graph):
    x = tf.constant([[1.0, 2.0]])
    op = graph.create_op("MatMul", [x, x], name="dot", attrs={"transpose_b": tf.AttrValue(b=True)})
    with tf.Session() as session:
        assert (op.name, session.run(op.outputs[0])) == ("dot", 5)
    with pytest.raises(ValueError, match="gives"):
        graph.create_op("Neg", [x], [tf.int32])
