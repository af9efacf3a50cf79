"""Parsing specs for the Examples that a canned estimator trains on: features, label and weight."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.features.columns import make_parse_example_spec
from graphlift.frontend.ops.parsing.features import FixedLenFeature
from graphlift.training.estimator.canned.head import as_weight_column


def regressor_parse_example_spec(
    feature_columns: Iterable[Any],
    label_key: str,
    label_dtype: Any = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
) -> dict[str, Any]:
    """`make_parse_example_spec`, with a label of `label_dimension` values and the weight."""
    spec = make_parse_example_spec(feature_columns)
    if label_key in spec:
        raise ValueError(
            f"label should not be used as feature. label_key: {label_key}, features: {list(spec)}"
        )
    spec[label_key] = FixedLenFeature((label_dimension,), label_dtype, label_default)
    if weight_column is None:
        return spec
    weights = as_weight_column(weight_column)
    if weights.key in spec:
        raise ValueError(
            f"weight_column should not be used as feature. Key: {weights.key}, features: {list(spec)}"
        )
    return spec | weights.parse_example_spec


def classifier_parse_example_spec(
    feature_columns: Iterable[Any],
    label_key: str,
    label_dtype: Any = dtypes.int64,
    label_default: Any = None,
    weight_column: Any = None,
) -> dict[str, Any]:
    """`make_parse_example_spec`, with one label and the weight."""
    return regressor_parse_example_spec(
        feature_columns, label_key, label_dtype, label_default, 1, weight_column
    )
