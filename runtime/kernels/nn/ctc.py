"""Kernels that lay out the labels of the CTC loss, and decode logits. The last class is the blank."""

from __future__ import annotations

import bisect
import heapq
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.nn.activations import log_softmax
from graphlift.runtime.kernels.sparse.rows import check_indices, from_rows, rows_of

_LEAST_WIDTH = 8


def _merged(labels: Iterable[int]) -> list[int]:
    return [label for label, _ in itertools.groupby(labels)]


@rule("CTCLabelRows")
def label_rows(
    indices: Array, values: Array, batch: Array, classes: Array, *, collapse: bool
) -> tuple[Array, Array]:
    check_indices(indices, np.array([batch, indices[:, 1].max(initial=0) + 1]))
    if (values < 0).any():
        raise ValueError(f"All labels must be nonnegative integers, but one is {values.min()}")
    rows, blank = {}, int(classes) - 1
    for (index,), given in rows_of(indices, values).items():
        row = list(itertools.takewhile(lambda label: label < blank, given))
        if min(given[len(row) :], default=blank) < blank:
            raise ValueError(
                "Saw a non-null label following a null label (index >= num_classes - 1), "
                f"batch: {index} num_classes: {classes} labels: {given}"
            )
        rows[index] = _merged(row) if collapse else row
    if not batch:
        raise ValueError("batch_size must not be 0")
    if len(rows) < batch:
        raise ValueError(f"Labels length is zero in batch {min(set(range(int(batch))) - rows.keys())}")
    width = 1 << (max([_LEAST_WIDTH, *map(len, rows.values())]) - 1).bit_length()
    labels, lengths = np.zeros((int(batch), width), np.int32), np.zeros(int(batch), np.int32)
    for index, row in rows.items():
        labels[index, : len(row)], lengths[index] = row, len(row)
    return labels, lengths


def _sequences(inputs: Array, lengths: Array) -> list[Array]:
    for index in np.flatnonzero(lengths > len(inputs)):
        problem = f"sequence_length({index}) <= {len(inputs)} is needed, but it is {lengths[index]}"
        raise errors.FailedPreconditionError(None, None, problem)
    return [inputs[: max(length, 0), index] for index, length in enumerate(lengths)]


@rule("CTCGreedyDecoder")
def decode_greedily(inputs: Array, lengths: Array, *, merge_repeated: bool) -> tuple[Array, ...]:
    sequences, blank = _sequences(inputs, lengths), inputs.shape[2] - 1
    paths = (frames.argmax(1).tolist() for frames in sequences)
    rows = [[x for x in (_merged(path) if merge_repeated else path) if x != blank] for path in paths]
    return *from_rows(rows, np.int64), np.array([-x.max(1).sum() for x in sequences]).reshape(-1, 1)


class _Prefix:
    """Some labels, with the log probability of the frames so far spelling them: in all, and by their end."""

    __slots__ = ("by_blank", "by_label", "children", "label", "parent", "total")

    def __init__(self, parent: Any, label: int) -> None:
        self.parent, self.label = parent, label
        self.children: dict[int, _Prefix] = {}
        self.total = self.by_blank = self.by_label = -math.inf

    def labels(self) -> list[int]:
        labels, prefix = [], self
        while prefix.parent:
            labels.append(prefix.label)
            prefix = prefix.parent
        return labels[::-1]


def _log_sum(a: float, b: float) -> float:
    return max(a, b) if -math.inf in (a, b) else max(a, b) + math.log1p(math.exp(-abs(a - b)))


def _advance(beam: list[_Prefix], frame: Array, width: int) -> list[_Prefix]:
    """The beam after one more frame, best first."""
    odds, likeliest = frame.tolist(), np.argsort(-frame[:-1]).tolist()
    costs = [-odds[label] for label in likeliest]
    before = {prefix: (prefix.total, prefix.by_blank) for prefix in beam}
    followers: dict[_Prefix, list[int]] = {}
    for prefix in beam:
        if prefix.parent in before:
            followers.setdefault(prefix.parent, []).append(prefix.label)
            entering = before[prefix.parent][prefix.label == prefix.parent.label]
            prefix.by_label = _log_sum(prefix.by_label, entering)
        prefix.by_label += odds[prefix.label]
        prefix.by_blank = prefix.total + odds[-1]
        prefix.total = _log_sum(prefix.by_blank, prefix.by_label)
    ages = itertools.count(0, -1)
    heap = sorted((prefix.total, next(ages), prefix) for prefix in beam)

    def bar() -> float:
        return heap[0][0] if len(heap) == width else -math.inf

    for prefix in beam:
        if prefix not in before:
            continue
        total, least = before[prefix][0], bar()
        if total <= least:
            break
        hopeful = likeliest[: bisect.bisect_left(costs, total - least)]
        for label in sorted({*hopeful, *followers.get(prefix, ())}):
            child = prefix.children.get(label)
            if child and child.total > -math.inf:
                continue
            score = odds[label] + before[prefix][label == prefix.label]
            if score <= bar():
                # As in TensorFlow, a prefix that was pushed out and fails to return is not extended either.
                before.pop(child, None)  # type: ignore[arg-type]
                continue
            child = child or prefix.children.setdefault(label, _Prefix(prefix, label))
            child.total, child.by_label, child.by_blank = score, score, -math.inf
            if len(heap) == width:
                heapq.heappop(heap)[2].total = -math.inf
            heapq.heappush(heap, (score, next(ages), child))
    return [prefix for *_, prefix in sorted(heap, reverse=True)]


@rule("CTCBeamSearchDecoder")
def search_beams(
    inputs: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    if top_paths > beam_width:
        raise ValueError("requested more paths than the beam width.")
    paths: list[list[list[int]]] = [[] for _ in range(top_paths)]
    scores = np.zeros((len(lengths), top_paths))
    for index, frames in enumerate(_sequences(inputs, lengths)):
        beam = [_Prefix(None, -1)]
        beam[0].total = beam[0].by_blank = 0.0
        for frame in log_softmax(np, frames):
            beam = _advance(beam, frame, beam_width)
        if len(beam) < top_paths:
            raise ValueError("Less leaves in the beam search than requested.")
        for rank, prefix in enumerate(beam[:top_paths]):
            paths[rank].append(_merged(prefix.labels()) if merge_repeated else prefix.labels())
            scores[index, rank] = prefix.total
    return [*itertools.chain(*zip(*(from_rows(rows, np.int64) for rows in paths))), scores]
