"""Writing GraphDefs, and importing them."""

import numpy as np
import pytest
from google.protobuf import text_format

import graphlift.v1 as tf
from graphlift.formats.events import summary_iterator


def parsed(text):
    return text_format.Parse(text, tf.GraphDef())


def test_a_node_has_its_types_counts_and_control_inputs(graph):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    version = graph.version
    with tf.control_dependencies([x]), tf.device("/cpu:0"):
        tf.add_n([x, x], "sum")
    expected = """node { name: "sum" op: "AddN" input: ["x", "x", "^x"] device: "/device:CPU:0"
        attr { key: "N" value { i: 2 } } attr { key: "T" value { type: DT_FLOAT } }
        attr { key: "_output_shapes" value { list { shape { dim { size: -1 } dim { size: 2 } } } } } }"""
    assert graph.as_graph_def(version, add_shapes=True).node == parsed(expected).node


def test_resource_updates_have_the_attributes_of_tensorflow():
    attr = tf.Variable(1.0, use_resource=True).initializer.node_def.attr
    assert [name for name in attr if not name.startswith("_")] == ["dtype"]


def test_an_error_gives_the_node_that_failed():
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(tf.placeholder(tf.int32, name="x"))
    assert caught.value.node_def.op == "Placeholder"


def test_an_event_file_holds_the_graph(tmp_path, graph):
    tf.cond(tf.placeholder(tf.bool), lambda: tf.constant(1) + 1, lambda: 2)
    tf.summary.FileWriter(tmp_path, graph).close()
    [written] = [event.graph_def for event in summary_iterator(next(tmp_path.iterdir())) if event.graph_def]
    assert tf.GraphDef.FromString(written) == graph.as_graph_def(add_shapes=True)


def test_inputs_are_mapped_and_nodes_may_come_in_any_order(graph):
    x = tf.placeholder(tf.float32, [None, 3], "x")
    tf.reshape(x * 2, tf.shape(x), "y")
    graph_def = graph.as_graph_def()
    graph_def.node.reverse()
    with tf.Graph().as_default():
        for scope in ("import", "import_1"):
            y, op = tf.import_graph_def(graph_def, {"x:0": tf.ones([2, 3])}, ["y:0", "y"])
            assert (y.name, y.op, y.shape.as_list()) == (f"{scope}/y:0", op, [2, 3])
        np.testing.assert_array_equal(tf.Session().run(y), np.full((2, 3), 2))
        assert tf.import_graph_def(graph_def, None, ["y:0"], "")[0].shape.as_list() == [None, 3]
        assert tf.import_graph_def(graph_def, None, ["y:0"], "")[0].name == "y_1:0"
        assert tf.constant(0, name="y").name == "y_2:0"


def test_all_unsupported_ops_are_listed_before_any_is_built(graph):
    nodes = 'node {name: "a" op: "NoOp"} node {name: "b" op: "Abort"} node {name: "c" op: "Frobnicate"}'
    with pytest.raises(NotImplementedError, match=r"Abort.*Frobnicate"):
        tf.import_graph_def(parsed(nodes))
    assert graph.version == 0


X = 'node {name: "x" op: "Placeholder" attr {key: "dtype" value {type: DT_FLOAT}}}'


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ('node {name: "a" op: "NoOp" attr {key: "odd" value {i: 1}}}', "attr 'odd' not in Op NoOp"),
        ('node {name: "a" op: "Placeholder"}', "missing attr 'dtype'"),
        ('node {name: "a" op: "Placeholder" attr {key: "dtype" value {i: 1}}}', "'dtype' is not valid"),
        ('node {name: "a" op: "NoOp" input: "^a"}', "cycle"),
        ('node {name: "a" op: "NoOp" input: "^b"}', "Unknown input node 'b'"),
        ('node {name: "a b" op: "NoOp"}', "not a valid node name"),
        (X + X, "not unique"),
        (X + 'node {name: "a" op: "Neg" input: "x:1"}', "invalid output 1"),
        (X + 'node {name: "a" op: "Add" input: "x"}', "expected 2 inputs"),
        (X + 'node {name: "a" op: "Neg" input: "x" attr {key: "T" value {type: DT_INT32}}}', "incompatible"),
        ('node {name: "a" op: "If" attr {key: "_graphlift_format" value {i: 99}}}', "Upgrade graphlift"),
    ],
)
def test_a_malformed_graph_is_refused(nodes, problem):
    with pytest.raises(ValueError, match=problem):
        tf.import_graph_def(parsed(nodes))


@pytest.mark.parametrize("arguments", [{"input_map": {"y:0": 1.0}}, {"return_elements": ["x:1"]}])
def test_names_that_the_graph_lacks_are_refused(arguments):
    with pytest.raises(ValueError, match="not found"):
        tf.import_graph_def(parsed(X), **arguments)


def test_a_constant_is_edited_through_its_tensor_proto(graph):
    tf.constant([1.0, 2.0], name="c")
    written = graph.as_graph_def()
    stored = written.node[0].attr["value"].tensor
    values = tf.make_ndarray(stored)
    values *= 2
    stored.CopyFrom(tf.make_tensor_proto(values.tolist(), shape=[3]))
    [edited] = tf.import_graph_def(written, return_elements=["c:0"])
    assert tf.Session().run(edited).tolist() == [2, 4, 4]


@pytest.mark.parametrize("value", [True, 1.5, "word"])
def test_a_constant_of_one_repeated_value_is_stored_once(graph, value):
    tf.constant(value, shape=[1000, 1000], name="repeated")
    stored = graph.as_graph_def()
    assert stored.ByteSize() < 200
    imported = tf.import_graph_def(stored, return_elements=["repeated:0"])[0]
    assert imported.shape == [1000, 1000]
    assert tf.get_static_value(imported)[999, 999] == tf.get_static_value(tf.constant(value))
