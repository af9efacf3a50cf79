"""Histograms of what passes through a pipeline, for TensorBoard."""

from __future__ import annotations

from graphlift.frontend.data import ops
from graphlift.frontend.data.transformations import Transformation
from graphlift.frontend.graph.nodes import Tensor, TensorLike


class StatsAggregator:
    """Gathers the statistics of the pipelines whose `Options.experimental_stats.aggregator` it is."""

    def __init__(self) -> None:
        self._resource = ops.StatsAggregator()

    def get_summary(self) -> Tensor:
        """A serialized Summary with a histogram for each tag."""
        return ops.StatsAggregatorSummary(self._resource)


def latency_stats(tag: TensorLike) -> Transformation:
    """Record how many microseconds each element takes."""
    return lambda dataset: dataset._then(ops.LatencyStats, tag)


def bytes_produced_stats(tag: TensorLike) -> Transformation:
    """Record how many bytes each element has."""
    return lambda dataset: dataset._then(ops.BytesProducedStats, tag)


def set_stats_aggregator(stats_aggregator: StatsAggregator, prefix: str = "") -> Transformation:
    """Send the statistics of the stages so far to an aggregator."""
    return lambda dataset: dataset._then(ops.SetStatsAggregator, stats_aggregator._resource, prefix)
