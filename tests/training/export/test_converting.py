import sys

import numpy as np
import pytest

import graphlift
import graphlift.v1 as tf
from graphlift import cli
from graphlift.training.export import converting
from tests.checking import assert_same, floats

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def command(monkeypatch, tmp_path, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["graphlift", "export", "--out", "out", *arguments])
        cli.main()
        return capsys.readouterr().out

    return run


def test_a_frozen_graph_needs_only_the_shapes_that_it_lacks(command, tmp_path):
    training = tf.placeholder_with_default(False, [])
    tf.nn.relu(
        tf.layers.dropout(tf.placeholder(tf.float32, name="x"), training=training) @ floats(20, 9), "y"
    )
    tf.train.write_graph(tf.get_default_graph(), str(tmp_path), "frozen.pb", as_text=False)
    for arguments, message in [
        ([], "rank of 'x:0'"),
        (["--input=z"], "no tensor 'z'"),
        (["--input=x=a"], "shape"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command("frozen.pb", *arguments)
    assert "serving_default(x) -> y: agrees" in command("frozen.pb", "--input", "x=?,20")
    assert_same(
        graphlift.load(tmp_path / "out")(floats(7, 20))["y"], np.maximum(floats(7, 20) @ floats(20, 9), 0)
    )
    with pytest.raises(SystemExit, match="already exists"):
        command("frozen.pb", "--input", "x=?,20")


def test_a_training_checkpoint_is_cut_at_its_input_pipeline(command, session, tmp_path):
    batch = tf.data.make_one_shot_iterator(
        tf.data.Dataset.from_tensors(floats(4, 3)).unbatch().batch(2)
    ).get_next()
    y = tf.identity(tf.layers.dense(batch, 2), "y")
    tf.train.AdamOptimizer().minimize(y)
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, str(tmp_path / "model"))
    with pytest.raises(SystemExit, match=r"no signature.*--output"):
        command("model.meta")
    command("model.meta", "--input", batch.name, "--output", "y")
    assert_same(graphlift.load(tmp_path / "out")(floats(5, 3))["y"], session.run(y, {batch: floats(5, 3)}))
    saved = tf.train.list_variables(str(tmp_path / "out/variables/variables"))
    assert [name for name, _ in saved] == ["dense/bias", "dense/kernel"]


@pytest.fixture
def saved_model(session, tmp_path):
    records = tf.placeholder(tf.string, [None])
    x = tf.parse_example(records, {"x": tf.FixedLenFeature([3], tf.float32)})["x"]
    y = tf.layers.dense(x, 1)
    session.run(tf.global_variables_initializer())
    builder = tf.saved_model.Builder(str(tmp_path / "saved"))
    signature = tf.saved_model.regression_signature_def(records, y)
    builder.add_meta_graph_and_variables(session, ["serve"], {"price": signature})
    builder.save()


def test_a_saved_model_keeps_its_signatures(command, saved_model, tmp_path):
    assert "price(inputs) -> outputs: agrees" in command("saved")
    meta = tf.saved_model.loader.load(tf.Session(graph=tf.Graph()), ["serve"], str(tmp_path / "out"))
    assert meta.signature_def["price"].method_name == tf.saved_model.REGRESS_METHOD_NAME


def test_an_export_that_fails_its_check_is_not_written(command, saved_model, tmp_path, monkeypatch):
    np.savez(tmp_path / "samples.npz", inputs=np.array([b"\xff"]))
    with pytest.raises(SystemExit, match="does not take the sample inputs"):
        command("saved", "--samples", "samples.npz")
    run = converting.Model._run
    monkeypatch.setattr(converting.Model, "_run", lambda *given: {"outputs": run(*given)["outputs"] * 1.01})
    with pytest.raises(SystemExit, match="'outputs' of 'price' differs"):
        command("saved")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["samples.npz", "saved"]
