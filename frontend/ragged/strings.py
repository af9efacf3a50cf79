"""Ops that cut strings into rows of pieces or characters, and join such rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.strings import text, unicode
from graphlift.frontend.ragged import arithmetic, layout, partitions, rows
from graphlift.frontend.ragged.rows import depth
from graphlift.frontend.ragged.tensor import RaggedTensor, convert


def _per_string(cut: Callable[[Tensor], list[RaggedTensor]], input: Any) -> list[Any]:
    """`cut`, which makes rows of a vector of strings, applied to strings of any shape."""
    x = convert(input, dtypes.string)
    if x.shape.rank is None:
        raise ValueError("Rank of `input` must be statically known.")
    if x.shape.rank == 0:
        return [result.values for result in cut(x[None])]
    x = rows.deepened(x, x.shape.rank - 1, rows.index_dtype(x))
    return [x.with_flat_values(result) for result in cut(x.flat_values)] if depth(x) else cut(x)


def _rows(pieces: Any) -> RaggedTensor:
    return RaggedTensor.from_value_rowids(
        pieces.values, pieces.indices[:, 0], pieces.dense_shape[0], validate=False
    )


def _is_sparse(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError("result_type must be 'RaggedTensor' or 'SparseTensor'.")
    return result_type == "SparseTensor"


def string_split(
    source: TensorLike,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """A row of pieces for each string of a vector, cut at any byte of `sep`, or everywhere if it is empty."""
    pieces = text.string_split(source, sep, skip_empty, delimiter, name=name)
    return pieces if _is_sparse(result_type) else _rows(pieces)


def string_split_v2(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """The pieces of each string, cut as by Python's `split`, along a new ragged axis."""
    return _per_string(lambda x: [_rows(text.strings_split(x, sep, maxsplit, name=name))], input)[0]


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """The pieces of each string, cut as by Python's `split`, as a sparse or a ragged tensor."""
    x = convert(renamed("input", input, "source", source), dtypes.string)
    x = x[None] if x.shape.rank == 0 and _is_sparse(result_type) else x
    if _is_sparse(result_type) and x.shape.rank in (None, 1) and not depth(x):
        return text.strings_split(x, sep, maxsplit, name=name)
    pieces = string_split_v2(x, sep, maxsplit, name)
    return pieces.to_sparse() if _is_sparse(result_type) else pieces


def bytes_split(input: Any, name: str | None = None) -> Any:
    """The bytes of each string, along a new ragged axis."""
    return _per_string(lambda x: [string_split(x, "", False, result_type="RaggedTensor", name=name)], input)[
        0
    ]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, ...]:
    """The code points of each string, and the byte at which each begins."""
    attrs = {key: value for key, value in locals().items() if key != "input"}

    def cut(x: Tensor) -> list[RaggedTensor]:
        splits, *results = unicode.UnicodeDecodeWithOffsets(x, **attrs)
        return [rows.split(values, splits) for values in results]

    return tuple(_per_string(cut, input))


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string, along a new ragged axis."""
    return unicode_decode_with_offsets(**locals())[0]


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """The string that each vector of code points along the last axis spells."""
    attrs = {key: value for key, value in locals().items() if key != "input"}
    x = convert(input, preferred_dtype=dtypes.int32)
    if not x.shape.rank:
        raise ValueError("Rank of input_tensor must be statically known, and at least 1.")
    if not depth(x):
        shape = ops.shape(x)
        flat = rows.deepened(ops.reshape(x, [ops.reduce_prod(shape[:-1]), shape[-1]]), 1)
        return ops.reshape(unicode_encode(flat, **attrs), shape[:-1])
    if x.shape.rank > 2:
        return x.with_values(unicode_encode(x.values, **attrs))
    return unicode.UnicodeEncode(x.values, x.row_splits, **attrs)


def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> tuple[Any, Any]:
    """The characters of each string, as strings, and the byte at which each begins."""
    points, offsets = unicode_decode_with_offsets(**locals())
    return unicode_encode(layout.expand_dims(points, -1), input_encoding, errors, replacement_char), offsets


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """The characters of each string, as strings, along a new ragged axis."""
    return unicode_split_with_offsets(**locals())[0]


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool | None = None, separator: str = "", name: str | None = None
) -> Any:
    """The strings along `axis`, joined."""
    x = convert(inputs)
    if keepdims and depth(x):
        raise ValueError("keepdims=True is not supported for RaggedTensors.")
    with ops.name_scope(name, "RaggedSegmentJoin", [x]):
        dense = functools.partial(text.reduce_join, keepdims=keepdims, separator=separator)
        return arithmetic.reduce(
            dense, functools.partial(text.unsorted_segment_join, separator=separator), x, axis
        )


def _padded(x: RaggedTensor, pad_values: Any, count: int) -> RaggedTensor:
    if pad_values is None or not count:
        return x
    left, right = (ops.fill([x.nrows(dtypes.int32), count], value) for value in pad_values)
    return layout.concat([left, x, right], 1)


def _windows(x: RaggedTensor, width: int, separator: str) -> RaggedTensor:
    splits, ids, places = rows.slots(ops.maximum(x.row_lengths() - (width - 1), 0))
    chosen = (ops.gather(x.row_splits, ids) + places)[:, None] + np.arange(width, dtype=splits.dtype.numpy)
    return rows.split(text.reduce_join(ops.gather(x.values, chosen), 1, separator=separator), splits)


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Each run of `ngram_width` neighbours along the last axis, joined. There may be several widths."""
    widths = list(ngram_width) if isinstance(ngram_width, list | tuple) else [ngram_width]
    pads = (pad_values,) * 2 if isinstance(pad_values, str | bytes) else pad_values
    if pads is not None and not all(isinstance(value, str | bytes) for value in pads):
        raise TypeError("pad_values must be a string, tuple of strings, or None.")
    if padding_width is not None and (padding_width < 1 or pads is None):
        raise ValueError("padding_width must be greater than 0, and pad_values must be provided with it.")
    if min(widths) < 1:
        raise ValueError(f"All ngram_widths must be greater than 0. Got {ngram_width}")

    def of_rows(x: RaggedTensor) -> RaggedTensor:
        parts = [_windows(_padded(x, pads, min(padding_width or n, n - 1)), n, separator) for n in widths]
        if preserve_short_sequences:
            is_short = ops.equal(ops.add_n([part.row_lengths() for part in parts]), 0) & (x.row_lengths() > 0)
            whole = reduce_join(_padded(x, pads, padding_width or 0), 1, separator=separator)
            parts.append(
                rows.of_lengths(ops.boolean_mask(whole, is_short), ops.cast(is_short, x.row_splits.dtype))
            )
        return layout.concat(parts, 1) if parts[1:] else parts[0]

    def of_any(x: Any) -> Any:
        if not depth(x):
            shape = ops.shape(x)
            flat = of_rows(rows.deepened(ops.reshape(x, [ops.reduce_prod(shape[:-1]), shape[-1]]), 1))
            return ops.reshape(flat.values, ops.sizes(shape[:-1], partitions.longest(flat.row_lengths())))
        return of_rows(x) if x.shape.rank == 2 else x.with_values(of_any(x.values))

    with ops.name_scope(name, "StringNGrams", [data]):
        x = convert(data, dtypes.string)
        if not x.shape.rank:
            raise ValueError("Rank of data must be known, and at least 1.")
        return of_any(x)
