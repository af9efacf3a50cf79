"""Products, sums and reductions of SparseTensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, NUMBER, int32, int64
from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import elementwise, reductions, segments, sequences
from graphlift.frontend.ops.math.complex_numbers import conj
from graphlift.frontend.ops.sparse.conversion import as_sparse, count_and_rank, sparse_tensor_to_dense
from graphlift.frontend.ops.sparse.layout import SparseReorder, checked, joined, sparse_reorder, sparse_retain


def _matmul_shape(
    indices: Operand, values: Operand, a_shape: Operand, b: Operand, *, adjoint_a: bool, adjoint_b: bool
) -> Shape:
    count_and_rank(indices, values, a_shape)
    rows, inner = shapes.with_rank(shapes.sizes_from(a_shape), 2)[:: -1 if adjoint_a else 1]
    b_inner, columns = shapes.with_rank(b.shape, 2)[:: -1 if adjoint_b else 1]
    shapes.merge_size(inner, b_inner)
    return rows, columns


def _matmul_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    """Made of ops that NumPy can run, so that a changing number of entries compiles nothing."""
    indices, values, a_shape, b = op.inputs
    adjoint_a, adjoint_b = op.attrs["adjoint_a"], op.attrs["adjoint_b"]
    for_b = SparseTensorDenseMatMul(indices, values, a_shape, gradient, adjoint_a=not adjoint_a)
    rows, columns = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
    products = gather(gradient, rows) * gather(transpose(b) if adjoint_b else conj(b), columns)
    for_values = reductions.reduce_sum(products, 1)
    return [
        None,
        conj(for_values) if adjoint_a else for_values,
        None,
        conj(transpose(for_b)) if adjoint_b else for_b,
    ]


def _dense_add_shape(indices: Operand, values: Operand, a_shape: Operand, b: Operand) -> Shape:
    count_and_rank(indices, values, a_shape)
    return shapes.merge(shapes.sizes_from(a_shape), b.shape, problem="Operands must have the same shape")


def _entrywise_shape(indices: Operand, values: Operand, sp_shape: Operand, dense: Operand) -> Shape:
    sizes = shapes.sizes_from(sp_shape)
    try:
        shapes.merge(shapes.broadcast(sizes, dense.shape), sizes)
    except ValueError as error:
        raise ValueError(
            f"This op broadcasts dense to sparse only; got incompatible shapes. {error}"
        ) from None
    return count_and_rank(indices, values, sp_shape)[:1]


SparseTensorDenseMatMul = define(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T,"
    " *, adjoint_a: bool = False, adjoint_b: bool = False) -> T",
    shape=_matmul_shape,
    types={"T": NUMBER, "Tindices": INDEX},
    constant=["a_shape"],
    gradient=_matmul_gradient,
)
SparseTensorDenseAdd = define(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> T",
    shape=_dense_add_shape,
    types={"T": NUMBER, "Tindices": INDEX},
    constant=["a_shape"],
    linear=True,
)
SparseDenseCwiseAdd, SparseDenseCwiseMul, SparseDenseCwiseDiv = (
    define(
        f"SparseDenseCwise{kind}(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> T",
        shape=_entrywise_shape,
        types={"T": NUMBER},
        constant=["sp_shape"],
    )
    for kind in ("Add", "Mul", "Div")
)


def sparse_tensor_dense_matmul(
    sp_a: Any, b: TensorLike, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    a = as_sparse(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a.values, b]):
        return SparseTensorDenseMatMul(*a._components(), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


def sparse_dense_cwise_add(sp_t: SparseTensor, dense_t: TensorLike) -> SparseTensor:
    """`sp_t` with the broadcast `dense_t` added to the entries that are present."""
    return SparseTensor(sp_t.indices, SparseDenseCwiseAdd(*sp_t._components(), dense_t), sp_t.dense_shape)


def _times(x: SparseTensor, dense: TensorLike) -> Any:
    return SparseTensor(x.indices, SparseDenseCwiseMul(*x._components(), dense, name="mul"), x.dense_shape)


def _over(x: SparseTensor, dense: TensorLike) -> Any:
    dense = convert_to_tensor(dense, x.dtype)
    if x.dtype.is_integer:
        exact = dtypes.float64 if x.dtype.size > 2 else dtypes.float32
        x, dense = cast(x, exact), cast(dense, exact)
    return SparseTensor(
        x.indices, SparseDenseCwiseDiv(*x._components(), dense, name="truediv"), x.dense_shape
    )


BUILDERS.update(sparse_mul=_times, sparse_truediv=_over)


def _runs(indices: Tensor) -> tuple[Tensor, Tensor]:
    """For sorted rows: the number of the run of equal rows that each is in, and where each run starts."""
    positions = sequences.range(shaping.shape(indices)[0])
    before = gather(indices, elementwise.maximum(positions - 1, 0))
    starts = reductions.reduce_any(elementwise.not_equal(indices, before), 1) | (positions < 1)
    return reductions.cumsum(cast(starts, int32)) - 1, shaping.reshape(where(starts), [-1])


def _combined(x: SparseTensor, reduce: Callable[..., Tensor]) -> tuple[SparseTensor, Tensor]:
    """`x` with one entry for each index, and whether that entry comes from several."""
    x = sparse_reorder(x)
    runs, starts = _runs(x.indices)
    count = shaping.size(starts)
    shared = segments.unsorted_segment_sum(shaping.ones_like(runs), runs, count) > 1
    return SparseTensor(gather(x.indices, starts), reduce(x.values, runs, count), x.dense_shape), shared


def _overlaid(a: Any, b: Any, reduce: Callable[..., Tensor]) -> tuple[SparseTensor, Tensor]:
    a, b = as_sparse(a), as_sparse(b)
    a.shape.assert_is_compatible_with(b.shape)
    same = elementwise.equal(a.dense_shape, b.dense_shape)
    return _combined(checked(joined([a, b], a.dense_shape), same, "Operands' shapes do not match"), reduce)


def sparse_add(a: Any, b: Any, threshold: TensorLike = None, thresh: TensorLike = None) -> Any:
    """The sum, which is sparse if both operands are. Sums of two entries below `threshold` are dropped."""
    threshold = renamed("threshold", threshold, "thresh", thresh)
    if not (is_sparse(a) or is_sparse(b)):
        raise TypeError("At least one input should be SparseTensor; use tf.add for dense ones.")
    if not (is_sparse(a) and is_sparse(b)):
        sparse, dense = (a, b) if is_sparse(a) else (b, a)
        return SparseTensorDenseAdd(*as_sparse(sparse)._components(), dense)
    with name_scope(None, "SparseAdd", [a.values, b.values]):
        total, shared = _overlaid(a, b, segments.unsorted_segment_sum)
        return sparse_retain(total, ~shared | (abs(total.values) >= (0 if threshold is None else threshold)))


def _extreme(kind: str, reduce: Callable[..., Tensor], pick: Callable[..., Tensor]) -> Callable[..., Any]:
    def function(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
        with name_scope(name, f"SparseSparse{kind}", [sp_a.values, sp_b.values]):
            x, shared = _overlaid(sp_a, sp_b, reduce)
            return SparseTensor(x.indices, where(shared, x.values, pick(x.values, 0)), x.dense_shape)

    function.__doc__ = f"The entrywise {kind.lower()}, in which a missing entry counts as 0."
    return function


sparse_maximum = _extreme("Maximum", segments.unsorted_segment_max, elementwise.maximum)
sparse_minimum = _extreme("Minimum", segments.unsorted_segment_min, elementwise.minimum)


def _reduction(kind: str, reduce: Callable[..., Tensor], dense: bool) -> Callable[..., Any]:
    def function(
        sp_input: Any,
        axis: Any = None,
        keepdims: Any = None,
        reduction_axes: Any = None,
        keep_dims: Any = None,
    ) -> Any:
        x, axis = as_sparse(sp_input), renamed("axis", axis, "reduction_axes", reduction_axes)
        keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
        with name_scope(None, f"SparseReduce{kind}", [x.values]):
            rank = shaping.size(x.dense_shape)
            axes = sequences.range(rank)
            chosen = axes if axis is None else shaping.reshape(cast(axis, int32), [-1])
            x = checked(x, (chosen >= -rank) & (chosen < rank), "Invalid reduction dimension:", chosen)
            stays = reductions.reduce_all(elementwise.not_equal(axes[:, None], chosen % rank), 1)
            mask = cast(stays, int64)
            y, _ = _combined(
                SparseTensor(x.indices * mask, x.values, x.dense_shape * mask + (1 - mask)), reduce
            )
            kept = axes if keepdims else shaping.reshape(where(stays), [-1])
            sizes = gather(y.dense_shape, kept)
            if not dense:
                return SparseTensor(gather(y.indices, kept, axis=1), y.values, sizes)
            result = shaping.reshape(sparse_tensor_to_dense(y), sizes)
            known, gone = x.dense_shape.static.ints, chosen.static.ints
            if known and gone is not None and None not in gone:
                gone = tuple(shapes.wrap_axis(i or 0, len(known)) for i in gone)
                result.set_shape(
                    [1 if i in gone else n for i, n in enumerate(known) if keepdims or i not in gone]
                )
            return result

    function.__doc__ = (
        f"The {kind.lower()} of the entries present, as a {'dense' if dense else 'sparse'} tensor."
    )
    return function


sparse_reduce_sum = _reduction("Sum", segments.unsorted_segment_sum, True)
sparse_reduce_max = _reduction("Max", segments.unsorted_segment_max, True)
sparse_reduce_sum_sparse = _reduction("Sum", segments.unsorted_segment_sum, False)
sparse_reduce_max_sparse = _reduction("Max", segments.unsorted_segment_max, False)


def sparse_softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax of the entries present along the last axis. The input must be in row-major order."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSoftmax", [x.values]):
        indices, values = SparseReorder(*x._components())
        rows, count = _runs(indices[:, :-1])[0], shaping.size(values)
        powers = elementwise.exp(values - gather(segments.unsorted_segment_max(values, rows, count), rows))
        totals = gather(segments.unsorted_segment_sum(powers, rows, count), rows)
        return SparseTensor(x.indices, powers / totals, x.dense_shape)
