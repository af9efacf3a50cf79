import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_digits

import graphlift
import graphlift.v1 as tf
from tests.checking import assert_same

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_digit_classifier_reaches_97_percent():
    command = [sys.executable, "-m", "graphlift", "run", EXAMPLES / "digits.py", "--steps=400"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(printed.rpartition("held-out accuracy:")[2]) >= 0.97


def test_the_tpu_estimator_example_exports_a_model_that_serves_any_batch(tmp_path):
    script = Path(__file__).parents[1] / "examples" / "served_digits.py"
    command = [sys.executable, "-m", "graphlift", "run", script, f"--model_dir={tmp_path}", "--steps=100"]
    subprocess.run(command, check=True)
    model, digits = graphlift.load(tmp_path / "export"), load_digits()
    weights = tf.train.load_checkpoint(str(tmp_path))
    hidden = tf.nn.conv2d(
        digits.images[:64, ..., None].astype("f") / 16, weights.get_tensor("conv2d/kernel"), 1, "VALID"
    )
    hidden = tf.reshape(hidden + weights.get_tensor("conv2d/bias"), [64, -1])
    for layer in "dense", "dense_1":
        hidden = tf.nn.relu(hidden) @ weights.get_tensor(f"{layer}/kernel") + weights.get_tensor(
            f"{layer}/bias"
        )
    want = tf.Session().run(tf.nn.softmax(hidden))
    assert (want.argmax(1) == digits.target[:64]).mean() > 0.85
    features = [{"pixels": tf.train.Feature(float_list={"value": row})} for row in digits.data[:64]]
    records = [tf.train.Example(features={"feature": x}).SerializeToString() for x in features]
    for size in 1, 7, 64:
        assert_same(model(records[:size])["probabilities"], want[:size])
    assert_same(model["raw:serving_default"](pixels=digits.data[:7])["digit"], want[:7].argmax(1))
    assert model["classify"](records[:1])["classes"][0, 0] == b"zero"
    assert tf.saved_model.loader.load(tf.Session(graph=tf.Graph()), ["serve", "tpu"], model.directory)
