"""`graphlift compare`, with graphlift standing in for the old TensorFlow."""

import ast
import json
import os
import sys

import pytest

import graphlift
from graphlift.training.comparing.bundle import write_bundle

TRAIN = """\
    import os, shutil
    import numpy as np
    import tensorflow as tf

    shutil.rmtree("model")
    rows = tf.data.Dataset.from_tensor_slices(np.random.default_rng().random((9, 2), "f")).batch(3)
    scale, w = tf.placeholder(tf.float32, []), tf.Variable(tf.random_normal([2, 2]))
    x = rows.make_one_shot_iterator().get_next() @ w * scale + tf.random_normal([3, 2])
    x = tf.cond(scale > 0, lambda: x * tf.random_uniform([3, 2]), lambda: x)
    loss = tf.reduce_sum(
        x * x * float(os.environ.get("PLANTED", 1)))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    session = tf.Session()
    session.run(w.initializer)
    tf.train.Saver().save(session, "model/weights")
    session.run(tf.square(w))
    session.run([step, loss], {scale: 1 + np.random.default_rng().random()})
    print("went on")
"""


def compare(python, tmp_path, setting, *arguments, status):
    startup = os.path.join(os.path.dirname(graphlift.__file__), "startup")
    reference = tmp_path / "old-python"
    reference.write_text(f'#!/bin/sh\nPYTHONPATH="{startup}:$PYTHONPATH" {setting} "{sys.executable}" "$@"\n')
    reference.chmod(0o755)
    command = "-m", "graphlift", "compare", "--reference", str(reference), *arguments, "train.py"
    return python(*command, files={"train.py": TRAIN, "model/weights.index": "precious"}, status=status)


def test_a_planted_difference_is_traced_to_its_line_and_no_file_changes(python, tmp_path):
    result = compare(python, tmp_path, "PLANTED=1.01", "--json", "--run", "training", status=1)
    report = json.loads(result.stdout)
    assert (report["run"]["number"], report["run"]["line"]) == (2, 17)
    assert report["replayed"] == {"variables": 1, "feeds": 1, "draws and reads": 2}
    # All before the planted line agrees, although nothing in the program is seeded.
    assert report["compared"]["inner tensors"] >= 8
    assert (report["differences"][0]["what"], report["differences"][0]["line"]) == ("mul_2:0", 11)
    assert [x["kind"] for x in report["differences"]][-2:] == ["fetches", "gradients"]
    assert "went on" not in result.stderr
    assert [path.read_text() for path in (tmp_path / "model").iterdir()] == ["precious"]


def test_a_reference_that_would_run_unprotected_is_refused(python, tmp_path):
    assert "ignores PYTHONPATH" in compare(python, tmp_path, "PYTHONPATH=", status=2).stderr


@pytest.mark.filterwarnings("error")
def test_the_probe_keeps_to_python_3_6_and_needs_no_graphlift(tmp_path):
    write_bundle(tmp_path)
    for path in tmp_path.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes(), feature_version=(3, 6))):
            assert not (
                isinstance(node, ast.ImportFrom) and node.module.startswith(("graphlift", "__future__"))
            )
