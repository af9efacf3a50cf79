"""The ops of datasets and iterators. A dataset is a scalar `variant`, and an iterator a scalar `resource`."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape

_ELEMENT = "output_types: list[dtype], output_shapes: list[shape]"
_SEEDS = "seed: int64, seed2: int64"
_FUNCTION = "captures: Each[Tin], *, f: region"


def _of_scalars(*operands: Any) -> Shape:
    for operand in operands:
        if isinstance(operand, Operand):
            operand.scalar("this argument")
    return ()


def _element_shapes(*_: Any, output_shapes: tuple[Shape, ...]) -> list[Shape]:
    return list(output_shapes)


def _sparse_shapes(boxed: Operand, *, shape: Shape) -> list[Shape]:
    rank = None if shape is None else len(shape)
    return [(None, rank), (None,), (rank,)]


def _slices_shape(components: list[Operand]) -> Shape:
    count = None
    for component in components:
        if component.dtype.name != "variant" and (shape := shapes.with_rank_at_least(component.shape, 1)):
            count = shapes.merge_size(count, shape[0], "All components must have the same size in axis 0")
    return ()


def _op(signature: str, shape: Any = _of_scalars, **fields: Any) -> OpBuilder:
    return define(signature, shape=shape, host=True, gradient=None, **fields)


def _source(name: str, parameters: str, **fields: Any) -> OpBuilder:
    return _op(f"{name}Dataset({parameters}) -> variant", **fields)


def _stage(name: str, parameters: str = "") -> OpBuilder:
    return _source(name, f"input_dataset: variant, {parameters}")


def _reader(name: str, parameters: str = "") -> OpBuilder:
    return _source(name, f"filename: string, compression_type: string, {parameters}", stateful=True)


def _element(name: str, operands: str, attrs: str = "") -> OpBuilder:
    signature = f"{name}({operands}, *, {attrs}{_ELEMENT}) -> Each[output_types]"
    return _op(signature, _element_shapes, stateful=True)


BoxSparse = _op("BoxSparse(indices: int64, values: T, dense_shape: int64) -> variant", shapes.scalar_shape)
UnboxSparse = _op(
    "UnboxSparse(boxed: variant, *, dtype: dtype, shape: shape) -> (int64, dtype, int64)", _sparse_shapes
)

Box = _op("Box(components: Each[T]) -> variant", shapes.scalar_shape, takes_opaque=True)
BoxRagged = _op("BoxRagged(components: Each[T]) -> variant", shapes.scalar_shape)
Unbox = _op(f"Unbox(boxed: variant, *, {_ELEMENT}) -> Each[output_types]", _element_shapes, takes_opaque=True)

Tensors = _source("Tensor", "components: Each[Toutput_types]")
TensorSlice = _source("TensorSlice", "components: Each[Toutput_types]", shape=_slices_shape)
Range = _source("Range", "start: int64, stop: int64, step: int64")
Random = _source("Random", _SEEDS, stateful=True)
Generator = _source("Generator", f"args: Each[Targs], *, token: str, {_ELEMENT}", stateful=True)

TextLine = _reader("TextLine")
TFRecord = _reader("TFRecord")
FixedLengthRecord = _reader(
    "FixedLengthRecord", "record_bytes: int64, header_bytes: int64, footer_bytes: int64"
)
CSV = _reader(
    "CSV",
    "header: bool, field_delim: string, use_quote_delim: bool, na_value: string, "
    "record_defaults: Each[output_types], *, select_cols: list[int]",
)

Sql = _source("Sql", "driver: string, source: string, query: string, *, output_types: list[dtype]")

Repeat = _stage("Repeat", "count: int64")
Take = _stage("Take", "count: int64")
Skip = _stage("Skip", "count: int64")
Shard = _stage("Shard", "num_shards: int64, index: int64")
Shuffle = _stage("Shuffle", f"buffer_size: int64, {_SEEDS}, *, reshuffle_each_iteration: bool = True")
Cache = _stage("Cache", "filename: string")
Prefetch = _stage("Prefetch", "buffer_size: int64")
IgnoreErrors = _stage("IgnoreErrors")
Unique = _stage("Unique")
Concatenate = _stage("Concatenate", "another_dataset: variant")
Zip = _source("Zip", "input_datasets: N * variant")
DirectedInterleave = _stage("DirectedInterleave", "data_input_datasets: N * variant")
Sample = _source("Sample", f"input_datasets: N * variant, weights: variant, {_SEEDS}")

LatencyStats = _stage("LatencyStats", "tag: string")
BytesProducedStats = _stage("BytesProducedStats", "tag: string")
SetStatsAggregator = _stage("SetStatsAggregator", "stats_aggregator: resource, prefix: string")
StatsAggregator = _op("StatsAggregatorHandle() -> resource", stateful=True)
StatsAggregatorSummary = _op("StatsAggregatorSummary(aggregator: resource) -> string", stateful=True)

Batch = _stage("Batch", "batch_size: int64, drop_remainder: bool")
PaddedBatch = _stage(
    "PaddedBatch",
    "batch_size: int64, drop_remainder: bool, padded_shapes: N * int64, padding_values: Each[Toutput_types]",
)
DenseToSparseBatch = _source(
    "DenseToSparseBatch",
    "input_dataset: variant, batch_size: int64, row_shape: int64",
    shape=shapes.scalar_shape,
)
Unbatch = _stage("Unbatch")
Window = _stage("Window", "size: int64, shift: int64, stride: int64, drop_remainder: bool")

Map = _stage("Map", f"{_FUNCTION}, preserve_cardinality: bool = False")
Filter = _stage("Filter", _FUNCTION)
TakeWhile = _stage("TakeWhile", _FUNCTION)
FlatMap = _stage("FlatMap", _FUNCTION)
Interleave = _stage(
    "Interleave", f"cycle_length: int64, block_length: int64, {_FUNCTION}, parallel: bool = False"
)
Scan = _stage("Scan", f"initial_state: Each[Tstate], {_FUNCTION}")
GroupByWindow = _stage(
    "GroupByWindow", "captures: Each[Tin], *, key_func: region, reduce_func: region, window_size_func: region"
)
GroupByReducer = _stage(
    "GroupByReducer",
    "captures: Each[Tin], *, key_func: region, init_func: region, reduce_func: region, finalize_func: region",
)

Reduce = _element(
    "ReduceDataset", "input_dataset: variant, initial_state: Each[Tstate], captures: Each[Tin]", "f: region, "
)
ToSingleElement = _element("DatasetToSingleElement", "dataset: variant")
Cardinality = _op("DatasetCardinality(input_dataset: variant) -> int64")
ToTFRecord = _op(
    "DatasetToTFRecord(input_dataset: variant, filename: string, compression_type: string)", stateful=True
)

Iterator = _op(f"IteratorV2(*, shared_name: str = '', {_ELEMENT}) -> resource", stateful=True)
# Its dataset is made once, by the kernel, and not in every run.
OneShotIterator = _op(
    f"OneShotIterator(dataset: variant, *, {_ELEMENT}) -> resource",
    stateful=True,
    needs=lambda op, output: [],
)
MakeIterator = _op("MakeIterator(dataset: variant, iterator: resource)", stateful=True)
IteratorToStringHandle = _op("IteratorToStringHandle(resource_handle: resource) -> string", stateful=True)
IteratorFromStringHandle = _op(
    f"IteratorFromStringHandleV2(string_handle: string, *, {_ELEMENT}) -> resource", stateful=True
)
IteratorGetNext = _element("IteratorGetNext", "iterator: resource")
IteratorGetNextAsOptional = _op("IteratorGetNextAsOptional(iterator: resource) -> variant", stateful=True)
IteratorGetNextOfShard = _element("IteratorGetNextOfShard", "iterator: resource", "shard: int, count: int, ")
IteratorPosition = _op("IteratorPosition(iterator: resource) -> int64", lambda _: (2,), stateful=True)
IteratorSeek = _op("IteratorSeek(iterator: resource, position: int64)", None, stateful=True)
OptionalHasValue = _op("OptionalHasValue(optional: variant) -> bool")
OptionalGetValue = _element("OptionalGetValue", "optional: variant")
