"""Kernels that measure the elements of a pipeline."""

from __future__ import annotations

import array
import time
from typing import Any

import numpy as np

from graphlift.formats.errors import OpError
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.components import byte_count
from graphlift.runtime.kernels.data.recipes import Pass, Recipe, Stream
from graphlift.runtime.kernels.summary import histogram

Samples = dict[bytes, Any]


@rule("StatsAggregatorHandle")
def aggregator(*, op: Operation, resources: dict[Any, Any]) -> Samples:
    return resources.setdefault(op, {})


@rule("StatsAggregatorSummary")
def summary(samples: Samples) -> bytes:
    # Serialized messages merge when they are joined.
    found = sorted(samples.items())
    return b"".join(
        histogram(np.array(tag, object), np.array(values.tolist())).item() for tag, values in found
    )


@rule("SetStatsAggregatorDataset")
def set_aggregator(source: Recipe, samples: Samples, prefix: Array) -> Recipe:
    start = prefix.item() and prefix.item() + b"::"

    def items(run: Pass) -> Stream:
        run.record = lambda tag, value: samples.setdefault(start + tag, array.array("d")).append(value)
        return source.bare(run)

    return Recipe(items, source.length)


@rule("LatencyStatsDataset", "BytesProducedStatsDataset")
def measured(source: Recipe, tag: Array, *, op: Operation) -> Recipe:
    name, is_timed = tag.item(), op.type == "LatencyStatsDataset"

    def items(run: Pass) -> Stream:
        start = time.perf_counter()
        for item in source.open(run):
            if run.record and not isinstance(item, OpError):
                run.record(name, (time.perf_counter() - start) * 1e6 if is_timed else byte_count(item))
            yield item
            start = time.perf_counter()

    return Recipe(items, source.length)
