"""TensorFlow's dataset ops, which have more operands and attributes than graphlift's, and name functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.data import ops
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.serialization.foreign.forms import translates
from graphlift.frontend.serialization.foreign.functions import Function

_ELEMENT = "output_types: list[dtype] = [], output_shapes: list[shape] = []"
_INPUT, _CAPTURES = "input: variant", "input: variant, captures: Each[Targuments]"
_SEEDS = "seed: int64, seed2: int64"
_MAPPING = "f: region, use_inter_op_parallelism: bool = True, preserve_cardinality: bool = False"
_CYCLE = f"{_CAPTURES}, cycle_length: int64, block_length: int64"


def _dataset(names: str, operands: str, function: Callable[..., Any], attrs: str = "") -> None:
    """Attributes that `function` does not name tune speed, or allow an order that is not taken."""
    for name in names.split():
        op_type = name if "Dataset" in name else f"{name}Dataset"
        translates(f"{op_type}({operands}, *, {_ELEMENT}, {attrs})")(function)


def _region(types: Sequence[DType], function: Callable[..., Sequence[Tensor]]) -> dict[str, Any]:
    """The `f` and the `captures` of one of graphlift's ops."""
    graph = get_default_graph()
    region = Region(graph)
    with graph.building(region):
        results = function(*(region.add_parameter(Operand(dtype, None), "args") for dtype in types))
        region.results = [graph.reach(x) for x in results]
    return {"f": region, "captures": region.captures()}


def _bound(function: Function, captures: Sequence[Tensor]) -> dict[str, Any]:
    types = function.parameter_types[: len(function.parameter_types) - len(captures)]
    return _region(types, lambda *element: function(*element, *captures))


def _same(build: Callable[..., Tensor], *operands: Any) -> Tensor:
    return build(*operands)


def _text_or_records(build: Callable[..., Tensor], names: Tensor, kind: Tensor, _: Tensor) -> Tensor:
    return _of_files(lambda name: build(name, kind), names)


def _map(
    input: Tensor, captures: list[Tensor], *_: Tensor, f: Function, preserve_cardinality: bool
) -> Tensor:
    return ops.Map(input, preserve_cardinality=preserve_cardinality, **_bound(f, captures))


def _interleave(input: Tensor, captures: list[Tensor], *lengths: Tensor, f: Function) -> Tensor:
    return ops.Interleave(input, *lengths[:2], parallel=len(lengths) > 2, **_bound(f, captures))


def _shuffle(*operands: Tensor, reshuffle_each_iteration: bool) -> Tensor:
    return ops.Shuffle(*operands, reshuffle_each_iteration=reshuffle_each_iteration)


def _of_files(read: Callable[[Tensor], Tensor], filenames: Tensor) -> Tensor:
    if filenames.static.shape == ():
        return read(filenames)
    names = ops.TensorSlice([reshape(filenames, [-1])])
    return ops.FlatMap(names, **_region([dtypes.string], lambda name: [read(name)]))


for _name, _operands in {
    "Range": "start: int64, stop: int64, step: int64",
    "Repeat": f"{_INPUT}, count: int64",
    "Take": f"{_INPUT}, count: int64",
    "Skip": f"{_INPUT}, count: int64",
    "Cache": f"{_INPUT}, filename: string",
    "Concatenate": f"{_INPUT}, other: variant",
    "Zip": "inputs: N * variant",
    "TensorSlice": "components: Each[Toutput_types]",
    "Window": f"{_INPUT}, size: int64, shift: int64, stride: int64, drop_remainder: bool",
}.items():
    _dataset(_name, _operands, functools.partial(_same, getattr(ops, _name)))
_dataset("Tensor", "components: Each[Toutput_types]", lambda x: ops.Tensors(x))
_dataset("Unbatch ExperimentalUnbatch", _INPUT, lambda x: ops.Unbatch(x))
_dataset("IgnoreErrors ExperimentalIgnoreErrors", _INPUT, lambda x: ops.IgnoreErrors(x))
_dataset("Model", _INPUT, lambda x: x, "algorithm: int = 0, cpu_budget: int = 0")
_dataset(
    "Optimize", f"{_INPUT}, optimizations: string", lambda x, _: x, "optimization_configs: list[str] = []"
)
_dataset(
    "Prefetch",
    f"{_INPUT}, buffer_size: int64",
    lambda *x: ops.Prefetch(*x),
    "slack_period: int = 0, legacy_autotune: bool = True",
)
_dataset(
    "Shard",
    f"{_INPUT}, num_shards: int64, index: int64",
    lambda *x: ops.Shard(*x),
    "require_non_empty: bool = False",
)
_dataset(
    "Shuffle", f"{_INPUT}, buffer_size: int64, {_SEEDS}", _shuffle, "reshuffle_each_iteration: bool = True"
)
_dataset(
    "ShuffleAndRepeat",
    f"{_INPUT}, buffer_size: int64, {_SEEDS}, count: int64",
    lambda *x: ops.Repeat(ops.Shuffle(*x[:4]), x[4]),
)
_dataset("Batch", f"{_INPUT}, batch_size: int64", lambda *x: ops.Batch(*x, False))
_dataset(
    "BatchDatasetV2",
    f"{_INPUT}, batch_size: int64, drop_remainder: bool",
    lambda *x: ops.Batch(*x),
    "parallel_copy: bool = False",
)
_PADDING = f"{_INPUT}, batch_size: int64, shapes: N * int64, values: Each[Toutput_types]"
_dataset(
    "PaddedBatch", _PADDING, lambda x, size, shapes, values: ops.PaddedBatch(x, size, False, shapes, values)
)
_dataset(
    "PaddedBatchDatasetV2",
    f"{_PADDING}, drop_remainder: bool",
    lambda x, size, shapes, values, drop: ops.PaddedBatch(x, size, drop, shapes, values),
    "parallel_copy: bool = False",
)

_dataset("Map", _CAPTURES, _map, _MAPPING)
_dataset("ParallelMap", f"{_CAPTURES}, calls: int32", _map, f"{_MAPPING}, sloppy: bool = False")
_dataset(
    "MapAndBatch ExperimentalMapAndBatch MapAndBatchDatasetV2",
    f"{_CAPTURES}, batch_size: int64, calls: int64, drop_remainder: bool",
    lambda x, captures, size, _, drop, *, f, preserve_cardinality: ops.Batch(
        _map(x, captures, f=f, preserve_cardinality=preserve_cardinality), size, drop
    ),
    _MAPPING,
)
_dataset(
    "Filter",
    _CAPTURES,
    lambda x, captures, *, predicate: ops.Filter(x, **_bound(predicate, captures)),
    "predicate: region",
)
_dataset("FlatMap", _CAPTURES, lambda x, captures, *, f: ops.FlatMap(x, **_bound(f, captures)), "f: region")
_dataset("Interleave", _CYCLE, _interleave, "f: region")
_dataset(
    "ParallelInterleaveDatasetV2", f"{_CYCLE}, calls: int64", _interleave, "f: region, sloppy: bool = False"
)
_dataset(
    "ParallelInterleave ExperimentalParallelInterleave",
    f"{_CYCLE}, sloppy: bool, buffered: int64, prefetched: int64",
    _interleave,
    "f: region",
)

for _name in ("TextLine", "TFRecord"):
    _dataset(
        _name,
        "filenames: string, compression_type: string, buffer_size: int64",
        functools.partial(_text_or_records, getattr(ops, _name)),
    )


def _fixed_length(
    names: Tensor, header: Tensor, record: Tensor, footer: Tensor, _: Tensor, kind: Any = ""
) -> Tensor:
    return _of_files(lambda name: ops.FixedLengthRecord(name, kind, record, header, footer), names)


_RECORDS = "filenames: string, header: int64, record: int64, footer: int64, buffer_size: int64"
_dataset("FixedLengthRecordDatasetV2", f"{_RECORDS}, compression_type: string", _fixed_length)


@translates(
    f"OneShotIterator(*, dataset_factory: region, {_ELEMENT}, container: str = '', shared_name: str = '')"
)
def _one_shot(*, dataset_factory: Function, output_types: Any, output_shapes: Any) -> Tensor:
    return ops.OneShotIterator(dataset_factory()[0], output_types=output_types, output_shapes=output_shapes)
