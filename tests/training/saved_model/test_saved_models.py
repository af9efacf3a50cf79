import os
import shutil

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.training.saved_model import loader

saved = tf.saved_model


def export(folder, vocabulary, as_text=False, init=None):
    vocabulary.write_text("a\nb\n")
    with tf.Graph().as_default(), tf.Session() as session:
        words = tf.placeholder(tf.string, [None], "words")
        ids = tf.contrib.lookup.index_table_from_file(str(vocabulary)).lookup(words)
        scores = tf.gather(tf.Variable([3.0, 5.0], name="table"), ids, name="scores")
        session.run(tf.global_variables_initializer())
        builder = saved.Builder(folder)
        signature = saved.predict_signature_def({"words": words}, {"scores": scores})
        main = init() if init else tf.tables_initializer()
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, main_op=main)
        builder.add_meta_graph(["serve", "gpu"], main_op=main)
        assert os.listdir(folder) == []
        builder.save(as_text)
    vocabulary.unlink()
    return folder


def scores(folder, tags=("serve",), scope=None):
    with tf.Session(graph=tf.Graph()) as session:
        saved.load(session, tags, folder, scope)
        prefix = f"{scope}/" if scope else ""
        return session.run(f"{prefix}scores:0", {f"{prefix}words:0": ["b", "a"]}).tolist()


@pytest.fixture
def model(tmp_path):
    return export(tmp_path / "model", tmp_path / "words.txt")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_moved_model_keeps_its_variables_assets_and_tag_sets(tmp_path, as_text):
    folder = export(tmp_path / "model", tmp_path / "words.txt", as_text).rename(tmp_path / "moved")
    assert os.listdir(tmp_path) == ["moved"]
    assert scores(folder) == scores(folder, ["gpu", "serve"], "scope") == [5, 3]
    with pytest.raises(RuntimeError, match=r"tags 'train' could not be found.*'gpu', 'serve'"):
        scores(folder, ["train"])
    with pytest.raises(AssertionError, match="isn't empty"):
        saved.Builder(folder)


def test_a_failed_export_leaves_nothing(tmp_path):
    x = tf.placeholder(tf.float32)
    y = x * tf.Variable(1.0)
    with tf.Session() as session, pytest.raises(tf.errors.FailedPreconditionError):
        saved.simple_save(session, tmp_path / "model", {"x": x}, {"y": y})
    assert os.listdir(tmp_path) == []


def test_a_directory_that_was_there_is_filled_in_place(tmp_path):
    x, before = tf.placeholder(tf.float32), tmp_path.stat().st_ino
    with tf.Session() as session:
        saved.simple_save(session, tmp_path, {"x": x}, {"y": -x})
    assert sorted(os.listdir(tmp_path)) == ["saved_model.pb", "variables"]
    assert tmp_path.stat().st_ino == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("saved_model.pb", "Cannot parse file"),
        ("variables", "lacks its variables"),
        ("assets", "lacks its asset"),
    ],
)
def test_damage_is_named(model, name, message):
    if (path := model / name).is_dir():
        shutil.rmtree(path)
    else:
        path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(OSError, match=message):
        scores(model)


@pytest.mark.parametrize("name", ["assets", "assets/words.txt", "variables/variables.index"])
def test_links_out_of_the_directory_are_refused(model, name):
    (model / name).symlink_to((model / name).rename(model.parent / "outside"))
    with pytest.raises(OSError, match="leads outside"):
        scores(model)


def test_asset_names_cannot_leave_the_directory(model):
    (model.parent / "w.x").write_text("a\nb\n")
    file = model / "saved_model.pb"
    file.write_bytes(file.read_bytes().replace(b"\x12\x09words.txt", b"\x12\x09../../w.x"))
    with pytest.raises(OSError, match="leads outside"):
        scores(model)


@pytest.mark.parametrize(
    ("init", "message"),
    [
        (lambda path: tf.write_file(path, "x"), "writes files"),
        (lambda path: tf.py_func(lambda: None, [], []), "calls Python code"),
        (lambda path: tf.py_function(lambda: None, [], []), "calls Python code"),
        (lambda path: tf.read_file(path).op, "not one of the model's assets"),
    ],
)
def test_loading_has_no_effect_outside_the_session(tmp_path, init, message):
    other = tmp_path / "other"
    folder = export(tmp_path / "model", tmp_path / "words.txt", init=lambda: init(str(other)))
    with pytest.raises(ValueError, match=message):
        scores(folder)
    assert not other.exists()


def test_a_later_schema_is_refused(model):
    message = loader.read_saved_model(model)
    message.saved_model_schema_version = 2
    (model / "saved_model.pb").write_bytes(message.SerializeToString())
    with pytest.raises(OSError, match="schema version 2"):
        scores(model)


def test_signatures_are_checked_as_serving_checks_them():
    text, numbers = tf.placeholder(tf.string, [None]), tf.placeholder(tf.float32, [None, 2])
    assert saved.is_valid_signature(saved.classification_signature_def(text, None, numbers))
    regression = saved.regression_signature_def(text, numbers)
    assert saved.is_valid_signature(regression)
    regression.method_name = saved.CLASSIFY_METHOD_NAME
    assert not saved.is_valid_signature(regression)
    with pytest.raises(ValueError, match="Classification classes must be a string Tensor"):
        saved.classification_signature_def(text, numbers, numbers)
    sparse = tf.sparse_placeholder(np.float32)
    assert saved.get_tensor_from_tensor_info(saved.build_tensor_info(sparse)).values is sparse.values
