import codecs
import signal
import sys

import pytest

import graphlift.v1 as tf
from graphlift import cli
from graphlift.training.saved_model.artefacts import read_artefact


@pytest.fixture
def folder(tmp_path):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    y = tf.matmul(x, tf.Variable([[1.0], [2.0]], name="w"), name="y")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        tf.train.write_graph(frozen, tmp_path, "frozen.pb", as_text=False)
        tf.train.write_graph(frozen, tmp_path, "frozen.pbtxt")
        tf.train.Saver().save(session, tmp_path / "elsewhere/model", 7)
        tf.saved_model.simple_save(session, tmp_path / "versions/12", {"x": x}, {"y": y})
    (tmp_path / "elsewhere").rename(tmp_path / "run")
    return tmp_path


@pytest.fixture
def show(monkeypatch, capsys):
    def lines(path):
        monkeypatch.setattr(sys, "argv", ["graphlift", "show", str(path)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        cli.main()
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_each_kind_is_recognised_and_loaded(folder):
    kinds = {
        "GraphDef": "frozen.pb frozen.pbtxt",
        "MetaGraph": "run/model-7.meta",
        "checkpoint": "run run/checkpoint run/model-7 run/model-7.index run/model-7.data-00000-of-00001",
        "SavedModel": "versions versions/12 versions/12/saved_model.pb",
    }
    for kind, names in kinds.items():
        artefacts = [read_artefact(folder / name) for name in names.split()]
        assert {artefact.kind for artefact in artefacts} == {kind}
        with tf.Session(graph=tf.Graph()) as session:
            artefacts[0].load(session)
            assert session.run("w:0").tolist() == [[1], [2]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_is_read_as_editors_save_it(folder, encoding):
    path = folder / "frozen.pbtxt"
    path.write_bytes(codecs.encode("# A comment\r\n\r\n" + path.read_text().replace("\n", "\r\n"), encoding))
    assert read_artefact(path).meta_graphs == read_artefact(folder / "frozen.pb").meta_graphs


def test_show_gives_signatures_ends_and_variables(folder, show):
    assert {"x float32 [?, 2] x:0", "y float32 [?, 1] y:0", "w float32 [2, 1]"} <= set(
        show(folder / "versions")
    )
    assert show(folder / "frozen.pb")[-4:] == ["Inputs:", "x float32 [?, 2]", "Likely outputs:", "y MatMul"]
    assert show(folder / "run")[-2:] == ["Variables (1, with 2 values):", "w float32 [2, 1]"]
    (folder / "other.pbtxt").write_text("node {name: 'a' op: 'Frobnicate'}")
    assert show(folder / "other.pbtxt")[-2:] == ["Ops that graphlift cannot import:", "Frobnicate a"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("absent", "There is no file"),
        (".", "neither a SavedModel nor a checkpoint"),
        ("frozen.pb", "Cannot parse file"),
        ("run/model-7.meta", "as a MetaGraphDef"),
        ("run/model-7.index", "model-7"),
    ],
)
def test_show_names_what_is_wrong_in_one_line(folder, show, name, problem):
    if (path := folder / name).is_file():
        path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(SystemExit, match=rf"^graphlift show: .*{problem}.*$"):
        show(path)
