"""Ops that convert, join, split, search and hash strings."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.math import sequences

_define = functools.partial(define, shape=shapes.same_shape, host=True, gradient=None)
_UNIT = "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'"


def _fingerprint_shape(data: Operand, method: Operand) -> Shape:
    shapes.with_rank(method.shape, 0, "`method` should be a scalar string")
    sizes = shapes.with_rank_at_least(data.shape, 1, "`data` should have at least one dimension")
    return sizes[0] if sizes else None, 8


def _join_shape(inputs: list[Operand]) -> Shape:
    shaped = [x.shape for x in inputs if x.shape != ()]
    return shapes.merge(*shaped, problem="Input shapes do not match") if shaped else ()


def _reduce_join_shape(inputs: Operand, axes: Operand, *, keep_dims: bool) -> Shape:
    if inputs.shape is None or axes.value is None:
        return None
    rank, gone = len(inputs.shape), set()
    for axis in axes.value.ravel().tolist():
        if not -rank <= axis < rank:
            raise ValueError(f"Invalid reduction dimension {axis} for input with {rank} dimension(s)")
        if axis % rank in gone:
            raise ValueError(f"Duplicate reduction dimension {axis % rank}")
        gone.add(axis % rank)
    return tuple(1 if i in gone else n for i, n in enumerate(inputs.shape) if keep_dims or i not in gone)


def _segment_join_shape(inputs: Operand, segment_ids: Operand, num_segments: Operand) -> Shape:
    count = num_segments.scalar("num_segments")
    if count is not None and count < 0:
        raise ValueError(f"num_segments must not be negative, but is {count}")
    shapes.with_rank_at_least(segment_ids.shape, 1, "Segment_id cannot have rank 0")
    if inputs.shape is None or segment_ids.shape is None:
        return None
    rank = len(segment_ids.shape)
    shapes.merge(
        inputs.shape[:rank], segment_ids.shape, problem="The inputs' shape must start with segment_ids'"
    )
    return count, *inputs.shape[rank:]


def _split_shape(input: Operand, separator: Operand) -> list[Shape]:
    shapes.with_rank(input.shape, 1, "input must be a vector")
    separator.scalar("the separator")
    return [(None, 2), (None,), (2,)]


def _substr_shape(input: Operand, pos: Operand, len: Operand) -> Shape:
    return shapes.broadcast(input.shape, shapes.merge(pos.shape, len.shape, problem="pos and len"))


def _regex_shape(input: Operand, *texts: Operand) -> Shape:
    for text in texts:
        text.scalar("a pattern or a rewrite")
    return input.shape


def _hash_shape(input: Operand, *, num_buckets: int) -> Shape:
    if num_buckets < 1:
        raise ValueError(f"num_buckets is {num_buckets}, less than minimum 1")
    return input.shape


AsString = _define(
    "AsString(input: T, *, precision: int = -1, scientific: bool = False, shortest: bool = False,"
    " width: int = -1, fill: str = '') -> string",
    types={"T": (*dtypes.NUMBER, dtypes.bool)},
)
StringToNumber = _define(
    "StringToNumber(string_tensor: string, *, out_type: dtype = float32) -> out_type",
    types={"out_type": (dtypes.float32, dtypes.float64, *dtypes.INDEX)},
)
StringJoin = _define("StringJoin(inputs: N * string, *, separator: str = '') -> string", shape=_join_shape)
ReduceJoin = _define(
    "ReduceJoin(inputs: string, reduction_indices: int32,"
    " *, keep_dims: bool = False, separator: str = '') -> string",
    shape=_reduce_join_shape,
    constant=["reduction_indices"],
)
UnsortedSegmentJoin = _define(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments,"
    " *, separator: str = '') -> string",
    shape=_segment_join_shape,
    types={"Tindices": dtypes.INDEX, "Tnumsegments": dtypes.INDEX},
)
StringSplit = _define(
    "StringSplit(input: string, delimiter: string, *, skip_empty: bool = True) -> (int64, string, int64)",
    shape=_split_shape,
)
StringSplitV2 = _define(
    "StringSplitV2(input: string, sep: string, *, maxsplit: int = -1) -> (int64, string, int64)",
    shape=_split_shape,
)
Substr = _define(
    f"Substr(input: string, pos: T, len: T, *, {_UNIT}) -> string",
    shape=_substr_shape,
    types={"T": dtypes.INDEX},
)
StringLength = _define(f"StringLength(input: string, *, {_UNIT}) -> int32")
StringStrip = _define("StringStrip(input: string) -> string")
StringLower = _define("StringLower(input: string, *, encoding: {'', 'utf-8'} = '') -> string")
StringUpper = _define("StringUpper(input: string, *, encoding: {'', 'utf-8'} = '') -> string")
RegexReplace = _define(
    "RegexReplace(input: string, pattern: string, rewrite: string, *, replace_global: bool = True) -> string",
    shape=_regex_shape,
)
RegexFullMatch = _define("RegexFullMatch(input: string, pattern: string) -> bool", shape=_regex_shape)
EncodeBase64 = _define("EncodeBase64(input: string, *, pad: bool = False) -> string")
DecodeBase64 = _define("DecodeBase64(input: string) -> string")
StringToHashBucket = _define(
    "StringToHashBucket(string_tensor: string, *, num_buckets: int) -> int64", shape=_hash_shape
)
StringToHashBucketFast = _define(
    "StringToHashBucketFast(input: string, *, num_buckets: int) -> int64", shape=_hash_shape
)
StringToHashBucketStrong = _define(
    "StringToHashBucketStrong(input: string, *, num_buckets: int, key: list[int]) -> int64", shape=_hash_shape
)
Fingerprint = _define("Fingerprint(data: T, method: string) -> uint8", shape=_fingerprint_shape)
StringFormat = _define(
    "StringFormat(inputs: Each[T], *, template: str = '%s', placeholder: str = '%s',"
    " summarize: int = 3) -> string",
    shape=shapes.scalar_shape,
)


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each number as C's `printf` writes it."""
    return AsString(
        input,
        precision=precision,
        scientific=scientific,
        shortest=shortest,
        width=width,
        fill=fill,
        name=name,
    )


def string_to_number(
    string_tensor: TensorLike = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The number that each string spells."""
    return StringToNumber(
        renamed("input", input, "string_tensor", string_tensor), out_type=out_type, name=name
    )


def string_join(inputs: Sequence[TensorLike], separator: str = "", name: str | None = None) -> Tensor:
    """The tensors, joined entry by entry. A scalar goes with every entry."""
    return StringJoin(inputs, separator=separator, name=name)


def reduce_join(
    inputs: TensorLike,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The strings joined along each of the axes in turn, by default from the last to the first."""
    axis, inputs = renamed("axis", axis, "reduction_indices", reduction_indices), convert_to_tensor(inputs)
    if axis is None:
        known = inputs.static.rank
        axis = (
            sequences.range(shaping.rank(inputs) - 1, -1, -1)
            if known is None
            else np.arange(known, dtype=np.int32)[::-1]
        )
    keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    return ReduceJoin(inputs, axis, keep_dims=keep, separator=separator, name=name)


def unsorted_segment_join(
    inputs: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    separator: str = "",
    name: str | None = None,
) -> Tensor:
    """For each segment, the strings that have its id, joined in order."""
    return UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator=separator, name=name)


def _pieces(op: OpBuilder, name: str | None, *operands: Any, **attrs: Any) -> SparseTensor:
    with name_scope(name, "StringSplit", operands):
        return SparseTensor(*op(*operands, **attrs))


def string_split(
    source: TensorLike,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    name: str | None = None,
) -> SparseTensor:
    """A row of pieces for each string, cut at any byte of `sep`, or at every byte if it is empty."""
    sep = renamed("sep", sep, "delimiter", delimiter)
    return _pieces(StringSplit, name, source, " " if sep is None else sep, skip_empty=skip_empty)


def strings_split(
    input: TensorLike = None,
    sep: Any = None,
    maxsplit: int = -1,
    name: str | None = None,
) -> SparseTensor:
    """A row of pieces for each string of a vector, cut as by Python's `split`."""
    return _pieces(StringSplitV2, name, input, "" if sep is None else sep, maxsplit=maxsplit)


def substr(
    input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE"
) -> Tensor:
    """At most `len` units of each string, from `pos`, which counts from the end if it is negative."""
    return Substr(input, pos, len, unit=unit, name=name)


def string_length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """The number of bytes or characters in each string."""
    return StringLength(input, unit=unit, name=name)


def string_strip(input: TensorLike, name: str | None = None) -> Tensor:
    """Each string without the white space at its ends."""
    return StringStrip(input, name=name)


def string_lower(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case: its ASCII letters, or with the encoding `utf-8` all of them."""
    return StringLower(input, encoding=encoding, name=name)


def string_upper(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case: its ASCII letters, or with the encoding `utf-8` all of them."""
    return StringUpper(input, encoding=encoding, name=name)


def regex_replace(
    input: TensorLike,
    pattern: TensorLike,
    rewrite: TensorLike,
    replace_global: bool = True,
    name: str | None = None,
) -> Tensor:
    """Each string with the matches of an RE2 pattern, or only the first, rewritten."""
    return RegexReplace(input, pattern, rewrite, replace_global=replace_global, name=name)


def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Tensor:
    """Whether an RE2 pattern matches the whole of each string."""
    return RegexFullMatch(input, pattern, name=name)


def encode_base64(input: TensorLike, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in URL-safe base64."""
    return EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: TensorLike, name: str | None = None) -> Tensor:
    """The bytes of each URL-safe base64 string, padded or not."""
    return DecodeBase64(input, name=name)


def string_to_hash_bucket(
    string_tensor: TensorLike = None,
    num_buckets: Any = None,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Each string's MurmurHash64A, modulo `num_buckets`."""
    return StringToHashBucket(
        renamed("input", input, "string_tensor", string_tensor), num_buckets=num_buckets, name=name
    )


def string_to_hash_bucket_fast(input: TensorLike, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's FarmHash fingerprint, modulo `num_buckets`."""
    return StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_strong(
    input: TensorLike, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """Each string's SipHash-2-4 under a key of two integers, modulo `num_buckets`."""
    return StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(data: TensorLike, method: TensorLike = "farmhash64", name: str | None = None) -> Tensor:
    """For each slice along the first axis, the eight bytes of its FarmHash fingerprint."""
    return Fingerprint(data, method, name=name)


def string_format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """`template` with tensors written in. Each axis shows `summarize` entries at either end; -1 shows all."""
    inputs = [inputs] if is_tensor(inputs) else inputs
    if (count := template.count(placeholder)) != len(inputs):
        raise ValueError(
            f"{count} placeholder(s) in template does not match {len(inputs)} tensor(s) provided as input"
        )
    return StringFormat(inputs, template=template, placeholder=placeholder, summarize=summarize, name=name)
