"""Non-maximum suppression: keeping the best of boxes that overlap. Of equal scores, the earlier wins."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope


class Detections(NamedTuple):
    """For each image the best boxes, padded with zeros, and how many there are."""

    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def _scalars(limits: Sequence[Operand]) -> list[Any]:
    return [limit.scalar("each size and threshold") for limit in limits]


def _selection_shape(boxes: Operand, scores: Operand, *limits: Operand) -> Shape:
    count, columns = shapes.with_rank(boxes.shape, 2, "boxes must be 2-D")
    if columns not in (None, 4):
        raise ValueError(f"Dimension must be 4 but is {columns}: boxes must have 4 columns")
    shapes.merge((count,), shapes.with_rank(scores.shape, 1), problem="Each box must have a score")
    _scalars(limits)
    return (None,)


def _padded_shape(
    boxes: Operand, scores: Operand, *limits: Operand, pad_to_max_output_size: bool
) -> list[Shape]:
    chosen = _selection_shape(boxes, scores, *limits)
    return [(limits[0].scalar("max_output_size"),) if pad_to_max_output_size else chosen, ()]


def _scored_shape(*operands: Operand, pad_to_max_output_size: bool) -> list[Shape]:
    chosen, count = _padded_shape(*operands, pad_to_max_output_size=pad_to_max_output_size)
    return [chosen, chosen, count]


def _overlaps_shape(overlaps: Operand, scores: Operand, *limits: Operand) -> Shape:
    sides = shapes.with_rank(scores.shape, 1) * 2
    shapes.merge(overlaps.shape, sides, problem="overlaps must be square, with a row for each score")
    _scalars(limits)
    return (None,)


def _combined_shape(boxes: Operand, scores: Operand, *limits: Operand, pad_per_class: bool) -> list[Shape]:
    batch, count, classes = shapes.with_rank(scores.shape, 3, "scores must be 3-D")
    known: Any = shapes.merge(
        boxes.shape, (batch, count, None, 4), problem="boxes must be [batch, count, q, 4]"
    )
    if classes is not None and known[2] not in (None, 1, classes):
        raise ValueError(
            "third dimension of boxes must be either 1 or equal to the third dimension of scores"
        )
    each, total, *_ = _scalars(limits)
    if any(limit is not None and limit < 1 for limit in (each, total)):
        raise ValueError("max_output_size_per_class and max_total_size must be > 0")
    if pad_per_class:
        total = total and each and classes and min(total, each * classes)
    return [(known[0], total, 4), (known[0], total), (known[0], total), known[:1]]


_define = functools.partial(define, types={"T": (dtypes.float16, dtypes.float32)}, gradient=None, host=True)
_V2 = "boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold"
_V3 = f"{_V2}, score_threshold: T_threshold"
_PADDING = "*, pad_to_max_output_size: bool = False"
NonMaxSuppressionV2 = _define(f"NonMaxSuppressionV2({_V2}) -> int32", shape=_selection_shape)
NonMaxSuppressionV3 = _define(f"NonMaxSuppressionV3({_V3}) -> int32", shape=_selection_shape)
NonMaxSuppressionV4 = _define(
    f"NonMaxSuppressionV4({_V3}, {_PADDING}) -> (int32, int32)", shape=_padded_shape
)
NonMaxSuppressionV5 = _define(
    f"NonMaxSuppressionV5({_V3.replace('T_threshold', 'T')}, soft_nms_sigma: T, {_PADDING}) -> (int32, T, "
    f"int32)",
    shape=_scored_shape,
)
NonMaxSuppressionWithOverlaps = _define(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32,"
    " overlap_threshold: float32, score_threshold: float32) -> int32",
    shape=_overlaps_shape,
    types={},
)
CombinedNonMaxSuppression = _define(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32,"
    " max_total_size: int32, iou_threshold: float32, score_threshold: float32, *, "
    "pad_per_class: bool = False,"
    " clip_boxes: bool = True) -> (float32, float32, float32, int32)",
    shape=_combined_shape,
    types={},
)


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, less those whose overlap with a chosen one reaches the threshold."""
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        return NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold)


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression`, padded with zeros on request, and the number of boxes chosen."""
    with name_scope(name, "non_max_suppression_padded", [boxes, scores]):
        operands = boxes, scores, max_output_size, iou_threshold, score_threshold
        chosen, count = NonMaxSuppressionV4(*operands, pad_to_max_output_size=pad_to_max_output_size)
        return chosen, count


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression`, and the scores. A smaller overlap scales one by exp(-iou**2 / (2 * sigma))."""
    with name_scope(name, "non_max_suppression_with_scores", [boxes, scores]):
        limits = max_output_size, iou_threshold, score_threshold, soft_nms_sigma
        chosen, kept, _ = NonMaxSuppressionV5(boxes, scores, *limits)
        return chosen, kept


def non_max_suppression_with_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression`, given the overlap of each pair of boxes."""
    with name_scope(name, "non_max_suppression_overlaps", [overlaps, scores]):
        return NonMaxSuppressionWithOverlaps(
            overlaps, scores, max_output_size, overlap_threshold, score_threshold
        )


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    """Suppression within each class of each image of a batch, and then the best boxes of all classes."""
    with name_scope(name, "combined_non_max_suppression", [boxes, scores]):
        operands = boxes, scores, max_output_size_per_class, max_total_size, iou_threshold, score_threshold
        return Detections(
            *CombinedNonMaxSuppression(*operands, pad_per_class=pad_per_class, clip_boxes=clip_boxes)
        )
