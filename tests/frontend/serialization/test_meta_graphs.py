"""A `.meta` file round-trips, and training goes on from it."""

from pathlib import Path

import numpy as np
import pytest

import graphlift.v1 as tf

FEED = {"x:0": np.float32([[1, 2], [3, -4]])}


def plain(h, w):
    return tf.tanh(h @ w)


def branching(h, w):
    inner = lambda: tf.cond(h[0, 1] > 0, lambda: tf.sin(h @ w) * h, lambda: h)
    return tf.cond(h[0, 0] > 0, inner, lambda: tf.tanh(h @ w))


def looping(h, w):
    step = lambda i, h: (i + 1, branching(h, w))
    return tf.while_loop(lambda i, h: i < tf.shape(h)[0] + 1, step, (0, h))[1]


def scanning(h, w):
    return tf.scan(lambda state, row: tf.tanh(state @ w + row), h, tf.ones([1, 2]))


def model(body, resource=False):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    w = tf.get_variable("w", initializer=[[0.1, 0.2], [-0.3, 0.4]], use_resource=resource)
    loss = tf.reduce_sum(body(x, w) ** 2, name="loss")
    tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step(), name="train")
    return loss, w


def losses(session, steps=3):
    return [session.run(["loss:0", "train"], FEED)[0] for _ in range(steps)]


@pytest.mark.parametrize(
    ("body", "resource"), [(plain, True), (branching, False), (looping, False), (scanning, True)]
)
def test_training_and_new_gradients_go_on_from_a_meta_file(tmp_path, graph, body, resource):
    loss, w = model(body, resource)
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    losses(session)
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    written = {node.name: node for node in graph.as_graph_def(add_shapes=True).node}
    expected = losses(session), session.run(tf.gradients(loss, w), FEED)
    with tf.Graph().as_default() as imported, tf.Session() as session:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        assert set(written) == {op.name for op in imported.get_operations()}
        assert session.run(tf.train.get_global_step()) == 3
        np.testing.assert_allclose(losses(session), expected[0], rtol=1e-6)
        again = tf.gradients(imported.get_tensor_by_name("loss:0"), tf.trainable_variables())
        np.testing.assert_allclose(session.run(again, FEED), expected[1], rtol=1e-5)


@pytest.mark.parametrize("as_text", [False, True])
def test_collections_shapes_and_partitions_survive_under_a_scope(tmp_path, as_text):
    with tf.device("/gpu:1"):
        tf.get_variable("t", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    x = tf.identity(tf.placeholder(tf.float32), "x")
    x.set_shape([None, 7])
    for key, value in {"tensors": x, "ints": 3, "floats": 0.5, "texts": "é", "objects": object()}.items():
        tf.add_to_collection(key, value)
    saver, session = tf.train.Saver(), tf.Session()
    tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
    session.run(tf.global_variables_initializer())
    prefix = saver.save(session, tmp_path / "m")
    saver.export_meta_graph(tmp_path / "graph", as_text=as_text, strip_default_attrs=True)
    expected = session.run("t/part_1:0")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(tmp_path / "graph", clear_devices=True, import_scope="in")
        tf.get_collection(tf.GraphKeys.SAVERS)[0].restore(session, prefix)
        part, [x] = tf.trainable_variables()[1], tf.get_collection("tensors")
        np.testing.assert_array_equal(session.run(part), expected)
        assert (part.device, part._save_slice_info.full_name) == ("", "in/t")
        assert (x.name, x.shape.as_list()) == ("in/x:0", [None, 7])
        found = [tf.get_collection(key) for key in ("ints", "floats", "texts", "objects")]
        assert found == [[3], [0.5], ["é".encode()], []]


def test_an_exported_scope_takes_its_outer_inputs_from_the_input_map():
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope("part"):
        tf.multiply(x, tf.Variable(3.0, name="v"), "y")
    meta = tf.train.export_meta_graph(export_scope="part")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(meta, input_map={"$unbound_inputs_x": tf.constant(2.0)})
        session.run(tf.global_variables_initializer())
        assert session.run("y:0") == 6


def test_extraneous_savers_can_be_left_out():
    tf.Variable(1)
    tf.train.Saver()
    meta = tf.train.Saver().export_meta_graph(clear_extraneous_savers=True)
    assert [node.name for node in meta.graph_def.node if node.op == "SaveV2"] == ["save_1/SaveV2"]


def test_a_custom_gradient_is_not_stored_and_says_so():
    x = tf.constant(2.0, name="x")
    tf.identity(tf.custom_gradient(lambda x: (x * x, lambda g: g))(x), "y")
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default() as imported:
        assert tf.train.import_meta_graph(meta) is None
        x, y = map(imported.get_tensor_by_name, ["x:0", "y:0"])
        assert tf.Session().run(y) == 4
        with pytest.raises(NotImplementedError, match=r"custom gradient .* Python function"):
            tf.gradients(y, x)


def test_a_python_function_is_not_stored_and_says_so():
    tf.identity(tf.py_func(lambda: np.float32(1), [], tf.float32), "y")
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta)
        with pytest.raises(tf.errors.OpError, match="function"):
            tf.Session().run("y:0")


def test_a_dataset_keeps_its_functions():
    factor = tf.constant(2, tf.int64) + 1
    dataset = tf.data.Dataset.range(9).map(lambda x: x * factor).filter(lambda x: x > 4).batch(2)
    iterator = dataset.make_initializable_iterator()
    names = iterator.initializer.name, iterator.get_next().name
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(meta)
        session.run(names[0])
        assert [session.run(names[1]).tolist() for _ in range(2)] == [[6, 9], [12, 15]]


def test_queue_runners_come_back():
    queue = tf.FIFOQueue(1, tf.int32)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(1, "put")]))
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta, import_scope="in")
        [runner] = tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
        assert [op.name for op in runner.enqueue_ops] == ["in/put"]


def test_a_mutable_table_is_saved_with_its_graph(tmp_path):
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    found, session = table.lookup(["a", "b"]), tf.Session()
    session.run(table.insert(["a"], np.int64([7])))
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        assert session.run(found.name).tolist() == [7, -1]


def test_a_file_in_version_1_of_the_format_still_trains():
    """The files hold `model(scanning)` after three steps. They are never written again."""
    prefix = Path(__file__).with_name("format_1") / "model"
    with tf.Graph().as_default(), tf.Session() as session:
        model(scanning)
        session.run(tf.global_variables_initializer())
        expected = losses(session, 6)[3:]
    session = tf.Session()
    tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
    np.testing.assert_allclose(losses(session), expected, rtol=1e-5)


def test_a_newer_format_is_refused():
    meta = tf.train.export_meta_graph()
    meta.meta_info_def.tensorflow_git_version += "0"
    with pytest.raises(ValueError, match="Upgrade graphlift"):
        tf.train.import_meta_graph(meta)


@pytest.mark.parametrize("contents", [b"", b"\xff\xfe", b"no such field: 1"])
def test_a_file_that_is_no_meta_graph_is_refused(tmp_path, contents):
    (tmp_path / "m.meta").write_bytes(contents)
    with pytest.raises(OSError, match=r"m\.meta"):
        tf.train.import_meta_graph(tmp_path / "m.meta")


def test_only_the_chosen_collections_are_restored():
    for key in "kept", "dropped":
        tf.add_to_collection(key, 1)
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(meta, restore_collections_predicate=lambda key: key == "kept")
    assert graph.get_all_collection_keys() == ["kept"]
