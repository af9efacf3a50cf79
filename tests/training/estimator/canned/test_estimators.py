"""The canned estimators. TensorFlow 1.15 wrote these checkpoints, and went on from them to recorded.json."""

import json
import pathlib

import numpy as np
import pytest

import graphlift.v1 as tf

HERE, fc, estimator = pathlib.Path(__file__).parent, tf.feature_column, tf.estimator
_random = np.random.RandomState(0)
FEATURES = {
    "a": _random.randn(6, 2).astype("f"),
    "v": np.array(list("xyzxyx")),
    "i": _random.randint(0, 5, 6),
    "j": _random.randint(0, 5, 6),
    "w": _random.rand(6).astype("f"),
}
A, V = fc.numeric_column("a", 2), fc.categorical_column_with_vocabulary_list("v", ["x", "y"])
FIRST, SECOND = (fc.categorical_column_with_identity(key, 5) for key in "ij")


def combined(config):
    return estimator.DNNLinearCombinedClassifier(
        linear_feature_columns=[A, V, fc.crossed_column([V, FIRST], 7)],
        dnn_feature_columns=[A, fc.embedding_column(V, 3)],
        dnn_hidden_units=[3],
        dnn_optimizer="Adam",
        weight_column="w",
        label_vocabulary=["n", "y"],
        config=config,
    ), list("nyynyn")


def dnn(config):
    return estimator.DNNClassifier(
        [3],
        [A, *fc.shared_embedding_columns([FIRST, SECOND], 2)],
        n_classes=3,
        batch_norm=True,
        loss_reduction=tf.losses.Reduction.SUM_OVER_BATCH_SIZE,
        config=config,
    ), [0, 1, 2, 2, 1, 0]


@pytest.mark.parametrize("make", [combined, dnn])
def test_it_evaluates_predicts_and_trains_on_from_tensorflows_checkpoint(make, tmp_path):
    name = make.__name__
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{name}"')
    for part in HERE.glob(f"{name}.*"):
        (tmp_path / part.name).write_bytes(part.read_bytes())
    model, labels = make(estimator.RunConfig(str(tmp_path), save_summary_steps=0))
    input_fn = lambda: tf.data.Dataset.from_tensor_slices((FEATURES, labels)).batch(3)
    results = {
        "eval": model.evaluate(input_fn),
        "pred": next(model.predict(input_fn, yield_single_examples=False)),
    }
    model.train(input_fn, steps=2)
    results["var"] = {key: model.get_variable_value(key) for key in model.get_variable_names()}

    found = {f"{name} {kind} {key}": np.array(x) for kind in results for key, x in results[kind].items()}
    recorded = json.loads((HERE / "recorded.json").read_text())
    assert sorted(found) == [key for key in recorded if key.startswith(name)]
    for key, value in found.items():
        if value.dtype == object:
            assert value.astype(str).tolist() == recorded[key]
        else:
            np.testing.assert_allclose(value, recorded[key], rtol=2e-4, atol=2e-5, err_msg=key)


def spec(model, labels, mode="eval"):
    tf.train.get_or_create_global_step()
    return model.model_fn({"w": tf.constant([1.0, 2.0])}, labels, mode, model.config)


def loss(model, labels):
    value = spec(model, tf.constant(labels)).loss
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        return session.run(value)


def test_an_examples_weight_covers_all_its_labels(tmp_path):
    model = estimator.BaselineRegressor(tmp_path, label_dimension=2, weight_column="w")
    assert loss(model, [[0.0, 1.0], [2.0, 3.0]]) == 27


def test_a_binary_classifier_also_serves_a_regression(tmp_path):
    outputs = spec(estimator.BaselineClassifier(tmp_path), None, "infer").export_outputs
    assert set(outputs) == {"serving_default", "classification", "regression", "predict"}
    assert isinstance(outputs["serving_default"], estimator.export.ClassificationOutput)


@pytest.mark.parametrize(
    ("options", "labels", "error", "message"),
    [
        ({}, [0, 2], tf.errors.InvalidArgumentError, "Labels must <= n_classes - 1"),
        (
            {"label_vocabulary": ["a", "b"]},
            ["a", "c"],
            tf.errors.InvalidArgumentError,
            "label_vocabulary lacks",
        ),
        ({}, ["a", "b"], ValueError, "label_vocabulary"),
        ({"n_classes": 3}, [0.0, 1.0], ValueError, "should be integer"),
        ({}, [[0, 1], [1, 0]], ValueError, "Mismatched label shape"),
        ({"optimizer": "adam"}, [0, 1], ValueError, "Unsupported optimizer name"),
    ],
)
def test_misuse_names_its_cause(options, labels, error, message, tmp_path):
    with pytest.raises(error, match=message):
        loss(estimator.BaselineClassifier(tmp_path, **options), labels)


def test_the_parsing_spec_adds_the_label_and_the_weight():
    found = estimator.classifier_parse_example_spec([V], "label", label_default=0, weight_column="w")
    assert found == {
        "v": tf.VarLenFeature(tf.string),
        "label": tf.FixedLenFeature((1,), tf.int64, 0),
        "w": tf.FixedLenFeature((1,), tf.float32),
    }
    with pytest.raises(ValueError, match="label should not be used as feature"):
        estimator.regressor_parse_example_spec([V], "v")
