"""Readers, which take file names from a queue and give the records in those files."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from graphlift.formats.records import TFRecordOptions
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike

_define = functools.partial(define, shape=scalar_shape, host=True, stateful=True, gradient=None)


def _reader_op(kind: str, attrs: str = "") -> OpBuilder:
    return _define(f"{kind}(*, container: str = '', shared_name: str = '', {attrs}) -> resource")


IdentityReaderOp = _reader_op("IdentityReaderV2")
WholeFileReaderOp = _reader_op("WholeFileReaderV2")
TextLineReaderOp = _reader_op("TextLineReaderV2", "skip_header_lines: int = 0")
TFRecordReaderOp = _reader_op("TFRecordReaderV2", "compression_type: str = ''")
FixedLengthRecordReaderOp = _reader_op(
    "FixedLengthRecordReaderV2",
    "header_bytes: int = 0, record_bytes: int, footer_bytes: int = 0, hop_bytes: int = 0, encoding: str = ''",
)
ReaderRead = _define(
    "ReaderReadV2(reader_handle: resource, queue_handle: resource) -> (string, string)",
    shape=lambda *_: [(), ()],
)
ReaderReadUpTo = _define(
    "ReaderReadUpToV2(reader_handle: resource, queue_handle: resource, num_records: int64)"
    " -> (string, string)",
    shape=lambda *_: [(None,), (None,)],
)
ReaderNumRecordsProduced = _define("ReaderNumRecordsProducedV2(reader_handle: resource) -> int64")
ReaderNumWorkUnitsCompleted = _define("ReaderNumWorkUnitsCompletedV2(reader_handle: resource) -> int64")
ReaderSerializeState = _define("ReaderSerializeStateV2(reader_handle: resource) -> string")
ReaderRestoreState = _define("ReaderRestoreStateV2(reader_handle: resource, state: string)", shape=None)
ReaderReset = _define("ReaderResetV2(reader_handle: resource)", shape=None)


class Record(NamedTuple):
    """A record, and a key that says where it is from."""

    key: Tensor
    value: Tensor


class Records(NamedTuple):
    """Several records and their keys."""

    keys: Tensor
    values: Tensor


class ReaderBase:
    """Reads one file after another."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref, self.supports_serialize = reader_ref, supports_serialize

    def read(self, queue: Any, name: str | None = None) -> Record:
        """The next record. When a file ends, the name of the next comes from `queue`."""
        return Record(*ReaderRead(self.reader_ref, getattr(queue, "queue_ref", queue), name=name))

    def read_up_to(self, queue: Any, num_records: TensorLike, name: str | None = None) -> Records:
        """The next `num_records` records, or fewer where their file ends."""
        return Records(
            *ReaderReadUpTo(self.reader_ref, getattr(queue, "queue_ref", queue), num_records, name=name)
        )

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records have been read."""
        return ReaderNumRecordsProduced(self.reader_ref, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files have been read to their end."""
        return ReaderNumWorkUnitsCompleted(self.reader_ref, name=name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        """The reader's state as a string, if it `supports_serialize`."""
        return ReaderSerializeState(self.reader_ref, name=name)

    def restore_state(self, state: TensorLike, name: str | None = None) -> Operation:
        """An op that goes back to a serialized state."""
        state = convert_to_tensor(state, "string", "state")
        state.static.scalar("state")
        return ReaderRestoreState(self.reader_ref, state, name=name)

    def reset(self, name: str | None = None) -> Operation:
        """An op that drops the current file and zeroes the counts."""
        return ReaderReset(self.reader_ref, name=name)


class IdentityReader(ReaderBase):
    """Gives each string of the queue as both key and record."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(IdentityReaderOp(name=name), True)


class WholeFileReader(ReaderBase):
    """Gives each file as one record, keyed by its name."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(WholeFileReaderOp(name=name), True)


class TextLineReader(ReaderBase):
    """Gives lines without their ends, keyed by file name and line number."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(TextLineReaderOp(skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    """Gives the records of TFRecord files, keyed by file name and offset."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(TFRecordReaderOp(compression_type=compression, name=name))


class FixedLengthRecordReader(ReaderBase):
    """Gives records of one size, which start `hop_bytes` apart, keyed by file name and number."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        sizes = {"header_bytes": header_bytes, "footer_bytes": footer_bytes, "hop_bytes": hop_bytes}
        super().__init__(
            FixedLengthRecordReaderOp(record_bytes=record_bytes, encoding=encoding, name=name, **sizes)
        )
