"""Graphs that TensorFlow 1.15 wrote, with its results. from_tensorflow/write.py has the models."""

import gzip
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from google.protobuf import text_format

import graphlift.v1 as tf
from graphlift.lowering.pure import pure_function

FOLDER = Path(__file__).parent / "from_tensorflow"


def meta_graph(name):
    return tf.MetaGraphDef.FromString(gzip.decompress((FOLDER / f"{name}.meta.gz").read_bytes()))


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text()).values()


def start(meta):
    tf.train.import_meta_graph(meta)
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    return session


def check_training(meta, name):
    (feeds, results), session = recorded(name), start(meta)
    for _ in range(2):
        session.run("train", feeds)
    variables = {v.name: v for v in tf.global_variables()}
    for key, value in session.run({key: variables.get(key, key) for key in results}, feeds).items():
        np.testing.assert_allclose(value, results[key], rtol=1e-4, atol=1e-6, err_msg=key)


@pytest.mark.parametrize(
    "name", ["recurrent", "nested", "convolutional", "pipeline", "features", "primitives"]
)
def test_training_goes_on_as_in_tensorflow(name):
    check_training(meta_graph(name), name)


def test_a_graph_with_no_stated_shapes_is_imported_saved_and_imported_again():
    meta = meta_graph("recurrent")
    for node in meta.graph_def.node:
        node.attr.pop("_output_shapes", None)
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta, import_scope="first")
        again = tf.train.export_meta_graph(export_scope="first")
    check_training(again, "recurrent")


def test_a_cond_keeps_its_effects_its_checks_and_its_feeds():
    session = start(meta_graph("primitives"))
    assert session.run("choice/Merge:0", {"x:0": 2, "flag:0": True, "phase:0": False}) == 1
    assert session.run("calls:0") == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="x must be positive"):
        session.run("choice/Merge:0", {"x:0": -1, "flag:0": False})
    session.run("updates", {"x:0": 2, "flag:0": True})
    with pytest.raises(tf.errors.InvalidArgumentError, match="runs only if 'phase' is True"):
        session.run("updates", {"x:0": 2, "flag:0": False})
    assert session.run("calls:0") == 10


def test_a_frozen_rnn_is_one_function_of_any_batch_and_length(graph):
    feeds, results = recorded("served")
    with tf.Session(graph=tf.Graph()) as session:
        meta = tf.saved_model.load(session, ["serve"], FOLDER / "served")
        frozen = tf.graph_util.convert_variables_to_constants(session, meta.graph_def, ["y"])
    x, y = tf.import_graph_def(frozen, return_elements=["x:0", "y:0"])
    function, shape = pure_function([y], [x]), jax.export.symbolic_shape("batch, time, 2")
    with jax.enable_x64():
        traced = jax.jit(lambda value: function([value]).results[0])
        exported = jax.export.export(traced)(jax.ShapeDtypeStruct(shape, np.float32))
        np.testing.assert_allclose(exported.call(np.float32(feeds["x:0"])), results["y:0"], atol=1e-6)


def test_an_imported_loop_can_be_differentiated():
    feeds, _ = recorded("served")
    with tf.Session() as session:
        tf.saved_model.load(session, ["serve"], FOLDER / "served")
        x, y = map(session.graph.get_tensor_by_name, ["x:0", "y:0"])
        slope, value = session.run(tf.gradients(y, x)[0], feeds), np.float32(feeds["x:0"])
        rise = session.run(y, {x: value + 0.01}) - session.run(y, {x: value - 0.01})
    np.testing.assert_allclose(slope.sum(), rise.sum() / 0.02, rtol=1e-2)


def graph_def(*nodes):
    """Each node is `name op inputs...`, and then its attributes in the text form."""
    result = tf.GraphDef()
    for words, _, attrs in (node.partition(";") for node in nodes):
        name, op, *inputs = words.split()
        text_format.Merge(attrs, result.node.add(name=name, op=op, input=inputs))
    return result


def number(name, value):
    return f"attr {{key: '{name}' value {{i: {value}}}}}"


def test_early_versions_of_ops_keep_their_names_and_meanings():
    old = graph_def(
        f"joined Concat axis x x; {number('N', 2)}",
        f"top TopK joined; {number('k', 3)}",
        "half Div top top:1",
    )
    given = {"x:0": tf.constant([-7, -9]), "axis:0": tf.constant(0)}
    [half] = tf.import_graph_def(old, given, ["half:0"], name="")
    session = tf.Session()
    assert session.run("top:1").tolist() == [0, 2, 1]
    assert session.run(half, {"top:1": [1, 2, 2]}).tolist() == [-7, -3, -4]


def test_a_sparse_update_of_a_repeated_row_is_refused():
    table, sums = tf.Variable([1.0]), tf.Variable([1.0])
    given = {"v": table._ref(), "s": sums._ref(), "lr": 1.0, "g": [1.0, 1.0], "i": [0, 0]}
    [step] = tf.import_graph_def(graph_def("step SparseApplyAdagrad v s lr g i"), given, ["step"])
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError, match="a row twice"):
        session.run(tf.global_variables_initializer())
        session.run(step)


@pytest.mark.parametrize(
    ("nodes", "error", "problem"),
    [
        (["m Merge x y"], NotImplementedError, "neither a cond nor a turn"),
        (["e Exit x y"], ValueError, "is in no loop"),
        (["e Enter x", "sum Add e y", "y NoOp"], ValueError, "different frames"),
        (["e Enter x y"], ValueError, "0 LoopCond"),
        (["s StackV2 x y", "p StackPopV2 s"], NotImplementedError, "not for the gradient"),
        ([f"t TopK x ^y; {number('k', 1)} {number('other', 1)}"], ValueError, "attr 'other'"),
    ],
)
def test_primitives_that_form_no_cond_or_loop_are_refused(nodes, error, problem):
    with pytest.raises(error, match=problem):
        tf.import_graph_def(graph_def(*nodes), {"x": [1.0], "y": [2.0]})


def test_an_imported_prevent_gradient_still_prevents_it():
    x = tf.constant(1.0)
    [y] = tf.import_graph_def(graph_def("y PreventGradient x"), {"x": x}, ["y:0"])
    with pytest.raises(LookupError, match="PreventGradient"):
        tf.gradients(y, x)
