"""Counting how often values occur."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import ones_like, reshape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.math.elementwise import floor, maximum, minimum
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_max
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.weighting import remove_squeezable_dimensions


def _provided(holds: Tensor, problem: str, x: Tensor) -> Tensor:
    return with_dependencies([Assert(reduce_all(holds), [problem])], x)


def bincount(
    arr: TensorLike,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
) -> Tensor:
    """How often each integer from 0 occurs, or the sum of its `weights`. `maxlength` cuts it short."""
    with name_scope(None, "bincount", [arr]):
        ids = convert_to_tensor(arr, dtypes.int32, "arr")
        length = maximum(reduce_max(ids) + 1, 0 if minlength is None else minlength)
        length = length if maxlength is None else minimum(length, maxlength)
        ids = _provided(ids >= 0, "Input arr must be non-negative!", ids)
        amounts = ones_like(ids, dtype) if weights is None else weights
        counts = unsorted_segment_sum(amounts, minimum(ids, length), length + 1)[:-1]
        if weights is None:
            counts.set_shape([None])
        return counts


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """How often each label (the row) met each prediction (the column), or the sum of their `weights`."""
    with name_scope(name, "confusion_matrix", [labels, predictions]):
        rows, columns = remove_squeezable_dimensions(*(cast(x, dtypes.int64) for x in (labels, predictions)))
        both = shapes.merge(
            rows.static.shape, columns.static.shape, problem="Each label must have a prediction"
        )
        if both and both[1:] == (1,):
            rows, columns = rows[:, 0], columns[:, 0]
        highest = maximum(reduce_max(rows), reduce_max(columns))
        count = highest + 1 if num_classes is None else cast(num_classes, dtypes.int64)
        cells = rows * count + columns
        for side, ids in (("labels", rows), ("predictions", columns)):
            cells = _provided(ids >= 0, f"`{side}` contains negative values", cells)
            cells = _provided(
                ids < count, f"`{side}` out of bound: x < y must hold for y = num_classes", cells
            )
        amounts = ones_like(cells, dtype) if weights is None else cast(weights, dtype)
        return reshape(unsorted_segment_sum(amounts, cells, count * count), [count, count])


def _bins(values: TensorLike, value_range: TensorLike, nbins: Any) -> Tensor:
    values = convert_to_tensor(values, name="values")
    ends = convert_to_tensor(value_range, values.dtype, "value_range")
    (length,) = shapes.with_rank(ends.static.shape, 1, "value_range should be a vector")
    if length not in (None, 2):
        raise ValueError(f"Dimension must be 2 but is {length}: value_range is a low and a high end")
    count = cast(nbins, dtypes.float64)
    known = count.static.scalar("nbins")
    if known is not None and known <= 0:
        raise ValueError(f"Requires nbins > 0: {known:.0f}")
    ends = _provided(ends[0] < ends[1], "value_range should satisfy value_range[0] < value_range[1]", ends)
    width = cast(ends[1] - ends[0], dtypes.float64) / count
    places = floor(cast(maximum(values, ends[0]) - ends[0], dtypes.float64) / width)
    return cast(clip_by_value(places, 0, count - 1), dtypes.int32)


def histogram_fixed_width_bins(
    values: TensorLike, value_range: TensorLike, nbins: Any = 100, dtype: Any = dtypes.int32, name: Any = None
) -> Tensor:
    """For each value, its bin in `histogram_fixed_width`. As in TensorFlow, `dtype` has no effect."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range]):
        values = convert_to_tensor(values, name="values")
        ends = convert_to_tensor(value_range, values.dtype, "value_range")
        # Unlike the histogram, this rounds in the values' own precision.
        shares = (values - ends[0]) / (ends[1] - ends[0])
        count = cast(nbins, shares.dtype)
        return cast(clip_by_value(floor(count * shares), 0, count - 1), dtypes.int32)


def histogram_fixed_width(
    values: TensorLike, value_range: TensorLike, nbins: Any = 100, dtype: Any = dtypes.int32, name: Any = None
) -> Tensor:
    """How many values fall in each of `nbins` equal parts of a range. Those outside count for the ends."""
    with name_scope(name, "histogram_fixed_width", [values, value_range]):
        bins = reshape(_bins(values, value_range, nbins), [-1])
        return unsorted_segment_sum(ones_like(bins, dtype), bins, nbins)
