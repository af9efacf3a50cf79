"""Earlier versions of graphlift's ops, and ops that its public functions build from several others."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphlift.frontend.dtypes import DType, float32, int64
from graphlift.frontend.gradients.custom import prevent_gradient
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.gathering import gather, gather_nd
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.scripts import Print, PrintText
from graphlift.frontend.ops.math import counting, elementwise, segments, sequences, special
from graphlift.frontend.ops.sparse import arithmetic, layout
from graphlift.frontend.ops.state import ReadVariableOp
from graphlift.frontend.serialization.foreign.forms import RENAMED, build, translates

_NOW_V2 = """
Variable HashTable MutableHashTable MutableHashTableOfTensors InitializeTable InitializeTableFromTextFile
LookupTableExport LookupTableFind LookupTableImport LookupTableInsert LookupTableSize
FIFOQueue PaddingFIFOQueue PriorityQueue RandomShuffleQueue
QueueClose QueueDequeue QueueDequeueMany QueueDequeueUpTo QueueEnqueue QueueEnqueueMany QueueIsClosed
QueueSize
FixedLengthRecordReader IdentityReader TFRecordReader TextLineReader WholeFileReader
ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderRead ReaderReadUpTo ReaderReset
Iterator IteratorFromStringHandle
"""
RENAMED |= {old: f"{old}V2" for old in _NOW_V2.split()} | {
    "FusedBatchNorm": "FusedBatchNormV3",
    "FusedBatchNormV2": "FusedBatchNormV3",
    "PlaceholderV2": "Placeholder",
    "HostConst": "Const",
    "RefIdentity": "Identity",
    "GuaranteeConst": "Identity",
    "Inv": "Reciprocal",
    "InvGrad": "ReciprocalGrad",
    "Mod": "TruncateMod",
    "ParallelDynamicStitch": "DynamicStitch",
    "IteratorGetNextSync": "IteratorGetNext",
    "PyFuncStateless": "PyFunc",
}


def _as(signature: str, function: Callable[..., Any]) -> None:
    translates(signature)(function)


def _batch_gather(x: Tensor, indices: Tensor, *, batch_dims: int) -> Tensor:
    return build("GatherV2", ReadVariableOp(x), indices, batch_dims, batch_dims=batch_dims)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return build("TruncateDiv" if x.dtype.is_integer else "RealDiv", x, y)


def _snapshot(x: Tensor) -> Tensor:
    """A copy that later writes to a variable do not change."""
    return shaping.reshape(x, shaping.shape(x))


_as("ZerosLike(x: T)", lambda x: shaping.zeros_like(x))
_as("OnesLike(x: T)", lambda x: shaping.ones_like(x))
_as("Snapshot(x: T)", _snapshot)
_as("DeepCopy(x: T)", _snapshot)
_as("Div(x: T, y: T)", _divide)
_as("AccumulateNV2(inputs: N * T, *, shape: shape)", lambda inputs: elementwise.add_n(inputs))
_as("Concat(concat_dim: int32, values: N * T)", lambda axis, values: concat(values, axis))
_as("Reverse(x: T, dims: bool)", lambda x, dims: build("ReverseV2", x, where(dims)[:, 0]))
_as(
    "TopK(x: T, *, k: int, sorted: bool = True)", lambda x, *, k, sorted: build("TopKV2", x, k, sorted=sorted)
)
_as("InTopK(x: float32, targets: T, *, k: int)", lambda x, targets, *, k: build("InTopKV2", x, targets, k))
_as("Gather(x: Tparams, indices: Tindices, *, validate_indices: bool = True)", lambda x, i: gather(x, i))
_as(
    "ResourceGather(x: Handle[dtype], indices: Tindices, *, batch_dims: int = 0, "
    "validate_indices: bool = True)",
    _batch_gather,
)
_as("ResourceGatherNd(x: Handle[dtype], indices: Tindices)", lambda x, i: gather_nd(ReadVariableOp(x), i))
_as(
    "VariableShape(x: Handle[T], *, out_type: dtype = int32)",
    lambda x, *, out_type: shaping.shape(ReadVariableOp(x), out_type=out_type),
)
_as(
    "ShapeN(inputs: N * T, *, out_type: dtype = int32)",
    lambda inputs, *, out_type: [shaping.shape(x, out_type=out_type) for x in inputs],
)
_as(
    "ClipByValue(x: T, low: T, high: T)",
    lambda x, low, high: elementwise.maximum(elementwise.minimum(x, high), low),
)
_as(
    "ApproximateEqual(x: T, y: T, *, tolerance: float = 1e-5)",
    lambda x, y, *, tolerance: special.approximate_equal(x, y, tolerance),
)
_as(
    "SpaceToBatch(x: T, paddings: Tpaddings, *, block_size: int)",
    lambda x, paddings, *, block_size: build("SpaceToBatchND", x, [block_size] * 2, paddings),
)
_as(
    "BatchToSpace(x: T, crops: Tidx, *, block_size: int)",
    lambda x, crops, *, block_size: build("BatchToSpaceND", x, [block_size] * 2, crops),
)
_as(
    "NonMaxSuppression(boxes: float32, scores: float32, count: int32, *, iou_threshold: float = 0.5)",
    lambda *operands, iou_threshold: build("NonMaxSuppressionV2", *operands, iou_threshold),
)
_as(
    "StaticRegexReplace(text: string, *, pattern: str, rewrite: str, replace_global: bool = True)",
    lambda text, *, pattern, rewrite, replace_global: build(
        "RegexReplace", text, pattern, rewrite, replace_global=replace_global
    ),
)
_as(
    "StaticRegexFullMatch(text: string, *, pattern: str)",
    lambda text, *, pattern: build("RegexFullMatch", text, pattern),
)
_as(
    "HistogramFixedWidth(x: T, value_range: T, nbins: int32, *, dtype: dtype = int32)",
    lambda x, limits, count, *, dtype: counting.histogram_fixed_width(x, limits, count, dtype),
)
_as(
    "Print(x: T, data: Each[U], *, message: str = '', first_n: int = -1, summarize: int = 3)",
    lambda x, data, *, message, first_n, summarize: Print(x, data, message, first_n, summarize),
)
_as(
    "PrintV2(text: string, *, output_stream: {'stdout', 'stderr'} = 'stderr', end: str = '\\n')",
    lambda text, *, output_stream, end: PrintText([text], pieces=["", end], output_stream=output_stream),
)


@translates("PreventGradient(x: T, *, message: str = '')")
def _prevent_gradient(x: Tensor, *, message: str) -> Tensor:
    return prevent_gradient(x, message)


@translates("Bincount(ids: int32, size: int32, weights: T)")
def _bincount(ids: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    # With no weights each id counts once. Ids from `size` on go to a bin that is dropped.
    flat = shaping.reshape(ids, [-1])
    padded = concat([shaping.reshape(weights, [-1]), shaping.ones_like(flat, weights.dtype)], 0)
    sums = segments.unsorted_segment_sum(
        padded[: shaping.size(flat)], elementwise.minimum(flat, size), size + 1
    )
    return sums[:-1]


@translates(
    "SparseMatMul(a: Ta, b: Tb, *, transpose_a: bool = False, transpose_b: bool = False, "
    "a_is_sparse: bool = False, b_is_sparse: bool = False)"
)
def _sparse_matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    return build(
        "MatMul", cast(a, float32), cast(b, float32), transpose_a=transpose_a, transpose_b=transpose_b
    )


@translates(
    "BatchNormWithGlobalNormalization(x: T, mean: T, variance: T, beta: T, gamma: T, *, "
    "variance_epsilon: float, scale_after_normalization: bool)"
)
def _global_batch_norm(*operands: Tensor, variance_epsilon: float, scale_after_normalization: bool) -> Tensor:
    x, mean, variance, beta, gamma = operands
    factor = elementwise.rsqrt(variance + variance_epsilon)
    return (x - mean) * (factor * gamma if scale_after_normalization else factor) + beta


# The ops of a Saver that wrote V1 checkpoints. What they become reads both formats, and writes V2.


@translates("Save(path: string, names: string, data: Each[T])")
def _save(path: Tensor, names: Tensor, data: list[Tensor]) -> Operation:
    return build("SaveV2", path, names, [""] * len(data), data)


@translates(
    "Restore(path: string, name: string, *, dt: dtype, preferred_shard: int = -1)",
    "RestoreSlice(path: string, name: string, box: string, *, dt: dtype, preferred_shard: int = -1)",
)
def _restore(path: Tensor, name: Tensor, box: Any = "", *, dt: DType) -> list[Tensor]:
    return build("RestoreV2", path, stack([name]), stack([box]), dtypes=[dt])


_as("SaveSlices(path: string, names: string, boxes: string, data: Each[T])", lambda *x: build("SaveV2", *x))

# Segments and sparse tensors

for _kind in ("Sum", "Mean", "Prod", "Max", "Min"):
    _function = getattr(segments, f"segment_{_kind.lower()}")
    _as(f"Segment{_kind}(data: T, segment_ids: Tindices)", _function)
for _kind, _name in (("Sum", "sum"), ("Mean", "mean"), ("SqrtN", "sqrt_n")):
    _function = getattr(segments, f"sparse_segment_{_name}")
    _as(f"SparseSegment{_kind}(data: T, indices: Tidx, segment_ids: int32)", _function)


def _sparse(name: str = "") -> str:
    return f"{name}indices: int64, {name}values: T, {name}shape: int64"


def _parts(x: Any) -> Any:
    return x._components() if isinstance(x, SparseTensor) else x


@translates(f"SparseFillEmptyRows({_sparse()}, default_value: T)")
def _fill_empty_rows(indices: Tensor, values: Tensor, dense_shape: Tensor, default: Tensor) -> list[Tensor]:
    # Filling the positions of the entries, with one past the last for the default, tells where each has gone.
    count = shaping.size(values, out_type=int64)
    numbered = SparseTensor(indices, sequences.range(count, dtype=int64), dense_shape)
    filled, empty = layout.sparse_fill_empty_rows(numbered, count)
    places = sequences.range(shaping.size(filled.values, out_type=int64), dtype=int64)
    moved = segments.unsorted_segment_sum(places, filled.values, count + 1)[:-1]
    return [filled.indices, gather(concat([values, [default]], 0), filled.values), empty, moved]


def _reduce(function: Callable[..., Any], *x: Tensor, keep_dims: bool) -> Any:
    return _parts(function(SparseTensor(*x[:3]), x[3], keep_dims))


@translates(f"SparseSplit(axis: int64, {_sparse()}, *, num_split: int)")
def _split(axis: Tensor, *x: Tensor, num_split: int) -> list[Tensor]:
    blocks = layout.sparse_split(sp_input=SparseTensor(*x), num_split=num_split, axis=axis)
    return [part for parts in zip(*map(_parts, blocks)) for part in parts]


_as(
    f"SparseSlice({_sparse()}, start: int64, size: int64)",
    lambda *x: _parts(layout.sparse_slice(SparseTensor(*x[:3]), *x[3:])),
)
_as(
    "SparseConcat(indices: N * int64, values: N * T, shapes: N * int64, *, concat_dim: int)",
    lambda *x, concat_dim: _parts(layout.sparse_concat(concat_dim, list(map(SparseTensor, *x)))),
)
_as(
    f"SparseAdd({_sparse('a_')}, {_sparse('b_')}, thresh: Treal)",
    lambda *x: _parts(arithmetic.sparse_add(SparseTensor(*x[:3]), SparseTensor(*x[3:6]), x[6])),
)
_as(f"SparseSoftmax({_sparse()})", lambda *x: arithmetic.sparse_softmax(SparseTensor(*x)).values)
for _kind in ("Sum", "Max"):
    for _suffix in ("", "Sparse"):
        _function = getattr(arithmetic, f"sparse_reduce_{_kind.lower()}{_suffix and '_sparse'}")
        _as(
            f"SparseReduce{_kind}{_suffix}({_sparse()}, axes: int32, *, keep_dims: bool = False)",
            functools.partial(_reduce, _function),
        )
