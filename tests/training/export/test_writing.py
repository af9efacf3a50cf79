"""What an export computes, and which parts of it are compiled."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphlift
import graphlift.v1 as tf
from graphlift.formats.protos import SavedModel
from tests.checking import assert_same, floats, ints

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def served_ops(folder):
    model = SavedModel.FromString((folder / "model/saved_model.pb").read_bytes())
    return [node.op for node in model.meta_graphs[0].graph_def.node]


def agree(model, session, inputs, outputs, *batches):
    for values in batches:
        assert_same(model(values), session.run(outputs, {inputs[key]: x for key, x in values.items()}))


def example(**features):
    message = tf.train.Example()
    for key, values in features.items():
        kind = "bytes_list" if key == "words" else "float_list"
        getattr(message.features.feature[key], kind).value.extend(values)
    return message.SerializeToString()


def test_one_export_serves_every_batch_size_and_length(exported, session, tmp_path):
    ids, mask = tf.placeholder(tf.int64, [None, None]), tf.placeholder(tf.float32, [None, None])
    table = tf.get_variable("table", [50, 4], partitioner=tf.fixed_size_partitioner(2))
    rows = tf.gather(tf.convert_to_tensor(table), ids) * mask[..., None]
    _, last = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), rows, dtype=tf.float32)
    inputs, outputs = {"ids": ids, "mask": mask}, {"last": last, "best": tf.argmax(last, 1)}
    model = exported(inputs, outputs)
    batches = [{"ids": ints(50, n, m), "mask": floats(n, m)} for n, m in [(1, 5), (7, 2)]]
    agree(model, session, inputs, outputs, *batches)
    assert served_ops(tmp_path).count("XlaCallModule") == 1 and "While" not in served_ops(tmp_path)
    assert b".py" not in (tmp_path / "model/saved_model.pb").read_bytes()
    assert model.manifest["platforms"] == ["cpu", "cuda", "tpu"]


def test_sizes_are_tied_or_fixed_only_where_an_op_needs_it(exported, session):
    a, b = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.float32, [None, 3])
    scores = tf.matmul(tf.matmul(a, tf.get_variable("w", [5, 3])), b, transpose_b=True)
    inputs, outputs = {"a": a, "b": b}, {"top": tf.nn.top_k(scores, 2).values}
    agree(exported(inputs, outputs), session, inputs, outputs, {"a": floats(2, 5), "b": floats(6, 3)})


def test_images_may_be_of_any_size(exported, session):
    images = tf.placeholder(tf.float32, [None, None, None, 2])
    hidden = tf.layers.conv2d(tf.layers.conv2d(images, 2, 3, 2, "same"), 2, 1, 2, "same")
    outputs = {
        "pooled": tf.layers.average_pooling2d(hidden, 3, 2, "same")
        + tf.layers.max_pooling2d(hidden, 3, 2, "same"),
        "fixed": tf.image.resize_bilinear(images, [4, 3], align_corners=True),
        "restored": tf.image.resize_nearest_neighbor(hidden, tf.shape(images)[1:3]),
    }
    batches = [{"x": floats(1, 13, 6, 2)}, {"x": floats(2, 8, 19, 2)}]
    agree(exported({"x": images}, outputs), session, {"x": images}, outputs, *batches)


def test_what_a_call_assumes_of_its_sizes_is_listed_and_checked(exported, session):
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None, 1])
    inputs, outputs = {"x": x, "y": y}, {"halves": tf.add(*tf.split(x, 2)), "flat": tf.squeeze(y)}
    model = exported(inputs, outputs)
    [call] = model.manifest["signatures"]["serving_default"]["calls"]
    assert call["inputs"] == {"y": ["n0", "1"], "x": ["2*n1"]} and len(call["assumes"]) == 1
    agree(model, session, inputs, outputs, {"x": floats(6), "y": floats(2, 1)})
    with pytest.warns(UserWarning, match="source graph ran"):
        assert model(x=floats(2), y=[[3]])["flat"].shape == ()


def test_the_host_parses_and_names_classes_around_the_call(exported, session, tmp_path):
    (tmp_path / "names.txt").write_text("cat\ndog\nemu\n")
    spec = {"x": tf.FixedLenFeature([2], tf.float32), "words": tf.VarLenFeature(tf.string)}
    features, inputs, _ = tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)()
    words = features["words"]
    ids = tf.SparseTensor(words.indices, tf.string_to_hash_bucket_fast(words.values, 9), words.dense_shape)
    bag = tf.nn.safe_embedding_lookup_sparse(tf.get_variable("bag", [9, 2]), ids)
    top = tf.nn.top_k(tf.nn.softmax(tf.layers.dense(features["x"] + bag, 3)), 2)
    names = tf.contrib.lookup.index_to_string_table_from_file(str(tmp_path / "names.txt"))
    outputs = {"scores": top.values, "classes": names.lookup(tf.to_int64(top.indices))}
    model = exported(inputs, tf.estimator.export.ClassificationOutput(**outputs))
    (tmp_path / "names.txt").unlink()
    batch = [example(x=[1, 2], words=[b"a", b"b"]), example(x=[-3, 1])]
    for records in batch, batch[1:]:
        assert_same(
            graphlift.load(tmp_path / "model")(records), session.run(outputs, {inputs["examples"]: records})
        )
    assert len(model.manifest["signatures"]["serving_default"]["calls"]) == 1
    assert {"ParseExample", "LookupTableFindV2"} < set(served_ops(tmp_path))
    assert not {"MatMul", "Softmax", "TopKV2"} & set(served_ops(tmp_path))


def test_feature_columns_leave_one_call_that_takes_examples_with_no_values(exported, session):
    columns, words = tf.feature_column, tf.feature_column.categorical_column_with_hash_bucket("words", 7)
    x = columns.numeric_column("x")
    buckets = columns.bucketized_column(x, [0, 1])
    deep = [x, buckets, columns.embedding_column(words, 2), columns.indicator_column(words)]
    wide = [buckets, words, columns.crossed_column([buckets, "words"], 9)]
    examples = tf.placeholder(tf.string, [None])
    features = tf.parse_example(examples, columns.make_parse_example_spec(deep + wide))
    with tf.variable_scope("model", custom_getter=lambda getter, **given: getter(**given) + 0.5):
        logits = tf.layers.dense(columns.input_layer(features, deep), 1) + columns.linear_model(
            features, wide
        )
    inputs, outputs = {"examples": examples}, {"y": tf.sigmoid(logits / 9)}
    model, batch = exported(inputs, outputs), [example(x=[2], words=[b"a", b"b"]), example(x=[-3])]
    agree(model, session, inputs, outputs, {"examples": batch}, {"examples": batch[1:]})
    assert len(model.manifest["signatures"]["serving_default"]["calls"]) == 1


def test_outside_compilation_stays_on_the_host_between_two_calls(exported, session, tmp_path):
    x = tf.placeholder(tf.float32, [None, 2])
    hidden = tf.layers.dense(x, 3)
    kept = tf.contrib.tpu.outside_compilation(lambda h: tf.sin(tf.unique(tf.reshape(h, [-1])).y), hidden)
    outputs = {"y": tf.reduce_sum(kept) * hidden}
    agree(exported({"x": x}, outputs), session, {"x": x}, outputs, {"x": floats(4, 2)})
    ops = served_ops(tmp_path)
    assert ops.count("XlaCallModule") == 2 and {"Sin", "Unique"} < set(ops) and "Sum" not in ops


def test_a_large_constant_is_stored_once_as_a_weight(exported, session, tmp_path):
    x, matrix = tf.placeholder(tf.float32, [None, 200]), floats(200, 200)
    outputs = {"y": x @ tf.identity(matrix), "x": x, "one": tf.constant(1)}
    agree(exported({"x": x}, outputs), session, {"x": x}, outputs, {"x": floats(2, 200)})
    assert sum(p.stat().st_size for p in tmp_path.rglob("*") if p.is_file()) < 1.2 * matrix.nbytes
    with tf.Session(graph=tf.Graph()) as other:
        tf.saved_model.loader.load(other, ["serve"], str(tmp_path / "model"))
        assert_same(other.run(outputs["y"].name, {x.name: np.eye(200)}), matrix)


def test_state_and_random_draws_go_on_from_call_to_call(exported):
    x, total = tf.placeholder(tf.float32, [None]), tf.Variable(0.0, use_resource=True)
    with tf.control_dependencies([total.assign_add(tf.reduce_sum(x))]):
        outputs = {"total": total.read_value(), "noise": tf.random_normal(tf.shape(x))}
    model = exported({"x": x}, outputs)
    first, second = model([1, 2]), model([4, 5])
    assert (first["total"], second["total"]) == (3, 12) and (first["noise"] != second["noise"]).all()


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: tf.py_func(np.sin, [x], tf.float32), "'PyFunc'.*calls Python"),
        (lambda x: tf.reduce_sum(tf.boolean_mask(x, x > 0)), "'Where'.*depends on data"),
        (lambda x: tf.zeros([tf.to_int32(x[0])]), "depends on the value"),
    ],
)
def test_what_cannot_be_compiled_names_the_op_and_the_line(exported, tmp_path, function, message):
    x = tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match=message) as caught:
        exported({"x": x}, {"y": function(x)})
    assert f'{Path(__file__).name}", line {function.__code__.co_firstlineno}' in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_an_unknown_rank_or_a_missing_value_is_refused(session, tmp_path):
    x, y = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="rank of 'x:0' is unknown"):
        graphlift.export(tmp_path / "model", {"x": x}, {"y": x + 1}, session)
    with pytest.raises(ValueError, match="'w' has no value"):
        graphlift.export(tmp_path / "model", {"y": y}, {"z": y * tf.Variable(1.0, name="w")}, session)
    assert not list(tmp_path.iterdir())


def test_the_manuals_recipe_runs_with_jax_alone(exported, session, tmp_path):
    images = tf.placeholder(tf.float32, [None, 4])
    logits = tf.layers.dense(images, 3)
    outputs = {"logits": logits, "label": tf.argmax(logits, 1)}
    exported({"images": images}, outputs)
    manual = (Path(__file__).parents[3] / "docs/export.md").read_text()
    recipe = re.search(r"## With JAX alone.*?```python\n(.*?)```", manual, re.S)[1]
    program = (
        "import sys, numpy\nsys.modules['graphlift'] = None\nimages = numpy.load('images.npy')\n"
        f"{recipe}\nnumpy.savez('got.npz', **outputs)"
    )
    np.save(tmp_path / "images.npy", floats(5, 4))
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert_same(dict(np.load(tmp_path / "got.npz")), session.run(outputs, {images: floats(5, 4)}))
