"""DataFrames, and the schemas that split a batch into rows."""

import numpy as np
import pandas as pd
import pytest

import graphlift.v1 as tf
from graphlift.frontend.features.dataframe.estimators import to_feature_columns_and_input_fn
from graphlift.frontend.features.preprocessing.rows import make_output_dict
from graphlift.frontend.features.preprocessing.schema import from_feature_spec

learn = tf.contrib.learn
SPEC = {
    "fixed": tf.FixedLenFeature([2], tf.float32, 0.0),
    "list": tf.VarLenFeature(tf.int64),
    "sparse": tf.SparseFeature("at", "value", tf.int64, 8),
}


def test_a_pandas_frame_trains_an_estimator_whose_columns_also_serve_examples(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (64, 2)), columns=["a", "b"])
    table["y"] = 3 * table.a * table.b - table.a + 0.5
    frame = learn.TensorFlowDataFrame.from_pandas(table.astype("float32"), batch_size=16, seed=1)
    frame["product"] = frame["a"] * frame["b"]
    columns, input_fn = to_feature_columns_and_input_fn(
        frame, {"a": 0.0, "b": 0.5}, ["a", "product"], ["y"], num_epochs=30
    )
    config = tf.estimator.RunConfig(str(tmp_path), save_summary_steps=0)
    model = tf.estimator.LinearRegressor(columns, optimizer=tf.train.AdagradOptimizer(1.0), config=config)
    model.train(input_fn)
    assert model.get_variable_value("global_step") == 120
    assert model.get_variable_value("linear/linear_model/product/weights").item() == pytest.approx(
        3, abs=0.02
    )

    example = tf.train.Example()
    example.features.feature["a"].float_list.value.append(1.0)
    spec = tf.feature_column.make_parse_example_spec(columns)
    served = next(model.predict(lambda: tf.parse_example([example.SerializeToString()], spec)))
    assert served["predictions"].item() == pytest.approx(1.0, abs=0.02)


def test_series_are_equal_when_their_recipes_are():
    a, b = (learn.PredefinedSeries(name, tf.FixedLenFeature([], tf.float32)) for name in "ab")
    assert len({(a - 1).sqrt(), (a - 1).sqrt()}) == 1
    assert len({a - 1, 1 - a, a - 2, b - 1, a + 1}) == 5


def test_what_cannot_be_built_names_its_column():
    with pytest.raises(TypeError, match=r"'town'.*row 1"):
        learn.DataFrame.from_pandas(pd.DataFrame({"town": ["Ayr", None]}))
    frame = learn.DataFrame.from_ordereddict({"a": [1.0], "b": [2.0]})
    frame["sum"] = frame["a"] + frame["b"]
    with pytest.raises(ValueError, match=r"feature sum .* not among the base inputs"):
        to_feature_columns_and_input_fn(frame, {"a": 0.0}, ["sum"])


def test_a_schema_gives_back_its_feature_spec():
    assert from_feature_spec(SPEC).as_feature_spec() == SPEC


def test_a_batch_splits_into_rows():
    batch = tf.SparseTensorValue([[1, 0], [1, 1], [2, 0]], [5, 6, 7], [4, 2])
    rows = make_output_dict(from_feature_spec(SPEC), {"list": batch, "sparse": batch})
    assert [row.tolist() for row in rows["list"]] == [[], [5, 6], [7], []]
    assert [row.tolist() for row in rows["sparse"][0]] == [[], [0, 1], [0], []]


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([[1, 0], [0, 0]], "out-of-order"),
        ([[0, 0], [0, 2]], "cannot be decoded"),
        ([[0, 0], [2, 0]], "batch of 2"),
    ],
)
def test_a_batch_that_is_no_list_of_rows_is_refused(indices, message):
    with pytest.raises(ValueError, match=f"{message}.*'list'"):
        make_output_dict(from_feature_spec(SPEC), {"list": tf.SparseTensorValue(indices, [1, 2], [2, 3])})
