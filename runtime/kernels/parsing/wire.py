"""Reads the features of many Examples at once, with NumPy, from their encoded form.

Each level of an Example is a field: a tag byte, a length as a varint, and that many bytes. Only the layout
that protobuf's own writers produce is read here. Any other, valid or not, is left to protobuf.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from graphlift.formats.protos import Example
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array

_FIRST, _SECOND = 0x0A, 0x12
_KINDS = {"string": 0x0A, "float32": 0x12, "int64": 0x1A}
_PADDING = bytes(8)
_LONGEST_VARINT = 10
_SHORT_PIECE = 24
_PART_BYTES = 1 << 15
_MOST_NARROW_STEPS = 256
FEWEST_RECORDS = 16
"""Fewer are read sooner one by one."""


class Irregular(Exception):
    """Some record is damaged or unusual, or has a feature of the wrong kind."""


class Feature(NamedTuple):
    """One feature of all the records: its values end to end, how many each has, and which have it at all."""

    values: Array
    lengths: Array
    present: Array


def _expect(conditions: Array) -> None:
    if np.count_nonzero(conditions) < len(conditions):
        raise Irregular


def places(starts: Array, lengths: Array) -> Array:
    """The ranges of these starts and lengths, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)


class _Bytes:
    """A buffer that is read at many places at once."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self.data = b"".join([*pieces, _PADDING])
        self.bytes = np.frombuffer(self.data, np.uint8)

    def windows(self, dtype: str) -> Array:
        """The item of this type that starts at each byte."""
        return np.ndarray(len(self.data) - np.dtype(dtype).itemsize + 1, dtype, self.data, 0, (1,))

    def field(self, at: Array, limit: Array, tag: Array) -> tuple[Array, Array]:
        """Where the contents of the fields at `at` start and end."""
        _expect(self.bytes[at] == tag)
        start, length = at + 2, self.bytes[at + 1].astype(np.int64)
        longer, bits = (length > 0x7F).nonzero()[0], 7
        while len(longer):
            if bits > 28:
                raise Irregular
            byte = self.bytes[start[longer]].astype(np.int64)
            length[longer] += (byte - 1) << bits  # The 1 takes back the top bit of the byte before.
            start[longer] += 1
            longer, bits = longer[byte >= 0x80], bits + 7
        end = start + length
        _expect(end <= limit)
        return start, end

    def only_field(self, at: Array, limit: Array, tag: Array) -> Array:
        """Where the contents start of the one field that fills each span. An empty span has none."""
        if not (filled := at < limit).all():
            start = at.copy()
            start[filled] = self.only_field(at[filled], limit[filled], np.broadcast_to(tag, at.shape)[filled])
            return start
        start, end = self.field(at, limit, tag)
        _expect(end == limit)
        return start

    def repeated(self, at: Array, limit: Array) -> tuple[Array, Array, Array]:
        """For each field of the spans, its span, start and end: all the first fields, then the second..."""
        owners = np.arange(len(at))
        found = [(owners[:0], at[:0], at[:0])]
        while (live := at < limit).any():
            if not live.all():
                owners, at, limit = owners[live], at[live], limit[live]
            if len(found) > _MOST_NARROW_STEPS and len(owners) < FEWEST_RECORDS:
                raise Irregular  # A few very long lists, for which a step costs more than it saves.
            start, at = self.field(at, limit, _FIRST)
            found.append((owners, start, at))
        owners, starts, ends = map(np.concatenate, zip(*found))
        return owners, starts, ends

    def pieces(self, starts: Array, ends: Array) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist())]

    def joined(self, starts: Array, ends: Array) -> _Bytes:
        lengths = ends - starts
        if lengths.sum() < _SHORT_PIECE * len(lengths):
            return _Bytes([self.bytes[places(starts, lengths)].tobytes()])
        return _Bytes(self.pieces(starts, ends))


def _integers(source: _Bytes, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Goes by parts whose temporary arrays stay in the cache, and need no fresh pages from the system."""
    sizes = ends - starts
    _expect(source.bytes[ends[sizes > 0] - 1] < 0x80)
    cuts = [0, *(np.flatnonzero(np.diff(sizes.cumsum() // _PART_BYTES)) + 1).tolist(), len(sizes)]
    parts = [_varints(source.joined(starts[a:b], ends[a:b]), sizes[a:b]) for a, b in itertools.pairwise(cuts)]
    values, lengths = zip(*parts)
    return np.concatenate(values, dtype=np.int64), np.concatenate(lengths)


def _varints(packed: _Bytes, sizes: Array) -> tuple[Array, Array]:
    """The numbers in pieces of these sizes, and how many each piece has."""
    # A varint starts at the front, and after each byte whose top bit is clear.
    is_start = np.ones(len(packed.data) - len(_PADDING) + 1, bool)
    np.less(packed.bytes[: -len(_PADDING)], 0x80, is_start[1:])
    bounds = is_start.nonzero()[0]
    words = packed.windows("<u4").take(bounds[:-1])
    stops = ~words & 0x80808080
    words &= stops ^ (stops - 1)
    pairs = words & 0x007F007F | words >> 1 & 0x3F803F80
    values = pairs & 0x3FFF | pairs >> 16 << 14
    if not stops.all():
        values, longer = values.astype(np.int64), np.flatnonzero(stops == 0)
        for offset in range(4, _LONGEST_VARINT):
            byte = packed.bytes[bounds[longer] + offset]
            values[longer] |= (byte & 0x7F).astype(np.int64) << 7 * offset
            longer = longer[byte >= 0x80]
        if len(longer):
            raise Irregular
    ends = sizes.cumsum()
    return values, bounds.searchsorted(ends) - bounds.searchsorted(ends - sizes)


def _values(source: _Bytes, starts: Array, ends: Array, kind: int) -> tuple[Array, Array]:
    """The values of some lists of one kind, end to end, and the length of each list."""
    if kind == _KINDS["string"]:
        owners, first, last = source.repeated(starts, ends)
        order = np.argsort(owners, kind="stable")
        values = np.fromiter(source.pieces(first[order], last[order]), object, len(order))
        return values, np.bincount(owners, minlength=len(starts))
    starts = source.only_field(starts, ends, _FIRST)
    if kind == _KINDS["int64"]:
        return _integers(source, starts, ends)
    _expect((ends - starts) % 4 == 0)
    return source.joined(starts, ends).bytes[: -len(_PADDING)].view("<f4"), (ends - starts) // 4


def _matches(source: _Bytes, starts: Array, ends: Array, keys: Sequence[bytes]) -> Array:
    """The position in `keys` of each string; -1 for one that is not there."""
    found, lengths = np.full(len(starts), -1), ends - starts
    for length in set(map(len, keys)) - {0}:
        if len(candidates := np.flatnonzero(lengths == length)):
            texts, positions = map(
                np.array, zip(*sorted((k, i) for i, k in enumerate(keys) if len(k) == length))
            )
            given = source.windows(f"S{length}")[starts[candidates]]
            nearest = np.searchsorted(texts[:-1], given)
            found[candidates] = np.where(texts[nearest] == given, positions[nearest], -1)
    return found


def read_features(records: Sequence[bytes], keys: Sequence[bytes], types: Sequence[DType]) -> list[Feature]:
    """The features of these keys and types. Raises Irregular."""
    if len(set(keys)) < len(keys) or b"" in keys:
        raise Irregular
    source, sizes = _Bytes(records), np.fromiter(map(len, records), np.int64, len(records))
    limits = sizes.cumsum()
    rows, starts, ends = source.repeated(source.only_field(limits - sizes, limits, _FIRST), limits)
    key_starts, key_ends = source.field(starts, ends, _FIRST)
    columns = _matches(source, key_starts, key_ends, keys)
    wanted = np.flatnonzero(columns >= 0)
    # Of two entries with one key the later counts. An absent entry reads as an empty one.
    spans = np.zeros((2, len(keys), len(records)), np.int64)
    spans[:, columns[wanted], rows[wanted]] = key_ends[wanted], ends[wanted]
    if np.count_nonzero(spans[1]) < len(rows):
        try:  # Damage fails a record also where it is not read.
            Example.FromString(source.data[: -len(_PADDING)])
        except DecodeError:
            raise Irregular from None

    kinds = np.array([_KINDS[dtype.name] for dtype in types])
    features: dict[int, Feature] = {}
    for kind in set(kinds.tolist()):
        chosen = np.flatnonzero(kinds == kind)
        starts, ends = spans[:, chosen].reshape(2, -1)
        starts = source.only_field(starts, ends, _SECOND)
        values, lengths = _values(source, source.only_field(starts, ends, kind), ends, kind)
        lengths, present = lengths.reshape(len(chosen), -1), (starts < ends).reshape(len(chosen), -1)
        parts = np.split(values, lengths.sum(1).cumsum()[:-1])
        features.update(zip(chosen.tolist(), map(Feature, parts, lengths, present)))
    return [features[index] for index in range(len(keys))]
