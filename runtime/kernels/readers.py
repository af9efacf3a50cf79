"""Readers as a session holds them, and their kernels."""

from __future__ import annotations

import functools
import itertools
import re
import zlib
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from graphlift.formats import errors, files
from graphlift.formats.compression import open_decompressed
from graphlift.formats.file_systems import as_path, open_binary, os_errors
from graphlift.formats.records import read_records
from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.queues import Queue
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.waiting import Turns

Keyed = Generator[tuple[bytes, bytes], None, None]
_RECORD_FRAMING = 16
_CHUNK = 1 << 20


def _identity(work: bytes, attrs: dict[str, Any]) -> Keyed:
    yield work, work


def _whole_file(path: bytes, attrs: dict[str, Any]) -> Keyed:
    contents: Any = files.read_file_to_string(path, binary_mode=True)
    yield path, contents


def _lines(path: bytes, attrs: dict[str, Any]) -> Keyed:
    with os_errors(path), open_binary(path) as stream:
        for number, line in itertools.islice(enumerate(stream, 1), attrs["skip_header_lines"], None):
            yield b"%s:%d" % (path, number), line.removesuffix(b"\n").removesuffix(b"\r")


def _records(path: bytes, attrs: dict[str, Any]) -> Keyed:
    offset = 0
    for record in read_records(path, attrs["compression_type"]):
        yield b"%s:%d" % (path, offset), record
        offset += len(record) + _RECORD_FRAMING


def _fixed_length(path: bytes, attrs: dict[str, Any]) -> Keyed:
    size, skip = attrs["record_bytes"], attrs["header_bytes"]
    if size <= 0 or min(skip, attrs["footer_bytes"], attrs["hop_bytes"]) < 0:
        raise ValueError("record_bytes must be > 0, and header_bytes, footer_bytes and hop_bytes >= 0")
    ahead, numbers = bytearray(), itertools.count()
    try:
        with os_errors(path), open_decompressed(path, attrs["encoding"]) as stream:
            while chunk := stream.read(_CHUNK):
                ahead += chunk
                while len(ahead) >= skip + size + attrs["footer_bytes"]:
                    del ahead[:skip]
                    yield b"%s:%d" % (path, next(numbers)), bytes(ahead[:size])
                    skip = attrs["hop_bytes"] or size
    except zlib.error as error:
        raise errors.DataLossError(None, None, f"{as_path(path)}; {error}") from None


_SOURCES: dict[str, Callable[..., Keyed]] = {
    "IdentityReaderV2": _identity,
    "WholeFileReaderV2": _whole_file,
    "TextLineReaderV2": _lines,
    "TFRecordReaderV2": _records,
    "FixedLengthRecordReaderV2": _fixed_length,
}


class Reader:
    """A position in one file, which threads take turns to advance."""

    def __init__(self, op: Operation) -> None:
        self._open = functools.partial(_SOURCES[op.type], attrs=op.attrs)
        self._one_record_each = _SOURCES[op.type] in (_identity, _whole_file)
        self._turns, self.title = Turns(), f"{op.type.removesuffix('V2')} '{op.name}'"
        self._current: Keyed | None = None
        self.produced = self.completed = 0

    def read(self, queue: Queue, count: int) -> list[tuple[bytes, bytes]]:
        """Up to `count` keys and records, all of one file."""
        if queue.dtypes != (dtypes.string,):
            raise ValueError("Expected single string queue")
        found: list[tuple[bytes, bytes]] = []
        with self._turns:
            while count > 0 and not found:
                records = self._current
                if records is None:
                    (work,) = queue.take(1, 1)[0]
                    if work.size != 1:
                        raise ValueError("Expected to dequeue a one-element string tensor")
                    records = self._current = self._open(work.item())
                found = list(itertools.islice(records, count))
                if len(found) < count or self._one_record_each:
                    self._current = None
                    self.completed += 1
            self.produced += len(found)
        return found

    def check_serializable(self) -> None:
        """Only a reader that is never in the middle of a file has a state that its counts describe."""
        if not self._one_record_each:
            raise NotImplementedError(f"The state of {self.title} cannot be serialized")

    def reset(self) -> None:
        with self._turns:
            self._current = None
            self.produced = self.completed = 0

    def close(self) -> None:
        """Let go of the open file."""
        self._current = None


@rule(*_SOURCES)
def reader(*, op: Operation, resources: dict[Any, Any]) -> Reader:
    return shared(resources, op, lambda: Reader(op))


@rule("ReaderReadV2")
def read(reader: Reader, queue: Queue) -> tuple[bytes, bytes]:
    return reader.read(queue, 1)[0]


@rule("ReaderReadUpToV2")
def read_up_to(reader: Reader, queue: Queue, count: Array) -> list[Array]:
    return list(np.array(reader.read(queue, int(count)), object).reshape(-1, 2).T)


@rule("ReaderNumRecordsProducedV2")
def records_produced(reader: Reader) -> int:
    return reader.produced


@rule("ReaderNumWorkUnitsCompletedV2")
def work_units_completed(reader: Reader) -> int:
    return reader.completed


@rule("ReaderResetV2")
def reset(reader: Reader) -> None:
    reader.reset()


@rule("ReaderSerializeStateV2")
def serialize(reader: Reader) -> bytes:
    reader.check_serializable()
    return b"<%d files>" % reader.completed


@rule("ReaderRestoreStateV2")
def restore(reader: Reader, state: Array) -> None:
    reader.check_serializable()
    if not (match := re.fullmatch(rb"<(\d+) files>", state.item())):
        raise ValueError(f"Could not parse state for {reader.title}: {state.item()!r}")
    reader.produced = reader.completed = int(match[1])
