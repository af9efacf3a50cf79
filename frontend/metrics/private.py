"""The private functions of TensorFlow's `metrics_impl` on which libraries build their own metrics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collections
from graphlift.frontend.metrics import binary
from graphlift.frontend.ops.math.elementwise import div_no_nan
from graphlift.frontend.weighting import (
    rank_of,
    remove_squeezable_dimensions,
    with_last_axis,
    without_spare_axis,
)

_OUTCOMES = dict(zip(("tp", "fn", "tn", "fp"), binary.ALL))


def aggregate_variable(v: Any, collections: Any) -> Tensor:
    """The value of a metric's variable, which is one total for all replicas, added to `collections`."""
    value = convert_to_tensor(v)
    add_to_collections(collections or (), value)
    return value


def safe_scalar_div(numerator: Tensor, denominator: Tensor, name: str | None) -> Tensor:
    """The quotient, or 0 where the denominator is 0."""
    return div_no_nan(numerator, denominator, name)


def squeezed(predictions: Any, labels: Any, weights: Any) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The three with one rank, where they differ by a last axis of size 1. A scalar weight stays."""
    predictions = convert_to_tensor(predictions)
    if labels is not None:
        labels, predictions = remove_squeezable_dimensions(labels, predictions)
        predictions.shape.assert_is_compatible_with(labels.shape)
    if weights is not None and (weights := convert_to_tensor(weights)).shape.ndims != 0:
        weights = with_last_axis(without_spare_axis(weights, rank_of(predictions)), rank_of(predictions))
    return predictions, labels, weights


def confusion_matrix_at_thresholds(
    labels: Any, predictions: Any, thresholds: Any, weights: Any = None, includes: Sequence[str] | None = None
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The totals and their updates, under those of the keys "tp", "fn", "tn" and "fp" that are included."""
    if unknown := set(includes or ()) - set(_OUTCOMES):
        raise ValueError(f"Invalid key: {min(unknown)}.")
    metrics = {
        key: binary.swept(lambda total: total, [outcome], labels, predictions, thresholds, weights)
        for key, outcome in _OUTCOMES.items()
        if includes is None or key in includes
    }
    return {key: pair[0] for key, pair in metrics.items()}, {key: pair[1] for key, pair in metrics.items()}
