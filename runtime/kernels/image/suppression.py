"""Kernels of non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.lowering.registry import Array, rule

_Overlap = Callable[[Array, int], Array]
"""The overlap of some boxes with one."""


def _intersection_over_union(boxes: Array, threshold: Array) -> _Overlap:
    if not 0 <= threshold <= 1:
        raise ValueError("iou_threshold must be in [0, 1]")
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)

    def overlap(rest: Array, best: int) -> Array:
        shared = np.maximum(np.minimum(high[rest], high[best]) - np.maximum(low[rest], low[best]), 0).prod(1)
        union = areas[rest] + areas[best] - shared
        return shared / np.where(union > 0, union, 1)

    return overlap


def _select(
    overlap: _Overlap, scores: Array, limit: Array, threshold: Array, least: Array, sigma: Array = 0
) -> tuple[Array, Array]:
    """The chosen boxes and their scores."""
    scores, rest, chosen = scores.copy(), np.flatnonzero(scores > least), list[int]()
    while len(rest) and len(chosen) < limit:
        best = rest[scores[rest].argmax()]
        chosen.append(best)
        rest = rest[rest != best]
        shared = overlap(rest, best)
        if sigma > 0:
            scores[rest] *= np.exp(-0.5 / sigma * shared * shared)
        rest = rest[~(shared >= threshold) & (scores[rest] > least)]
    return np.array(chosen, np.int32), scores[chosen]


def _padded(x: Array, size: Any) -> Array:
    return np.pad(x, [(0, size - len(x))] + [(0, 0)] * (x.ndim - 1))


@rule("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(boxes: Array, scores: Array, limit: Array, threshold: Array, least: Array = -np.inf) -> Array:
    return _select(_intersection_over_union(boxes, threshold), scores, limit, threshold, least)[0]


@rule("NonMaxSuppressionV4")
def suppress_and_count(*operands: Array, pad_to_max_output_size: bool) -> list[Array]:
    return suppress_softly(*operands, 0, pad_to_max_output_size=pad_to_max_output_size)[::2]


@rule("NonMaxSuppressionV5")
def suppress_softly(boxes: Array, scores: Array, *limits: Array, pad_to_max_output_size: bool) -> list[Array]:
    limit, threshold, _, sigma = limits
    if sigma < 0:
        raise ValueError("soft_nms_sigma must be >= 0")
    found = _select(_intersection_over_union(boxes, threshold), scores, *limits)
    return [*(_padded(x, limit) if pad_to_max_output_size else x for x in found), np.array(len(found[0]))]


@rule("NonMaxSuppressionWithOverlaps")
def suppress_given_overlaps(
    overlaps: Array, scores: Array, limit: Array, threshold: Array, least: Array
) -> Array:
    return _select(lambda rest, best: overlaps[rest, best], scores, limit, threshold, least)[0]


@rule("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Array,
    scores: Array,
    each: Array,
    total: Array,
    *thresholds: Array,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Array]:
    batch, count, classes = scores.shape
    boxes = np.broadcast_to(boxes, (batch, count, classes, 4))
    size = int(min(total, int(each) * classes) if pad_per_class else total)
    # Alone of its kind, this op keeps a box whose overlap equals the threshold.
    limits = each, np.nextafter(thresholds[0], np.float32(2)), thresholds[1]
    table, counts = np.zeros((batch, size, 6), np.float32), np.zeros(batch, np.int32)
    for image in range(batch):
        rows = [np.zeros((0, 6))]
        for label in range(classes):
            own = boxes[image, :, label]
            chosen, kept = _select(
                _intersection_over_union(own, thresholds[0]), scores[image, :, label], *limits
            )
            rows.append(np.column_stack([own[chosen], kept, np.full(len(kept), label)]))
        found = np.concatenate(rows)
        found = found[np.argsort(-found[:, 4], kind="stable")[:size]]
        table[image, : len(found)], counts[image] = found, len(found)
    return [table[..., :4].clip(0, 1) if clip_boxes else table[..., :4], table[..., 4], table[..., 5], counts]
