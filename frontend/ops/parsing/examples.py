"""Ops that parse Example and SequenceExample records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Sizes
from graphlift.frontend.graph.nodes import TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze
from graphlift.frontend.ops.parsing.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    Layout,
    SparseFeature,
    VarLenFeature,
)

Features = Mapping[str, Any]
_STORED = (dtypes.float32, dtypes.int64, dtypes.string)


def _results(outer: Sizes, sparse_count: int, dense_shapes: Sequence[Sizes]) -> list[Shape]:
    """The shapes of one group of features, which have the axes `outer` in front."""
    rank = len(outer) + 1
    sparse: list[Shape] = [shape for shape in ((None, rank), (None,), (rank,)) for _ in range(sparse_count)]
    return sparse + [outer + shape for shape in dense_shapes]


def _batch(serialized: Operand) -> Sizes:
    return shapes.with_rank(serialized.shape, 1, "serialized must be a vector")


def _batch_shape(serialized: Operand, *_: Any, Nsparse: int, dense_shapes: Any) -> list[Shape]:
    return _results(_batch(serialized), Nsparse, dense_shapes)


def _single_shape(serialized: Operand, _: Any, *, num_sparse: int, dense_shapes: Any) -> list[Shape]:
    shapes.with_rank(serialized.shape, 0, "Input serialized must be a scalar")
    return _results((), num_sparse, dense_shapes)


def _sequence_shape(batched: bool) -> Any:
    def shape(
        serialized: Operand,
        *_: Any,
        Ncontext_sparse: int,
        context_dense_shapes: Any,
        Nfeature_list_sparse: int,
        feature_list_dense_shapes: Any,
    ) -> list[Shape]:
        outer = shapes.with_rank(serialized.shape, int(batched), "the rank of serialized")
        return [
            *_results(outer, Ncontext_sparse, context_dense_shapes),
            *_results((*outer, None), Nfeature_list_sparse, feature_list_dense_shapes),
            *(outer for _ in feature_list_dense_shapes if batched),
        ]

    return shape


ParseExample = define(
    """ParseExample(serialized: string, names: string, sparse_keys: Nsparse * string,
        dense_keys: Ndense * string, dense_defaults: Each[Tdense],
        *, sparse_types: list[dtype], dense_shapes: list[shape],
    ) -> (Nsparse * int64, Each[sparse_types], Nsparse * int64, Each[Tdense])""",
    shape=_batch_shape,
    types=dict.fromkeys(["sparse_types", "Tdense"], _STORED),
    host=True,
    gradient=None,
)
ParseSingleExample = define(
    """ParseSingleExample(serialized: string, dense_defaults: Each[Tdense], *, num_sparse: int,
        sparse_keys: list[str], dense_keys: list[str], sparse_types: list[dtype], dense_shapes: list[shape],
    ) -> (num_sparse * int64, Each[sparse_types], num_sparse * int64, Each[Tdense])""",
    shape=_single_shape,
    types=dict.fromkeys(["sparse_types", "Tdense"], _STORED),
    hints=["num_sparse"],
    host=True,
    gradient=None,
)

_SEQUENCE_ATTRS = """context_sparse_types: list[dtype] = [], context_dense_shapes: list[shape] = [],
    feature_list_sparse_types: list[dtype] = [], feature_list_dense_types: list[dtype] = [],
    feature_list_dense_shapes: list[shape] = []"""
_SEQUENCE_RESULTS = """Ncontext_sparse * int64, Each[context_sparse_types], Ncontext_sparse * int64,
    Each[Tcontext_dense], Nfeature_list_sparse * int64, Each[feature_list_sparse_types],
    Nfeature_list_sparse * int64, Each[feature_list_dense_types]"""
_SEQUENCE_TYPES: Any = dict.fromkeys(
    ["context_sparse_types", "Tcontext_dense", "feature_list_sparse_types", "feature_list_dense_types"],
    _STORED,
)
_COUNTS = ["Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense"]

ParseSingleSequenceExample = define(
    f"""ParseSingleSequenceExample(serialized: string, feature_list_dense_missing_assumed_empty: string,
        context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string,
        feature_list_sparse_keys: Nfeature_list_sparse * string,
        feature_list_dense_keys: Nfeature_list_dense * string, context_dense_defaults: Each[Tcontext_dense],
        debug_name: string, *, {_SEQUENCE_ATTRS}) -> ({_SEQUENCE_RESULTS})""",
    shape=_sequence_shape(batched=False),
    types=_SEQUENCE_TYPES,
    host=True,
    gradient=None,
)
ParseSequenceExample = define(
    f"""ParseSequenceExample(serialized: string, debug_name: string,
        context_dense_defaults: Each[Tcontext_dense], *, feature_list_dense_missing_assumed_empty: list[str],
        context_sparse_keys: list[str], context_dense_keys: list[str],
        feature_list_sparse_keys: list[str], feature_list_dense_keys: list[str],
        {", ".join(f"{count}: int = 0" for count in _COUNTS)}, {_SEQUENCE_ATTRS},
    ) -> ({_SEQUENCE_RESULTS}, Nfeature_list_dense * int64)""",
    shape=_sequence_shape(batched=True),
    types=_SEQUENCE_TYPES,
    hints=_COUNTS,
    host=True,
    gradient=None,
)


def _example_layout(features: Features) -> tuple[Layout, dict[str, Any]]:
    if not features:
        raise ValueError(f"Missing: features was {features}.")
    layout = Layout(features, VarLenFeature, SparseFeature, FixedLenFeature, FixedLenSequenceFeature)
    return layout, {
        "sparse_keys": list(layout.sparse),
        "sparse_types": list(layout.sparse.values()),
        "dense_keys": list(layout.dense),
        "dense_shapes": layout.example_shapes(),
    }


def parse_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike = None
) -> dict[str, Any]:
    """The features of a vector of Examples, each with a batch axis. `example_names` appear in errors."""
    layout, arguments = _example_layout(features)
    with name_scope(name, "ParseExample", [serialized, example_names]):
        names = [] if example_names is None else example_names
        outputs = ParseExample(serialized, names, dense_defaults=layout.defaults(), name=name, **arguments)
        return layout.assemble(layout.take(iter(outputs)))


def parse_single_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike = None
) -> dict[str, Any]:
    """The features of one Example."""
    layout, arguments = _example_layout(features)
    with name_scope(name, "ParseSingleExample", [serialized, example_names]):
        if example_names is not None:  # Only the op for batches takes names.
            batch = parse_example(expand_dims(serialized, 0), features, name, expand_dims(example_names, 0))
            return {key: _only_row(value) for key, value in batch.items()}
        outputs = ParseSingleExample(
            serialized, layout.defaults(), num_sparse=len(layout.sparse), name=name, **arguments
        )
        return layout.assemble(layout.take(iter(outputs)))


def _only_row(batch: Any) -> Any:
    if isinstance(batch, SparseTensor):
        return SparseTensor(batch.indices[:, 1:], batch.values, batch.dense_shape[1:])
    return squeeze(batch, [0])


def _sequence_layouts(
    context_features: Features | None, sequence_features: Features | None
) -> tuple[Layout, Layout, dict[str, Any]]:
    if not context_features and not sequence_features:
        raise ValueError("Missing features.")
    context = Layout(context_features, VarLenFeature, FixedLenFeature)
    lists = Layout(sequence_features, VarLenFeature, FixedLenSequenceFeature)
    arguments = {
        "context_dense_defaults": context.defaults(),
        "feature_list_dense_missing_assumed_empty": lists.optional_lists(),
        "feature_list_dense_types": list(lists.dense.values()),
    }
    for prefix, layout in (("context", context), ("feature_list", lists)):
        group: dict[str, Any] = {
            f"{prefix}_sparse_keys": list(layout.sparse),
            f"{prefix}_sparse_types": list(layout.sparse.values()),
            f"{prefix}_dense_keys": list(layout.dense),
            f"{prefix}_dense_shapes": layout.shapes,
            f"N{prefix}_sparse": len(layout.sparse),
            f"N{prefix}_dense": len(layout.dense),
        }
        arguments |= group
    return context, lists, arguments


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context features of one SequenceExample, and its feature lists with a time axis in front."""
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        context, lists, arguments = _sequence_layouts(context_features, sequence_features)
        debug_name = "" if example_name is None else example_name
        outputs = iter(ParseSingleSequenceExample(serialized, debug_name=debug_name, name=name, **arguments))
        return context.take(outputs), lists.take(outputs)


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: TensorLike = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The contexts of a vector of SequenceExamples, their padded lists, and the dense lists' lengths."""
    with name_scope(name, "ParseSequenceExample", [serialized]):
        context, lists, arguments = _sequence_layouts(context_features, sequence_features)
        names = [] if example_names is None else example_names
        outputs = iter(ParseSequenceExample(serialized, names, name=name, **arguments))
        return context.take(outputs), lists.take(outputs), dict(zip(lists.dense, outputs))
