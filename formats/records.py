"""TFRecord files: each record is its length, that length's checksum, its bytes and their checksum."""

import dataclasses
import functools
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from graphlift.formats import errors
from graphlift.formats.checksums import crc32c, mask
from graphlift.formats.compression import WINDOW_BITS, open_decompressed
from graphlift.formats.file_systems import Path, as_path, op_error, open_binary, os_errors

_HEADER = struct.Struct("<QI")
_LENGTH = struct.Struct("<Q").unpack_from
_CHECKSUM = struct.Struct("<I")
_FRAMING = _HEADER.size + _CHECKSUM.size
_CHUNK = 1 << 20
_BLOCK = 1 << 16


class TFRecordCompressionType:
    """The numbers that may stand for "", "ZLIB" and "GZIP"."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


@dataclasses.dataclass(eq=False)
class TFRecordOptions:
    """How a record file is compressed. The two buffer sizes are hints with no effect on results."""

    compression_type_map: ClassVar[dict[int, str]] = {0: "", 1: "ZLIB", 2: "GZIP"}

    compression_type: int | str | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """Return "", "ZLIB" or "GZIP" for options, a compression type, its name or None."""
        kind: Any = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(kind or 0, kind)
        if name not in cls.compression_type_map.values():
            raise ValueError(f'Not a valid compression_type: "{kind}"')
        return name


@functools.lru_cache(maxsize=4096)
def _header(length: int) -> bytes:
    return _HEADER.pack(length, mask(crc32c(length.to_bytes(8, "little"))))


def frame(record: bytes) -> bytes:
    """Return a record as a file holds it."""
    return b"".join((_header(len(record)), record, _CHECKSUM.pack(mask(crc32c(record)))))


def _read_in_chunks(stream: BinaryIO, length: int) -> bytes:
    """Read up to `length` bytes, allocating only as fast as they turn out to exist."""
    chunks = []
    while length and (chunk := stream.read(min(length, _CHUNK))):
        chunks.append(chunk)
        length -= len(chunk)
    return b"".join(chunks)


def _whole_records(data: bytes) -> tuple[list[bytes], int]:
    """The sound records at the front of `data`, and the number of bytes that they take."""
    records, starts, start, last = [], [0], 0, len(data) - _FRAMING
    while start <= last and (length := _LENGTH(data, start)[0]) <= last - start:
        records.append(data[start + 12 : start + 12 + length])
        starts.append(start := start + length + _FRAMING)
    if not records:
        return [], 0
    bounds, words = np.array(starts), np.ndarray(len(data) - 3, "<u4", data, 0, (1,))
    headers = np.frombuffer(b"".join(map(_header, map(len, records))), "<u4")[2::3]
    checksums: Any = np.fromiter(map(crc32c, records), np.int64, len(records))
    sound = (words[bounds[:-1] + 8] == headers) & (words[bounds[1:] - 4] == mask(checksums))
    count = len(records) if sound.all() else int(sound.argmin())
    return records[:count], starts[count]


def read_blocks(path: Path, compression: str = "") -> Iterator[list[bytes]]:
    """Yield a file's records in lists. Damage raises DataLossError, with its offset after decompression."""
    offset, held = 0, b""

    def damage(kind: str, detail: str = "") -> errors.OpError:
        return errors.DataLossError(None, None, f"{kind} record at {offset} in {as_path(path)}{detail}")

    with os_errors(path), open_decompressed(path, compression) as stream:
        read = getattr(stream, "read1", stream.read)  # Returns what a pipe or a damaged stream has.
        try:
            while held := held + read(_BLOCK):
                records, used = _whole_records(held)
                if not records:  # The first is longer than a block, or is damaged.
                    held += stream.read(max(0, _HEADER.size - len(held)))
                    if len(held) < _HEADER.size:
                        raise damage("truncated")
                    length = _LENGTH(held)[0]
                    if not held.startswith(_header(length)):
                        hint = "; is it a TFRecord file, and is the compression type right?"
                        raise damage("corrupted", "" if offset else hint)
                    held += _read_in_chunks(stream, max(0, length + _FRAMING - len(held)))
                    records, used = _whole_records(held)
                    if not records:
                        raise damage("truncated" if len(held) < length + _FRAMING else "corrupted")
                yield records
                offset, held = offset + used, held[used:]
        except zlib.error as error:
            raise damage("corrupted", f", read as {compression}: {error}") from None


def read_records(path: Path, compression: str = "") -> Iterator[bytes]:
    """Yield a file's records. Damage raises DataLossError."""
    for block in read_blocks(path, compression):
        yield from block


def tf_record_iterator(path: Path, options: Any = None) -> Iterator[bytes]:
    """Yield the records of a TFRecord file."""
    return read_records(path, TFRecordOptions.get_compression_type_string(options))


def _compressor(options: TFRecordOptions) -> Any:
    kind = options.get_compression_type_string(options)
    if not kind:
        return None
    settings: dict[str, Any] = {
        "wbits": WINDOW_BITS[kind] if options.window_bits is None else options.window_bits,
        "level": options.compression_level,
        "method": options.compression_method,
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    return zlib.compressobj(**{name: value for name, value in settings.items() if value is not None})


def _finish(stream: BinaryIO, compressor: Any) -> None:
    with stream:
        if compressor:
            stream.write(compressor.flush())


class TFRecordWriter:
    """Writes records to a new file. Threads may share it; one left open is closed when dropped or at exit."""

    def __init__(self, path: Path, options: Any = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._path = path
        self._compressor = _compressor(options)
        self._flush_mode = options.flush_mode or zlib.Z_NO_FLUSH
        self._lock = threading.Lock()
        self._stream = open_binary(path, "wb")
        self._finish = weakref.finalize(self, _finish, self._stream, self._compressor)

    def _check_open(self) -> None:
        if not self._finish.alive:
            message = f"{as_path(self._path)}; Writer not initialized or previously closed"
            raise errors.FailedPreconditionError(None, None, message)

    def write(self, record: bytes) -> None:
        """Append one record."""
        if not isinstance(record, bytes):
            raise TypeError(f"expected bytes, {type(record).__name__} found")
        framed = frame(record)
        with self._lock:
            self._check_open()
            if self._compressor:
                framed = self._compressor.compress(framed) + self._compressor.flush(self._flush_mode)
            try:
                self._stream.write(framed)
            except OSError as error:
                raise op_error(error, self._path) from None

    def flush(self) -> None:
        """Hand all records so far to the file system."""
        with self._lock, os_errors(self._path):
            self._check_open()
            if self._compressor:
                self._stream.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            self._stream.flush()

    def close(self) -> None:
        """Finish the file."""
        with self._lock, os_errors(self._path):
            self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
