"""Tells from the graph what computing a dataset's elements involves."""

from __future__ import annotations

import weakref

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.state import VARIABLE_TYPES

_REPEATABLE = {
    "TextLineDataset",
    "TFRecordDataset",
    "FixedLengthRecordDataset",
    "CSVDataset",
    "RandomDataset",
}
_TABLE_READS = {"LookupTableFindV2", "LookupTableSizeV2", "HashTableV2"}
_PACED = {
    "PrefetchDataset",
    "BatchDataset",
    "PaddedBatchDataset",
    "LatencyStatsDataset",
    "BytesProducedStatsDataset",
}
"""Stages whose elements are large already, or that show when an element was taken."""
_ENDLESS = {"RangeDataset", "RandomDataset", "ScanDataset"}
_READS_AHEAD: weakref.WeakKeyDictionary[Operation, tuple[bool, bool]] = weakref.WeakKeyDictionary()


def _upstream(dataset: Tensor) -> set[Operation]:
    """The stages of a dataset, the ops of their functions, and the variables that those read."""
    pending, seen = [dataset.op], {dataset.op}
    while pending:
        op = pending.pop()
        found = {x.op for x in op.inputs if x.dtype is dtypes.variant}
        for region in op.regions:
            found.update(region.ops)
            for captured in region.captures():
                while captured.op.type == "Identity":
                    captured = captured.op.inputs[0]
                if captured.op.type in VARIABLE_TYPES:
                    found.add(captured.op)
        pending += found - seen
        seen |= found
    return seen


def has_state(op: Operation) -> bool:
    """Whether it can matter when, or how often, `op` runs."""
    definition = op.definition
    varies = definition.stateful or definition.writes or definition.is_random or op.type in VARIABLE_TYPES
    return varies and op.type not in _REPEATABLE and op.type != "Assert"


def stateful_ops(dataset: Tensor) -> list[Operation]:
    """What keeps the elements of a dataset from being a function of its files and seeds."""
    found = (op for op in _upstream(dataset) if has_state(op) and op.type not in _TABLE_READS)
    return sorted(found, key=lambda op: op.name)


def _is_barrier(op: Operation) -> bool:
    if op.type == "CacheDataset":
        return constant_value(op.inputs[1]) != b""
    is_unknown = op.type == "Parameter" and op.outputs[0].dtype is dtypes.variant and op.region is not None
    return is_unknown or has_state(op) or op.type in _PACED


def may_read_ahead(stage: Operation, length_is_known: bool) -> bool:
    """Whether a stage can take elements before they are asked for, with no effect but on speed.

    A filter of an endless count may never give another element.
    """
    if stage not in _READS_AHEAD:
        ops = _upstream(stage.inputs[0])
        _READS_AHEAD[stage] = not any(map(_is_barrier, ops)), any(op.type in _ENDLESS for op in ops)
    is_safe, may_be_endless = _READS_AHEAD[stage]
    return is_safe and (length_is_known or not may_be_endless)
