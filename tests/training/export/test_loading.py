import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import graphlift
import graphlift.v1 as tf
from graphlift.training.saved_model.artefacts import read_artefact
from graphlift.training.saved_model.description import describe

FORMAT_1 = Path(__file__).with_name("format_1")
"""`rows = table[ids] * scale`, where the table is `[[0, 1], [2, 3], [4, 5]]`."""
INPUTS, ROWS = {"ids": [2, 0], "scale": 2}, [[8, 10], [0, 2]]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "1700000000")


@pytest.fixture(scope="module")
def model():
    with graphlift.load(FORMAT_1) as model:
        yield model


def test_format_version_1_opens(model):
    assert list(model) == list(model.signatures) == ["serving_default"]
    assert model["serving_default"].inputs["ids"] == {"dtype": "int32", "shape": [None]}
    assert model["serving_default"](**INPUTS)["rows"].tolist() == ROWS


def test_show_tells_what_is_compiled():
    lines = describe(read_artefact(FORMAT_1))
    assert "compiled export, format 1, by JAX 0.10.2 for cpu, cuda, tpu" in lines
    assert "  serving_default: 1 compiled; on the host: nothing" in lines


def test_the_source_graph_runs_if_jax_refuses_the_stablehlo(copy, monkeypatch):
    def refuse(_):
        raise NotImplementedError("deserialize unsupported version 2")

    monkeypatch.setattr(jax.export, "deserialize", refuse)
    with pytest.warns(UserWarning, match="unsupported version 2.*lowered again"):
        model = graphlift.load(copy.parent)
    assert not model.compiled and model(INPUTS)["rows"].tolist() == ROWS


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"ids": [0.5]}, "'ids' of 'serving_default' must be of dtype int32"),
        ({"ids": [2**40]}, "must be of dtype int32"),
        ({"scale": "a"}, "must be of dtype float32"),
        ({"ids": [[1]]}, r"must have the shape \(\?,\), but has the shape \(1, 1\)"),
        ({"ids": [[1], []]}, "is not an array"),
        ({"other": 1}, r"takes the inputs \['ids', 'scale'\]"),
    ],
)
def test_a_wrong_input_is_named(model, changes, message):
    with pytest.raises(ValueError, match=message):
        model(INPUTS | changes)


def test_an_unknown_signature_lists_the_known(model):
    with pytest.raises(KeyError, match=r"no signature 'predict'. It has: serving_default"):
        model["predict"]


def test_a_bad_index_is_an_error_and_an_empty_batch_is_not(model):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = 3 is not in \[0, 3\)"):
        model(ids=[0, 3], scale=1)
    with pytest.warns(UserWarning, match="source graph ran"):
        assert model(ids=np.zeros(0, int), scale=1)["rows"].shape == (0, 2)


@pytest.mark.parametrize("name", sorted(str(p.relative_to(FORMAT_1)) for p in FORMAT_1.rglob("*.*")))
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + b"x" * 9)]
)
def test_a_damaged_file_is_named(copy, name, damage):
    damage(copy / name)
    with pytest.raises((OSError, tf.errors.OpError), match=name):
        graphlift.load(copy)


def test_the_manifest_may_be_saved_again_but_not_changed(copy):
    path = copy / "graphlift/manifest.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest, indent=4), "utf-8-sig", newline="\r\n")
    assert list(graphlift.load(copy)) == ["serving_default"]
    for changes, message in [({"format_version": 2}, "version 2.*Upgrade"), ({"graph": "../x"}, "checksum")]:
        path.write_text(json.dumps(manifest | changes))
        with pytest.raises(OSError, match=message):
            graphlift.load(copy)


def test_a_link_out_of_the_directory_is_refused(copy, tmp_path):
    (copy / "graphlift/source.pb").rename(tmp_path / "source.pb")
    (copy / "graphlift/source.pb").symlink_to(tmp_path / "source.pb")
    with pytest.raises(OSError, match="leads outside"):
        graphlift.load(copy)
