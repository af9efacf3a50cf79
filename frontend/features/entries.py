"""The values of a categorical feature, and their grouping into bags whose shapes do not follow the data.

A dense feature stays dense, with a mask for its missing values. A sparse one is padded on the host to one of
a few lengths. Either way a model compiles for a batch size, and not for each number of values in a batch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import int32, int64
from graphlift.frontend.gradients.registry import RegisterGradient
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.gathering import gather, gather_nd, one_hot
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.selection import where, where_v2
from graphlift.frontend.ops.array.shaping import expand_dims, fill, ones_like, reshape, shape
from graphlift.frontend.ops.basic import cast, identity_n
from graphlift.frontend.ops.features import PadEntries, SumRepeats
from graphlift.frontend.ops.math import elementwise as math
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.reductions import (
    cumprod,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_prod,
    reduce_sum,
)
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.variables.partitioned import PartitionedVariable

COMBINERS = ("mean", "sqrtn", "sum")


def leading(sizes: Tensor, axes: int) -> Tensor:
    """The first sizes of a shape, as a vector whose length is known even if the rank is not."""
    first = sizes[:axes]
    first.set_shape([axes])
    return first


def flattened(x: Tensor, axes: int = 1) -> Tensor:
    """`x` with all that follows its first `axes` axes made into one axis."""
    if x.shape.ndims == axes + 1:
        return x
    sizes = shape(x)
    return reshape(x, concat([leading(sizes, axes), reduce_prod(sizes[axes:], keepdims=True)], 0))


class Entries(NamedTuple):
    """Any number of values for each example, perhaps weighted."""

    values: Tensor
    present: Tensor | None = None
    """For a dense feature: which of the values count. None if all do."""
    layout: SparseTensor | None = None
    """For a sparse feature: where the values are."""
    weights: Tensor | None = None

    @classmethod
    def of(cls, x: Tensor | SparseTensor) -> Entries:
        """A feature's values. In a dense one, '' and -1 stand for a missing value, as does 0 among floats."""
        if isinstance(x, SparseTensor):
            return cls(x.values, layout=x)
        if x.dtype.is_unsigned:
            return cls(x)
        return cls(x, math.not_equal(x, "" if x.dtype is dtypes.string else -x.dtype.is_integer))

    def mask(self) -> Tensor:
        """Which of the values count."""
        return fill(shape(self.values), True) if self.present is None else self.present

    def sparse(self) -> SparseTensor:
        """The values that are present, without the weights."""
        if self.layout is not None:
            return SparseTensor(self.layout.indices, self.values, self.layout.dense_shape)
        indices = where(self.mask())
        return SparseTensor(indices, gather_nd(self.values, indices), shape(self.values, out_type=int64))

    def bags(self, axes: int | None) -> Bags:
        """These ids, with a bag for each place along the first `axes` axes; for None, along all."""
        if self.layout is None:
            assert axes is not None
            ids = flattened(self.values, axes)
            present = flattened(self.mask(), axes)
            weights = None if self.weights is None else reshape(self.weights, shape(ids))
            return Bags(ids, weights, present, None, leading(shape(ids), axes))
        sizes = self.layout.dense_shape if axes is None else leading(self.layout.dense_shape, axes)
        # The sizes reach the device as a shape. As values, all of dense_shape would key the executable.
        given = [fill(sizes, False), self.layout.indices, self.values]
        grid, indices, ids, *rest = PadEntries(given if self.weights is None else [*given, self.weights])
        owners = indices[:, 0]
        present = owners >= 0
        if axes != 1:
            strides = cumprod(shape(grid, out_type=int64), exclusive=True, reverse=True)
            owners = reduce_sum(indices[:, :axes] * strides, 1)
        return Bags(ids, rest[0] if rest else None, present, owners, shape(grid))


@RegisterGradient("SumRepeatedRows")
def _sum_repeated_rows(op: Operation, gradient: Any, _: Any) -> tuple[Tensor, None]:
    return SumRepeats(convert_to_tensor(gradient), op.inputs[1]), None


def _rows(table: Any, ids: Tensor, max_norm: Any) -> Tensor:
    """`embedding_lookup`, with shapes that do not follow how many ids each part of the table holds."""
    if not isinstance(table, PartitionedVariable) or len(table) == 1:
        return embedding_lookup(table, ids, max_norm=max_norm)
    found, start, last = [], 0, table.shape.as_list()[0] - 1
    clipped = math.minimum(ids, last)  # An id past the end goes to the last part, which reports it.
    for part in table:
        end = start + part.shape.as_list()[0]
        inside = (clipped >= start) & (clipped < end)
        places = (ids - start) * cast(inside, int64)
        places = where_v2(inside, places, reduce_max(places))
        # All the places, or none, so that a part which holds no id has no row looked up.
        places = gather(places[None], where(reduce_any(inside)[None])[:, 0])
        rows = reduce_sum(embedding_lookup(part, places, max_norm=max_norm), 0)
        found.append(rows * expand_dims(cast(inside, rows.dtype), -1))
        start = end
    return math.add_n(found)


class Bags(NamedTuple):
    """Ids in groups. The first four fields have one shape."""

    ids: Tensor
    weights: Tensor | None
    present: Tensor
    owners: Tensor | None
    """The bag of each id, by its flat position. None if the bags are the rows of `ids`."""
    sizes: Tensor
    """The shape in which the bags are laid out."""

    def _laid_out(self, flat: Tensor, *width: Any) -> Tensor:
        return reshape(flat, concat([self.sizes, stack(list(width))], 0) if width else self.sizes)

    def total(self, x: Tensor, width: int | None = None) -> Tensor:
        """Each bag's sum of `x`, which has a scalar, or a vector of `width`, for each id."""
        if self.owners is None:
            return reduce_sum(x, -1 if width is None else -2)
        sums = unsorted_segment_sum(x, self.owners, reduce_prod(self.sizes))
        return self._laid_out(sums, *([] if width is None else [width]))

    def any(self, mask: Tensor) -> Tensor:
        """Whether `mask` is true for some id of each bag."""
        return self.total(cast(mask, int32)) > 0

    def lengths(self) -> Tensor:
        """For bags laid out as [example, step]: how far the steps that have a value reach."""
        return reach(self.any(self.present))

    def _scales(self, valid: Tensor, dtype: Any) -> Tensor:
        if self.weights is None:
            return cast(valid, dtype)
        return where_v2(valid, cast(self.weights, dtype), convert_to_tensor(0, dtype))

    def counts(self, depth: int) -> Tensor:
        """For each bag, the total weight of each id below `depth`."""
        valid = self.present & (self.ids >= 0) & (self.ids < depth)
        scales = self._scales(valid, dtypes.float32)
        if self.owners is None:
            return self.total(one_hot(self.ids, depth) * expand_dims(scales, -1), depth)
        places = where_v2(valid, self.owners * depth + self.ids, convert_to_tensor(-1, int64))
        return self._laid_out(unsorted_segment_sum(scales, places, reduce_prod(self.sizes) * depth), depth)

    def embed(self, table: Any, combiner: str, max_norm: Any = None) -> Tensor:
        """Each bag's rows of `table`, combined. Negative ids are skipped, and an empty bag gets zeros."""
        if combiner not in COMBINERS:
            raise ValueError(f"combiner must be one of 'mean', 'sqrtn' or 'sum', not {combiner!r}")
        valid = self.present & (self.ids >= 0)
        if self.weights is not None and combiner != "sum":
            valid &= self.weights > 0
        occupied = self.any(valid)
        # Momentum and Ftrl move every row that is looked up, even with a zero gradient. So the gaps look up
        # a row that TensorFlow would: row 0 if a bag is empty, and else one of the batch's own.
        ids = self.ids * cast(valid, int64)
        spare = math.maximum(reduce_max(ids), 0) * cast(reduce_all(occupied), int64)
        ids = where_v2(valid, ids, spare)
        rows = _rows(table, ids, max_norm)
        # TensorFlow's gradient has one slice for each distinct id, which matters to its norm.
        with rows.graph.gradient_override_map({"IdentityN": "SumRepeatedRows"}):
            rows, _ = identity_n([rows, ids])
        scales = self._scales(valid, rows.dtype)
        pooled = self.total(rows * expand_dims(scales, -1), table.get_shape().as_list()[1])
        if combiner == "sum":
            return pooled
        divisor = self.total(scales if combiner == "mean" else math.square(scales))
        divisor = where_v2(occupied, divisor, ones_like(divisor))
        return pooled / expand_dims(divisor if combiner == "mean" else math.sqrt(divisor), -1)


def reach(occupied: Tensor) -> Tensor:
    """For each row of a boolean matrix, one more than the last place that is true, or 0."""
    steps = cast(sequences.range(shape(occupied)[1]) + 1, int64)
    return math.maximum(reduce_max(cast(occupied, int64) * steps, 1), 0)
