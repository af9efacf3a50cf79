"""Reading and placing elements by index: gather, scatter_nd, one_hot, partition and stitch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, NUMBER
from graphlift.frontend.gradients import vjp
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import broadcast_to, reshape, shape, size, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences


def _gather_shape(params: Operand, indices: Operand, axis: Operand, *, batch_dims: int) -> Shape:
    along = axis.scalar("axis")
    shapes.with_rank_at_least(params.shape, 1, "params must be at least 1 dimensional")
    if params.shape is None or indices.shape is None:
        return None
    rank = len(indices.shape)
    if not -rank <= batch_dims <= rank:
        raise ValueError(f"Expected batch_dims in the range [{-rank}, {rank}], but got {batch_dims}")
    batch_dims += rank if batch_dims < 0 else 0
    if along is None:
        return shapes.unknown_sizes(len(params.shape) + rank - batch_dims - 1)
    problem = f"Expected axis in the range [{-len(params.shape)}, {len(params.shape)}), but got {along}"
    shapes.with_rank_at_least(params.shape, -along if along < 0 else along + 1, problem)
    along %= len(params.shape)
    if along < batch_dims:
        raise ValueError(f"batch_dims ({batch_dims}) must be less than or equal to axis ({along}).")
    problem = "params and indices must have the same batch dimensions"
    batch = shapes.merge(params.shape[:batch_dims], indices.shape[:batch_dims], problem=problem)
    return shapes.join(
        batch, params.shape[batch_dims:along], indices.shape[batch_dims:], params.shape[along + 1 :]
    )


def _gather_known(params: np.ndarray, indices: np.ndarray, axis: np.ndarray, *, batch_dims: int) -> Any:
    if batch_dims or (indices < 0).any():
        raise ValueError("left to the rule")
    return np.take(params, indices, int(axis))


def _rows_gradient(op: Operation, gradient: Any) -> IndexedSlices:
    params, indices = op.inputs[:2]
    dense_shape, count = shape(params), reshape(size(indices), [1])
    values = reshape(gradient, concat([count, dense_shape[1:]], 0))
    return IndexedSlices(values, reshape(indices, count), dense_shape)


def _gather_gradient(op: Operation, gradient: Any) -> Any:
    if op.attrs["batch_dims"] == 0 and op.inputs[2].static.scalar("axis") == 0:
        return _rows_gradient(op, gradient), None, None
    return vjp.generic_gradient(op, gradient)


def _gather_nd_gradient(op: Operation, gradient: Any) -> Any:
    # Optimizers treat sparse gradients differently, so these are sparse just where TensorFlow's are.
    if (op.inputs[1].static.shape or ())[1:] == (1,):
        return _rows_gradient(op, gradient), None
    return vjp.generic_gradient(op, gradient)


def picked_shape(params: Shape, indices: Shape) -> Shape:
    """The shape of what `indices`, whose last axis holds coordinates, picks out of `params`."""
    shapes.with_rank_at_least(indices, 1, "indices must be at least a vector")
    if params is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(params):
        raise ValueError(
            f"indices.shape[-1] must be <= params.rank, but saw indices shape: {shapes.describe(indices)} "
            f"and params shape: {shapes.describe(params)}"
        )
    return indices[:-1] + params[indices[-1] :]


def _gather_nd_shape(params: Operand, indices: Operand) -> Shape:
    shapes.with_rank_at_least(params.shape, 1, "params must be at least a vector")
    return picked_shape(params.shape, indices.shape)


def require_updates_fit(target: Shape, indices: Shape, updates: Shape, name: str) -> None:
    """Raise unless `updates` is shaped like what `indices` picks out of `target`, which is called `name`."""
    picked = picked_shape(target, indices)
    if picked is None or indices is None or updates is None:
        return
    outer, given = len(indices) - 1, f"must match those of updates.shape={shapes.describe(updates)}"
    problem = f"The outer {outer} dimensions of indices.shape={shapes.describe(indices)} {given}"
    shapes.merge(picked[:outer], updates[:outer], problem=problem)
    problem = f"The inner {len(picked) - outer} dimensions of {name}.shape={shapes.describe(target)} {given}"
    shapes.merge(picked[outer:], updates[outer:], problem=problem)


def _scattered_shape(target: Shape, indices: Operand, updates: Operand) -> Shape:
    shapes.with_rank_at_least(target, 1, "Output must be at least 1-D")
    if indices.size == 0 and updates.size == 0:
        return target
    if shapes.product(target) == 0 and updates.size:
        raise ValueError("Indices and updates specified for empty output shape")
    require_updates_fit(target, indices.shape, updates.shape, "output")
    return target


def _one_hot_shape(
    indices: Operand, depth: Operand, on_value: Operand, off_value: Operand, *, axis: int
) -> Shape:
    count = depth.scalar("depth")
    on_value.scalar("on_value")
    off_value.scalar("off_value")
    if count is not None and count < 0:
        raise ValueError(f"depth must be non-negative, got: {count}")
    if axis < -1:
        raise ValueError(f"axis must be >= -1, but is {axis}")
    if indices.shape is None:
        return None
    axis = shapes.wrap_axis(axis, len(indices.shape) + 1)
    return (*indices.shape[:axis], count, *indices.shape[axis:])


def _element_shape(data: Operand, indices: Operand, name: str) -> Shape:
    """The shape of the slice of `data` that goes with one index."""
    if data.shape is None or indices.shape is None:
        return None
    rank = len(indices.shape)
    shapes.merge(data.shape[:rank], indices.shape, problem=f"data.shape must start with {name}.shape")
    return data.shape[rank:]


def _partition_shape(data: Operand, partitions: Operand, *, num_partitions: int) -> list[Shape]:
    if num_partitions < 1:
        raise ValueError(f"num_partitions must be at least 1, but is {num_partitions}")
    return [shapes.join((None,), _element_shape(data, partitions, "partitions"))] * num_partitions


def _partition_gradient(op: Operation, *gradients: Any) -> tuple[Tensor, None]:
    data, partitions = op.inputs
    places = reshape(sequences.range(size(partitions)), shape(partitions))
    parts = [zeros_like(y) if g is None else convert_to_tensor(g) for y, g in zip(op.outputs, gradients)]
    return reshape(
        dynamic_stitch(dynamic_partition(places, partitions, len(parts)), parts), shape(data)
    ), None


def _stitch_shape(indices: list[Operand], data: list[Operand]) -> Shape:
    elements = (_element_shape(part, places, "indices") for places, part in zip(indices, data))
    element = shapes.merge(*elements, problem="The slices of all data must have one shape")
    values: list[Any] = [places.value for places in indices]
    is_known = all(value is not None for value in values)
    rows = 1 + max(int(value.max(initial=-1)) for value in values) if is_known else None
    return shapes.join((rows,), element)


def _stitch_gradient(op: Operation, gradient: Any) -> list[Tensor | None]:
    count, dense = op.attrs["N"], convert_to_tensor(gradient)
    return [*[None] * count, *(gather(dense, places) for places in op.inputs[:count])]


def _unravel_shape(indices: Operand, dims: Operand) -> Shape:
    if indices.rank not in (None, 0, 1):
        raise ValueError(f"The indices can only be scalar or vector, got {shapes.describe(indices.shape)}")
    return shapes.join(shapes.with_rank(dims.shape, 1, "dims must be a vector"), indices.shape)


_INDICES = {"Tindices": INDEX}
_SCATTERED = {"T": (*NUMBER, dtypes.bool, dtypes.string), **_INDICES}
GatherV2 = define(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis, *, batch_dims: int = 0) -> Tparams",
    shape=_gather_shape,
    types={"Taxis": INDEX, **_INDICES},
    constant=["axis"],
    known=_gather_known,
    gradient=_gather_gradient,
    linear=True,
)
GatherNd = define(
    "GatherNd(params: Tparams, indices: Tindices) -> Tparams",
    shape=_gather_nd_shape,
    types=_INDICES,
    gradient=_gather_nd_gradient,
    linear=True,
)
ScatterNd = define(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> T",
    shape=lambda indices, updates, shape: _scattered_shape(shapes.sizes_from(shape), indices, updates),
    types=_SCATTERED,
    constant=["shape"],
    linear=True,
)
OneHot = define(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T, *, axis: int = -1) -> T",
    shape=_one_hot_shape,
    types={"TI": (dtypes.uint8, *INDEX)},
    constant=["depth"],
    gradient=None,
)
DynamicPartition = define(
    "DynamicPartition(data: T, partitions: int32, *, num_partitions: int) -> num_partitions * T",
    shape=_partition_shape,
    gradient=_partition_gradient,
    host=True,
)
DynamicStitch = define(
    "DynamicStitch(indices: N * int32, data: N * T) -> T",
    shape=_stitch_shape,
    gradient=_stitch_gradient,
    host=True,
)
UnravelIndex = define(
    "UnravelIndex(indices: Tidx, dims: Tidx) -> Tidx", shape=_unravel_shape, types={"Tidx": INDEX}
)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`; the first `batch_dims` axes of both go in step.

    `validate_indices` has no effect: indices are always checked.
    """
    return GatherV2(params, indices, batch_dims if axis is None else axis, batch_dims=batch_dims, name=name)


def _ranked(indices: TensorLike, function: str) -> tuple[Tensor, int]:
    tensor = convert_to_tensor(indices, name="indices")
    if tensor.static.rank is None:
        raise ValueError(f"{function} does not allow indices with unknown shape.")
    return tensor, tensor.static.rank


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    """`gather` in which all but the last axis of `indices` are batch axes."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices, rank = _ranked(indices, "batch_gather")
        return gather(params, indices, batch_dims=rank - 1)


def gather_nd(
    params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0
) -> Tensor:
    """The slices of `params` at the coordinates in the last axis of `indices`."""
    known = np.asarray(constant_value(batch_dims))
    if known.dtype.kind not in "iub" or known.size != 1:
        raise TypeError(f"batch_dims must be an int; got {batch_dims!r}")
    batch_dims = int(known.item())
    if batch_dims == 0:
        return GatherNd(params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        indices, rank = _ranked(indices, "gather_nd with batch_dims")
        if not 0 < batch_dims < rank:
            raise ValueError(f"batch_dims = {batch_dims} must be in [0, rank(indices) = {rank})")
        column_shape, sizes = concat([shape(indices)[:-1], [1]], 0), shape(params)
        places = (
            reshape(cast(sequences.range(sizes[axis]), indices.dtype), [-1] + [1] * (rank - axis - 1))
            for axis in range(batch_dims)
        )
        return GatherNd(params, concat([*(broadcast_to(p, column_shape) for p in places), indices], -1))


def batch_gather_nd(
    params: TensorLike, indices: TensorLike, batch_dims: int, name: str | None = None
) -> Tensor:
    """`gather_nd`, with its arguments in another order."""
    return gather_nd(params, indices, name, batch_dims)


def scatter_nd(
    indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None
) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    return ScatterNd(indices, updates, shape, name=name)


def _tensor_scatter(op_type: str, doc: str) -> Callable[..., Tensor]:
    build = define(
        f"{op_type}(tensor: T, indices: Tindices, updates: T) -> T",
        shape=lambda tensor, indices, updates: _scattered_shape(tensor.shape, indices, updates),
        types=_SCATTERED,
        linear=True,
    )

    def function(
        tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        return build(tensor, indices, updates, name=name)

    function.__name__, function.__doc__ = op_type, doc
    return function


tensor_scatter_add = _tensor_scatter("TensorScatterAdd", "`tensor` plus `updates` at `indices`.")
tensor_scatter_sub = _tensor_scatter("TensorScatterSub", "`tensor` minus `updates` at `indices`.")
tensor_scatter_update = _tensor_scatter("TensorScatterUpdate", "`tensor`, but for `updates` at `indices`.")


def _keeps_dtype(value: TensorLike, wanted: Any) -> bool:
    """A tensor does, and so does a NumPy value that the `wanted` dtype would cut."""
    if isinstance(value, np.ndarray | np.generic) and wanted is not None:
        return not np.can_cast(value.dtype, wanted.numpy, "same_kind")
    return hasattr(value, "dtype")


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike = None,
    off_value: TensorLike = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A new axis of size `depth` that is on (1) at each index, and off (0) elsewhere, or all along it."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
        on, off = (
            None if v is None else convert_to_tensor(v, None if _keeps_dtype(v, dtype) else dtype, label)
            for v, label in ((on_value, "on_value"), (off_value, "off_value"))
        )
        found = [value.dtype.base_dtype for value in (on, off) if value is not None]
        dtype = dtype or next(iter(found), dtypes.float32)
        if any(other is not dtype for other in found):
            raise TypeError(f"on_value and off_value must both have the dtype {dtype.name}, not {found}")
        return OneHot(
            indices, depth, 1 if on is None else on, 0 if off is None else off, axis=axis, T=dtype, name=scope
        )


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The slices of `data`, dealt out in order to the results that `partitions` names."""
    return DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(
    indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """One tensor with the slices of each `data[m]` in the rows `indices[m]`. The last to name a row wins."""
    return DynamicStitch(indices, data, name=name)


def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Tensor:
    """The coordinates, one row for each axis, of flat `indices` into a tensor of shape `dims`."""
    return UnravelIndex(indices, dims, name=name)
