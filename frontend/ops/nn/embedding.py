"""Looking up rows of a table, which may be split into shards."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import dynamic_stitch, gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.selection import unique, where
from graphlift.frontend.ops.array.shaping import fill, ones, ones_like, rank, reshape, shape, zeros_like
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.clipping import clip_by_norm
from graphlift.frontend.ops.math.elementwise import add_n, equal, maximum, minimum, sqrt, square
from graphlift.frontend.ops.math.reductions import cumprod, reduce_prod, reduce_sum
from graphlift.frontend.ops.math.segments import segment_sum, unsorted_segment_sum


def _shards(params: Any) -> list[Any]:
    """A table as a list of its shards. Variables stay as they are, so that their gradients stay sparse."""
    if hasattr(params, "__len__") and hasattr(params, "get_shape"):  # Only a PartitionedVariable is both.
        params = list(params)
    shards = params if isinstance(params, list) else [params]
    if not shards or shards[0] is None or (isinstance(params, tuple) and not params):
        raise ValueError("Need at least one param")
    return [shard if is_tensor(shard) else convert_to_tensor(shard, name="params") for shard in shards]


def _positions(mask: Tensor) -> Tensor:
    return reshape(where(mask), [-1])


def _locate(shards: list[Any], ids: Tensor, strategy: str) -> tuple[Tensor, Tensor]:
    """The shard that holds each id, and its row there."""
    count = len(shards)
    if strategy == "mod":
        return ids % count, ids // count
    if strategy != "div":
        raise ValueError(f"Unrecognized partition strategy: {strategy}")
    total = add_n([shape(shard, out_type=ids.dtype)[0] for shard in shards])
    size, longer = total // count, total % count  # The first shards have one row more.
    # An id out of range goes to the nearest shard, whose gather reports it.
    shard = minimum(maximum(maximum(ids // (size + 1), (ids - longer) // maximum(size, 1)), 0), count - 1)
    return shard, ids - shard * size - minimum(shard, longer)


def _gather_shards(shards: list[Any], ids: Tensor, strategy: str, name: str) -> Tensor:
    owners, rows = _locate(shards, reshape(ids, [-1]), strategy)
    places = [cast(_positions(equal(owners, index)), dtypes.int32) for index in range(len(shards))]
    parts = [gather(shard, gather(rows, place)) for shard, place in zip(shards, places)]
    flat = dynamic_stitch(places, parts, name)
    result = reshape(flat, concat([shape(ids), shape(flat)[1:]], 0))
    row = shapes.merge(*(part.static.shape and part.static.shape[1:] for part in parts))
    result.set_shape(shapes.join(ids.static.shape, row))
    return result


def embedding_lookup(
    params: Any,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: TensorLike = None,
) -> Tensor:
    """The rows of `params` at `ids`, each cut down to the length `max_norm` if that is given.

    A list or a PartitionedVariable has shards, which take the ids in turn ("mod") or in runs ("div").
    Ids are always checked: `validate_indices` has no effect.
    """
    with name_scope(
        name, "embedding_lookup", [*(params if isinstance(params, list) else [params]), ids]
    ) as scope:
        shards, ids = _shards(params), convert_to_tensor(ids, name="ids")
        if len(shards) == 1:
            rows = gather(shards[0], ids, name=scope)
        else:
            rows = _gather_shards(shards, ids, partition_strategy, scope)
        if max_norm is not None:
            first, end = ids.static.rank, rows.static.rank
            axes = (
                sequences.range(rank(ids), rank(rows))
                if first is None or end is None
                else list(range(first, end))
            )
            rows = clip_by_norm(rows, max_norm, axes)
        return identity(rows)


def _down_rows(vector: Tensor, like: Tensor) -> Tensor:
    """`vector`, shaped to broadcast along the first axis of `like`."""
    return reshape(vector, concat([[-1], ones([rank(like) - 1], dtypes.int32)], 0))


def _combine(
    table: Any, ids: Tensor, weights: Tensor | None, combiner: str, total: Any, **lookup: Any
) -> Tensor:
    """The weighted rows at `ids`, pooled by `total`, which sums the entries of each example."""
    if combiner not in ("mean", "sqrtn", "sum"):
        raise ValueError("combiner must be one of 'mean', 'sqrtn' or 'sum'")
    distinct, index = unique(ids)
    rows = gather(embedding_lookup(table, distinct, **lookup), index)
    if rows.dtype in (dtypes.float16, dtypes.bfloat16):
        rows = cast(rows, dtypes.float32)
    scales = _down_rows(ones_like(ids, rows.dtype) if weights is None else cast(weights, rows.dtype), rows)
    result = total(rows * scales)
    if combiner != "sum":
        divisor = total(scales) if combiner == "mean" else sqrt(total(square(scales)))
        result /= maximum(divisor, 1) if weights is None else divisor
    result.set_shape(rows.static.shape and (None, *rows.static.shape[1:]))
    return result


def embedding_lookup_sparse(
    params: Any,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike = None,
) -> Tensor:
    """For each row of `sp_ids`, the weighted "sum", "mean" (the default) or "sqrtn" of its embeddings."""
    if not isinstance(sp_ids, SparseTensor):
        raise TypeError("sp_ids must be SparseTensor")
    if not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_weights must be either None or SparseTensor")
    weights = None if sp_weights is None else sp_weights.values
    if weights is not None:
        weights.shape.assert_is_compatible_with(sp_ids.values.shape)
    with name_scope(name, "embedding_lookup_sparse", [sp_ids]) as scope:
        examples = sp_ids.indices[:, 0]
        result = _combine(
            params,
            sp_ids.values,
            weights,
            combiner or "mean",
            lambda x: segment_sum(x, examples),
            partition_strategy=partition_strategy,
            max_norm=max_norm,
        )
        return identity(result, scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: TensorLike = None,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis of ids of any rank, which skips negative ids.

    Unless it sums, it also skips weights that are not positive. An example with nothing left gets the
    embedding of `default_id`, or zeros.
    """
    with name_scope(name, "embedding_lookup", [sparse_ids, sparse_weights]) as scope:
        leading = sparse_ids.dense_shape[:-1]
        count = reduce_prod(leading)
        examples = reduce_sum(sparse_ids.indices[:, :-1] * cumprod(leading, exclusive=True, reverse=True), 1)
        valid = sparse_ids.values >= 0
        if sparse_weights is not None and combiner != "sum":
            valid &= sparse_weights.values > 0
        is_empty = equal(unsorted_segment_sum(cast(valid, dtypes.int32), examples, count), 0)
        kept, empty = _positions(valid), _positions(is_empty)

        def filled(values: Tensor, default: int) -> Tensor:
            return concat([gather(values, kept), fill(shape(empty), cast(default, values.dtype))], 0)

        examples = concat([gather(examples, kept), empty], 0)
        flat = _combine(
            embedding_weights,
            filled(sparse_ids.values, default_id or 0),
            None if sparse_weights is None else filled(sparse_weights.values, 1),
            combiner or "mean",
            lambda x: unsorted_segment_sum(x, examples, count),
            partition_strategy=partition_strategy,
            max_norm=max_norm,
        )
        if default_id is None:
            flat = where(is_empty, zeros_like(flat), flat)
        result = reshape(flat, concat([cast(leading, dtypes.int32), shape(flat)[1:]], 0), scope)
        row = flat.static.shape and flat.static.shape[1:]
        result.set_shape(shapes.join(shapes.unknown_sizes(leading.static.size), row))
        return result


def safe_embedding_lookup_sparse_v2(
    embedding_weights: Any,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    max_norm: TensorLike = None,
    name: str | None = None,
) -> Tensor:
    """`safe_embedding_lookup_sparse` of shards that take the ids in runs."""
    return safe_embedding_lookup_sparse(**locals())
