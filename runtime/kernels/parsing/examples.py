"""Kernels that parse Example and SequenceExample records."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphlift.formats.protos import Example, Int64List, SequenceExample
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.parsing import wire

Attrs = Sequence[Any]
_FIELDS = {"int64": "int64_list", "float32": "float_list", "string": "bytes_list"}
# From protobuf 7 a repeated field copies itself into an array, at twice the speed of `np.array` on it.
_numbers: Callable[[Any], Array] = (
    operator.methodcaller("__array__") if hasattr(Int64List().value, "__array__") else np.array
)


class _BadFeature(ValueError):
    """Its message can be given the place of the record, or of the step in a list."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"Key: {key}. Can't parse serialized Example: {problem}")
        self.key, self.problem = key, problem

    def at(self, index: int, role: str = "Key") -> str:
        return f"{role}: {self.key}, Index: {index}.  {self.problem}"


def _message(kind: Any, record: bytes) -> Any:
    try:
        return kind.FromString(record)
    except DecodeError:
        raise ValueError(f"Could not parse example input, value: {repr(record[:200])[1:]}") from None


def _type_name(dtype: DType) -> str:
    return _FIELDS[dtype.name].removesuffix("_list").replace("bytes", "string")


def _vector(feature: Any, key: str, dtype: DType) -> Array | None:
    """The values of a Feature; None if it is absent, or is of no kind."""
    if feature is None:
        return None
    field = _FIELDS[dtype.name]
    if values := getattr(feature, field).value:
        return np.fromiter(values, object, len(values)) if field == "bytes_list" else _numbers(values)
    kind = feature.WhichOneof("kind")
    if kind not in (field, None):
        found = kind.removesuffix("_list").replace("bytes", "string")
        raise _BadFeature(
            key, f"Data types don't match. Expected type: {_type_name(dtype)}, Actual type: {found}"
        )
    return np.empty(0, dtype.numpy) if kind else None


def _values(feature: Any, key: str, dtype: DType) -> Array:
    values = _vector(feature, key, dtype)
    return np.empty(0, dtype.numpy) if values is None else values


def _shaped(values: Array, key: str, dtype: DType, shape: Any) -> Array:
    if values.shape == shape:
        return values
    if shape and shape[0] is None:
        stride = math.prod(shape[1:])
        if stride and len(values) % stride == 0:
            return values.reshape(len(values) // stride, *shape[1:])
        problem = f"is not a multiple of stride length. The stride is {stride}"
    elif len(values) == math.prod(shape):
        return values.reshape(shape)
    else:
        problem = "!= expected"
    raise _BadFeature(
        key,
        f"Number of {_FIELDS[dtype.name].removesuffix('_list')} values {problem}. "
        f"Values size: {len(values)} but output shape: {list(shape)}",
    )


def _dense(features: Any, key: str, dtype: DType, shape: Any, default: Array) -> Array:
    values = _vector(features.get(key), key, dtype)
    if values is not None:
        return _shaped(values, key, dtype, shape)
    if shape and shape[0] is None:
        return np.empty((0, *shape[1:]), dtype.numpy)
    if not default.size:
        raise ValueError(
            f"Feature: {key} (data type: {_type_name(dtype)}) is required but could not be found."
        )
    if default.shape != shape:
        raise ValueError(f"Key: {key}. The default has shape {list(default.shape)}, not {list(shape)}")
    return default


def _stacked(rows: Sequence[Array], dtype: DType, shape: Any) -> Array:
    if not rows:
        return np.empty((0, *shape), dtype.numpy)
    # `np.array` is the faster, but would keep a scalar array of a string as an entry.
    return np.stack(rows) if dtype.on_host else np.array(rows)


def _steps(lists: Any, key: str, dtype: DType, shape: Any = None) -> list[Array]:
    """The values of each step of a feature list, in `shape` if there is one."""
    rows: list[Array] = []
    try:
        for step in lists[key].feature if key in lists else ():
            values = _values(step, key, dtype)
            rows.append(values if shape is None else _shaped(values, key, dtype, shape))
    except _BadFeature as error:
        raise ValueError(
            error.at(len(rows), "Key" if error.problem.startswith("Number") else "Feature list")
        ) from None
    return rows


def _dense_list(lists: Any, key: str, dtype: DType, shape: Any, optional: Sequence[str]) -> Array:
    if key not in lists and key not in optional:
        raise ValueError(
            f"Feature list '{key}' is required but could not be found. Did you mean to set allow_missing?"
        )
    return _stacked(_steps(lists, key, dtype, shape), dtype, shape)


def _sparse(rows: Sequence[Array], dtype: DType) -> tuple[Array, Array, Array]:
    """The indices, values and shape of a matrix whose rows have different lengths."""
    values = np.concatenate(rows) if rows else np.empty(0, dtype.numpy)
    return _sparse_rows(values, np.fromiter(map(len, rows), np.int64, len(rows)))


def _sparse_rows(values: Array, lengths: Array) -> tuple[Array, Array, Array]:
    row, column = np.repeat(np.arange(len(lengths)), lengths), wire.places(np.zeros_like(lengths), lengths)
    return np.column_stack([row, column]), values, np.array([len(lengths), lengths.max(initial=0)])


def _sparse_lists(examples: Sequence[Sequence[Array]], dtype: DType) -> tuple[Array, Array, Array]:
    """The same for a batch of such matrices."""
    indices, values, shape = _sparse([row for rows in examples for row in rows], dtype)
    places, _, outer = _sparse([np.empty(len(rows)) for rows in examples], dtype)
    return np.column_stack([places[indices[:, 0]], indices[:, 1]]), values, np.append(outer, shape[1])


def _by_part(sparse: Iterable[tuple[Array, Array, Array]]) -> list[Array]:
    """All the indices, then all the values, then all the shapes."""
    return [array for part in zip(*sparse) for array in part]


def _padded(rows: Sequence[Array], dtype: DType, block: Any, padding: Any) -> Array:
    result = np.empty((len(rows), max(map(len, rows), default=0), *block), dtype.numpy)
    result[...] = padding
    for target, row in zip(result, rows):
        target[: len(row)] = row
    return result


class _Batch:
    """Parsed records, with the names by which errors point at one."""

    def __init__(self, kind: Any, serialized: Array, names: Array) -> None:
        if names.size and names.size != serialized.size:
            raise ValueError(
                f"Expected len(names) == len(serialized), but got: {names.size} vs. {serialized.size}"
            )
        self.messages = [_message(kind, record) for record in serialized.flat]
        self._names = names.ravel()

    def each(self, function: Callable[..., Any], maps: Sequence[Any], *arguments: Any) -> list[Any]:
        """`function(features, *arguments)` for the features of each record."""
        results: list[Any] = []
        try:
            for features in maps:
                results.append(function(features, *arguments))
        except ValueError as error:
            name = self._names[len(results)].decode(errors="replace") if self._names.size else ""
            place = len(results)
            problem = error.at(place) if isinstance(error, _BadFeature) else f"{error} (Index: {place})"
            raise ValueError(f"Name: {name or '<unknown>'}, {problem}") from None
        return results

    def features(
        self, maps: Sequence[Any], sparse: Iterable[tuple[str, DType]], dense: Iterable[tuple[Any, ...]]
    ) -> list[Array]:
        """The results for the features of Examples, or for the contexts of SequenceExamples."""
        results = _by_part(_sparse(self.each(_row, maps, key, dtype), dtype) for key, dtype in sparse)
        for key, dtype, shape, default in dense:
            rows = self.each(_dense, maps, key, dtype, shape, default)
            if shape and shape[0] is None:
                results.append(_padded(rows, dtype, shape[1:], default.reshape(())))
            else:
                results.append(_stacked(rows, dtype, shape))
        return results


def _row(features: Any, key: str, dtype: DType) -> Array:
    return _values(features.get(key), key, dtype)


def _texts(keys: Iterable[Array]) -> list[str]:
    return [key.item().decode() for key in keys]


def _one(features: Any, sparse_keys: Attrs, sparse_types: Attrs, *dense: Attrs) -> list[Array]:
    """The results for one record's features. `dense` is their keys, dtypes, shapes and defaults."""
    results = [_dense(features, key, dtype, shape, default) for key, dtype, shape, default in zip(*dense)]
    if not sparse_keys:
        return results
    rows = [_row(features, key, dtype) for key, dtype in zip(sparse_keys, sparse_types)]
    return _by_part((np.arange(len(row))[:, None], row, np.array(row.shape)) for row in rows) + results


@rule("ParseSingleExample")
def parse_single_example(
    serialized: Array,
    defaults: list[Array],
    *,
    sparse_keys: Attrs,
    sparse_types: Attrs,
    dense_keys: Attrs,
    Tdense: Attrs,
    dense_shapes: Attrs,
) -> list[Array]:
    features = _message(Example, serialized.item()).features.feature
    return _one(features, sparse_keys, sparse_types, dense_keys, Tdense, dense_shapes, defaults)


def in_rows(feature: wire.Feature, shape: Any, default: Array) -> Array:
    """A feature of fixed shape, with a row for each record."""
    values, lengths, present = feature
    if (lengths != present * math.prod(shape)).any():
        raise wire.Irregular
    rows = values.reshape(np.count_nonzero(present), *shape)
    if len(rows) == len(present):
        return rows
    if not default.size or default.shape != shape:
        raise wire.Irregular
    result = np.empty((len(present), *shape), values.dtype)
    result[...], result[present] = default, rows
    return result


def in_blocks(feature: wire.Feature, block: Any) -> tuple[Array, Array]:
    """A feature's values in blocks of this shape, and how many of them each record has."""
    if not (stride := math.prod(block)) or (feature.lengths % stride).any():
        raise wire.Irregular
    return feature.values.reshape(-1, *block), feature.lengths // stride


def _dense_at_once(feature: wire.Feature, shape: Any, default: Array) -> Array:
    if None not in shape:
        return in_rows(feature, shape, default)
    blocks, counts = in_blocks(feature, shape[1:])
    result = np.empty((len(counts), counts.max(), *shape[1:]), blocks.dtype)
    result[...] = default.reshape(())
    result[np.arange(result.shape[1]) < counts[:, None]] = blocks
    return result


@rule("ParseExample")
def parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    defaults: list[Array],
    *,
    sparse_types: Attrs,
    Tdense: Attrs,
    dense_shapes: Attrs,
) -> list[Array]:
    if serialized.size >= wire.FEWEST_RECORDS and names.size in (0, serialized.size):
        with contextlib.suppress(wire.Irregular):  # What follows reads those, or says what is wrong.
            keys = [key.item() for key in (*sparse_keys, *dense_keys)]
            found = wire.read_features(serialized.tolist(), keys, [*sparse_types, *Tdense])
            sparse = _by_part(
                _sparse_rows(values, lengths) for values, lengths, _ in found[: len(sparse_keys)]
            )
            return sparse + list(map(_dense_at_once, found[len(sparse_keys) :], dense_shapes, defaults))
    batch = _Batch(Example, serialized, names)
    return batch.features(
        [message.features.feature for message in batch.messages],
        zip(_texts(sparse_keys), sparse_types),
        zip(_texts(dense_keys), Tdense, dense_shapes, defaults),
    )


@rule("ParseSingleSequenceExample")
def parse_single_sequence_example(
    serialized: Array,
    optional: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    sparse_list_keys: list[Array],
    dense_list_keys: list[Array],
    defaults: list[Array],
    name: Array,
    *,
    context_sparse_types: Attrs,
    Tcontext_dense: Attrs,
    context_dense_shapes: Attrs,
    feature_list_sparse_types: Attrs,
    feature_list_dense_types: Attrs,
    feature_list_dense_shapes: Attrs,
) -> list[Array]:
    def parse(message: Any) -> list[Array]:
        context, lists = message.context.feature, message.feature_lists.feature_list
        dense = _texts(dense_keys), Tcontext_dense, context_dense_shapes, defaults
        sparse_lists = zip(_texts(sparse_list_keys), feature_list_sparse_types)
        dense_lists = zip(_texts(dense_list_keys), feature_list_dense_types, feature_list_dense_shapes)
        may_lack = [key.decode() for key in optional.flat]
        return [
            *_one(context, _texts(sparse_keys), context_sparse_types, *dense),
            *_by_part(_sparse(_steps(lists, key, dtype), dtype) for key, dtype in sparse_lists),
            *(_dense_list(lists, key, dtype, shape, may_lack) for key, dtype, shape in dense_lists),
        ]

    batch = _Batch(SequenceExample, serialized, name)
    return batch.each(parse, batch.messages)[0]


@rule("ParseSequenceExample")
def parse_sequence_example(
    serialized: Array,
    names: Array,
    defaults: list[Array],
    *,
    feature_list_dense_missing_assumed_empty: Attrs,
    context_sparse_keys: Attrs,
    context_sparse_types: Attrs,
    context_dense_keys: Attrs,
    Tcontext_dense: Attrs,
    context_dense_shapes: Attrs,
    feature_list_sparse_keys: Attrs,
    feature_list_sparse_types: Attrs,
    feature_list_dense_keys: Attrs,
    feature_list_dense_types: Attrs,
    feature_list_dense_shapes: Attrs,
) -> list[Array]:
    batch = _Batch(SequenceExample, serialized, names)
    results = batch.features(
        [message.context.feature for message in batch.messages],
        zip(context_sparse_keys, context_sparse_types),
        zip(context_dense_keys, Tcontext_dense, context_dense_shapes, defaults),
    )
    lists = [message.feature_lists.feature_list for message in batch.messages]
    sparse = zip(feature_list_sparse_keys, feature_list_sparse_types)
    results += _by_part(_sparse_lists(batch.each(_steps, lists, key, dtype), dtype) for key, dtype in sparse)
    lengths = []
    for key, dtype, shape in zip(
        feature_list_dense_keys, feature_list_dense_types, feature_list_dense_shapes
    ):
        rows = batch.each(_dense_list, lists, key, dtype, shape, feature_list_dense_missing_assumed_empty)
        results.append(_padded(rows, dtype, shape, b"" if dtype.on_host else 0))
        lengths.append(np.fromiter(map(len, rows), np.int64, len(rows)))
    return results + lengths
