import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.training.saved_model.freezing import freeze_graph


def run(graph_def, fetch, feeds):
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(graph_def, name="")
        return session.run(fetch, feeds)


def model(use_resource=False):
    x = tf.placeholder(tf.float32, [], "x")
    w, calls = (tf.Variable(v, name=n, use_resource=use_resource) for v, n in ((2.0, "w"), (0.0, "calls")))
    doubled = lambda: tf.while_loop(lambda v: v < 9, lambda v: v * w, [x])
    y, _ = tf.cond(x > 0, lambda: (doubled(), calls.assign_add(1.0)), lambda: (x, 0.0))
    tf.identity(tf.check_numerics(y, "y") * w, "y")
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


@pytest.mark.parametrize("use_resource", [False, True])
def test_freezing_reaches_into_regions_and_drops_unused_updates(use_resource):
    session = model(use_resource)
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    assert not [node.op for node in frozen.node if "Var" in node.op or node.name == "calls"]
    smaller = tf.graph_util.remove_training_nodes(frozen, ["y"])
    assert "CheckNumerics" not in {node.op for node in smaller.node}
    assert run(smaller, "y:0", {"x:0": 3}) == 24


def test_listed_variables_stay_variables():
    session = model()
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"], None, ["w"])
    assert [node.name for node in frozen.node if node.op == "VariableV2"] == ["w"]
    with pytest.raises(AssertionError, match="y:0 is not in graph"):
        tf.graph_util.extract_sub_graph(frozen, ["y:0"])


def test_freeze_graph_takes_a_graph_a_meta_graph_or_a_saved_model(tmp_path):
    session, out = model(), tmp_path / "frozen.pb"
    prefix = tf.train.Saver().save(session, tmp_path / "model")
    path = tf.train.write_graph(session.graph, tmp_path, "graph.pbtxt")
    x, y = map(session.graph.get_tensor_by_name, ["x:0", "y:0"])
    tf.saved_model.simple_save(session, tmp_path / "served", {"x": x}, {"y": y})
    for source in (
        {},
        {"input_meta_graph": f"{prefix}.meta"},
        {"input_saved_model_dir": tmp_path / "served"},
    ):
        freeze_graph(None if source else path, "", False, prefix, "y", "", "", out, True, "", **source)
        [w] = [node for node in tf.GraphDef.FromString(out.read_bytes()).node if node.name == "w"]
        assert run(tf.GraphDef(node=[w]), "w:0", {}) == 2


def test_sorted_segments_are_written_in_tensorflows_ops(graph):
    ids = tf.placeholder(tf.int32, [None], "ids")
    tf.segment_sum(tf.ones_like(ids), ids, name="counts")
    written = graph.as_graph_def()
    assert {node.op for node in written.node if "Segment" in node.op} == {"SegmentSum"}
    assert run(written, ["counts:0", "counts/SegmentCount:0"], {"ids:0": [0, 0, 2]})[1] == 3
    np.testing.assert_array_equal(run(written, "counts:0", {"ids:0": [0, 0, 2]}), [2, 0, 1])


def test_a_predictor_runs_a_saved_model_or_an_estimator(tmp_path):
    def model_fn(features, mode):
        y, step = features["x"] * tf.get_variable("w", initializer=3.0), tf.train.get_global_step()
        return tf.estimator.EstimatorSpec(mode, {"y": y}, tf.reduce_sum(y), step.assign_add(1))

    receive = tf.estimator.export.build_raw_serving_input_receiver_fn(
        {"x": tf.placeholder(tf.float32, [None])}
    )
    estimator = tf.estimator.Estimator(model_fn, tmp_path / "run").train(lambda: {"x": tf.ones(1)}, steps=1)
    first = tf.contrib.predictor.from_estimator(estimator, receive)
    first.graph._unsafe_unfinalize()
    tf.saved_model.simple_save(first.session, tmp_path / "served", first.feed_tensors, first.fetch_tensors)
    for predictor in (first, tf.contrib.predictor.from_saved_model(tmp_path / "served")):
        assert predictor({"x": [1, 2]})["y"].tolist() == [3, 6]
    with pytest.raises(ValueError, match="unexpected keys"):
        first({"z": 1})
