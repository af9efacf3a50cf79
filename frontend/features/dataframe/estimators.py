"""Cutting a DataFrame into an input_fn and the feature columns that go on from it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.features.columns import DenseColumn, Inputs
from graphlift.frontend.features.dataframe.frame import DataFrame
from graphlift.frontend.features.dataframe.series import PredefinedSeries, Series, TransformedSeries, built
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.parsing.features import FixedLenFeature, VarLenFeature
from graphlift.frontend.tensor_shape import TensorShape


@dataclass(frozen=True)
class DataFrameColumn(DenseColumn):
    """The numbers that a series builds from the base features. Columns sort by name."""

    column_name: str
    series: Series

    @property
    def name(self) -> str:
        return self.column_name

    key = name

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.series.required_base_features()

    config = parse_example_spec

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(None)  # Only building the series tells.

    def transform(self, inputs: Inputs) -> Tensor:
        cache = inputs.built.setdefault(DataFrameColumn, {})
        cache |= {key: inputs.raw(key) for key in self.parse_example_spec if key not in cache}
        x = built(self.series, cache)
        if isinstance(x, SparseTensor) or x.dtype is dtypes.string:
            raise ValueError(
                f"The series {self.name} must build dense numbers to be a model's input, but builds {x}. "
                "Make it a base input, and give its key to a categorical column of tf.feature_column."
            )
        return cast(x, dtypes.float32)

    def __lt__(self, other: Any) -> bool:
        return self.name < other.name


def _spec(value: Any, default: Any) -> Any:
    if hasattr(value, "indices") and hasattr(value, "values"):
        return VarLenFeature(value.dtype)
    shape = value.get_shape()
    # A leading axis of unknown size counts the examples, and a spec describes only one.
    is_batch = shape.ndims and shape.as_list()[0] is None
    return FixedLenFeature(shape[1:] if is_batch else shape, value.dtype, default)


def _cut_at(bases: Mapping[Series, Series]) -> Callable[[Series], Series]:
    """The function that gives a series with each base replaced."""

    @functools.cache
    def cut(series: Series) -> Series:
        if series in bases:
            return bases[series]
        if not (isinstance(series, TransformedSeries) and series.input_series):
            raise ValueError(f"it needs {series!r}, which is not among the base inputs")
        return TransformedSeries(list(map(cut, series.input_series)), series.transform, series.output_name)

    return cut


def to_feature_columns_and_input_fn(
    dataframe: DataFrame,
    base_input_keys_with_defaults: Mapping[str, Any],
    feature_keys: Iterable[str],
    label_keys: Iterable[str] | None = None,
    *,
    target_keys: Iterable[str] | None = None,
    **kwargs: Any,
) -> tuple[list[DataFrameColumn], Callable[[], tuple[dict[str, Any], Any]]]:
    """Columns that compute the features from the base inputs, and an input_fn for those and the labels.

    The defaults are for parsing Examples when serving. `target_keys` is an older name for `label_keys`, and
    `kwargs`, such as `num_epochs`, go to the series' `build`.
    """
    if label_keys is not None and target_keys is not None:
        raise ValueError("Cannot specify both label_keys and its older name, target_keys.")
    defaults, features = dict(base_input_keys_with_defaults), list(feature_keys or ())
    labels = list((target_keys if label_keys is None else label_keys) or ())
    if not features:
        raise ValueError("feature_keys must be specified.")
    if both := sorted(set(features) & set(labels)):
        raise ValueError(f"Columns cannot be used for both features and labels: {', '.join(both)}")
    if missing := [key for key in (*defaults, *features, *labels) if key not in dataframe]:
        raise ValueError(f"The DataFrame has no columns {missing}. It has {list(dataframe.columns())}.")
    wanted = dataframe.select_columns([*defaults, *labels])

    def input_fn() -> tuple[dict[str, Any], Any]:
        tensors = wanted.build(**kwargs)
        named = {key: tensors[key] for key in labels}
        return {key: tensors[key] for key in defaults}, tensors[labels[0]] if len(
            named
        ) == 1 else named or None

    with Graph().as_default():
        samples = dataframe.select_columns(defaults).build(**kwargs)
    bases = {key: PredefinedSeries(key, _spec(samples[key], default)) for key, default in defaults.items()}
    cut, columns = _cut_at({dataframe[key]: base for key, base in bases.items()}), []
    for key in features:
        try:
            columns.append(DataFrameColumn(key, bases[key] if key in bases else cut(dataframe[key])))
        except ValueError as error:
            raise ValueError(f"The feature {key} cannot be computed when serving: {error}.") from None
    return columns, input_fn
