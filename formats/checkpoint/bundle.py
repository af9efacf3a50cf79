"""Reading V2 checkpoints: an index table of entries, each of which points into a data file."""

import collections
import contextlib
import re
import struct
from typing import Any

import numpy as np
from tensorboard.compat.proto.types_pb2 import DT_STRING

from graphlift.formats import errors, files
from graphlift.formats.checkpoint import varints
from graphlift.formats.checkpoint.reader import CheckpointReader, Piece, StoredTensor, data_loss
from graphlift.formats.checkpoint.slices import Region, slice_key
from graphlift.formats.checkpoint.stored_file import StoredFile
from graphlift.formats.checkpoint.table import Table
from graphlift.formats.checksums import crc32c, extend_crc32c, mask
from graphlift.formats.protos import BundleEntryProto, BundleHeaderProto
from graphlift.formats.tensor_proto import known_shape

VERSION = 1
HEADER_KEY = b""
_VERIFY_CHUNK = 1 << 20


def index_path(prefix: str) -> str:
    """Return the name of a checkpoint's index file."""
    return f"{prefix}.index"


def data_path(prefix: str, shard: int, num_shards: int) -> str:
    """Return the name of one of a checkpoint's data files."""
    return f"{prefix}.data-{shard:05d}-of-{num_shards:05d}"


def data_paths(prefix: str) -> list[str]:
    """Return the data files that exist under a prefix, spelled as `data_path` spells them."""
    found = files.glob(files.escape(prefix) + ".data-*")
    return [prefix + match[0] for path in found if (match := re.search(r"\.data-\d{5}-of-\d{5}$", path))]


def lengths_checksum(lengths: list[int]) -> tuple[int, bytes]:
    """Return the running checksum of a string tensor up to its text, and the guard stored after its lengths.

    The lengths are stored as varints, but are summed as fixed-width numbers.
    """
    crc = crc32c(b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths))
    guard = struct.pack("<I", mask(crc))
    return extend_crc32c(crc, guard), guard


def _decode_strings(data: bytes, count: int) -> tuple[np.ndarray, int]:
    """Return a string tensor's elements and its checksum."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = varints.decode(data, position)
        lengths.append(length)
    crc, guard = lengths_checksum(lengths)
    if not data.startswith(guard, position) or position + len(guard) + sum(lengths) != len(data):
        raise ValueError("the lengths of its strings are corrupt")
    position += len(guard)
    strings = np.empty(count, object)
    for number, length in enumerate(lengths):
        strings[number] = text = data[position : position + length]
        crc = extend_crc32c(crc, text)
        position += length
    return strings, crc


def _describe(name: str, entries: dict[bytes, bytes]) -> StoredTensor:
    entry = BundleEntryProto.FromString(entries[name.encode()])
    shape = known_shape(entry.shape)
    pieces = [] if entry.slices else [Piece(Region.whole(shape), entry)]
    for proto in entry.slices:
        region = Region.from_proto(proto, shape)
        part = BundleEntryProto.FromString(entries.get(slice_key(name, proto), b""))
        if part.dtype != entry.dtype or known_shape(part.shape) != region.shape:
            raise ValueError(f"{region} of {name} has no matching entry")
        pieces.append(Piece(region, part))
    return StoredTensor(entry.dtype, shape, pieces)


class BundleReader(CheckpointReader):
    """Reads the V2 checkpoint at a prefix. A data file is opened when it is first needed."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self._shards: dict[int, StoredFile] = {}
        path = index_path(prefix)
        with data_loss(f"Unable to open table file {path}"):
            table = Table(path)
            with contextlib.closing(table.file):
                entries = dict(table.items())
            if HEADER_KEY not in entries:
                raise ValueError("it has no header")
            header = BundleHeaderProto.FromString(entries.pop(HEADER_KEY))
            if header.endianness or header.version.min_consumer > VERSION:
                message = f"{path} is big-endian, or of a later version of the format than {VERSION}"
                raise errors.UnimplementedError(None, None, message)
            self._num_shards = header.num_shards
            for key in entries:
                if not key.startswith(b"\0"):  # the keys of slices do
                    self.tensors[key.decode()] = _describe(key.decode(), entries)

    def _shard(self, number: int) -> StoredFile:
        if not 0 <= number < self._num_shards:
            raise ValueError(f"it is said to be in shard {number} of {self._num_shards}")
        if number not in self._shards:
            self._shards[number] = StoredFile(data_path(self.prefix, number, self._num_shards))
        return self._shards[number]

    def _check_stored(self, tensor: StoredTensor, pieces: list[Piece]) -> None:
        totals: collections.Counter[int] = collections.Counter()
        for region, entry in pieces:
            is_string = tensor.enum == DT_STRING
            if entry.size < region.size if is_string else entry.size != region.size * tensor.dtype.itemsize:
                raise ValueError(f"{entry.size} stored bytes do not fit the shape {list(region.shape)}")
            totals[entry.shard_id] += entry.size
            self._shard(entry.shard_id).check_range(entry.offset, entry.size)
            self._shard(entry.shard_id).check_range(0, totals[entry.shard_id])

    def _check_checksum(self, entry: Any, crc: int) -> None:
        if mask(crc) != entry.crc32c:
            path = self._shard(entry.shard_id).path
            raise ValueError(f"Checksum does not match at offset {entry.offset} of {path}")

    def _read_piece(self, tensor: StoredTensor, piece: Piece) -> np.ndarray:
        region, entry = piece
        shard = self._shard(entry.shard_id)
        if tensor.enum == DT_STRING:
            values, crc = _decode_strings(shard.read(entry.offset, entry.size).tobytes(), region.size)
        else:
            data = shard.read(entry.offset, entry.size)
            values, crc = data.view(tensor.dtype), crc32c(data)
        self._check_checksum(entry, crc)
        return values.reshape(region.shape)

    def _verify_piece(self, tensor: StoredTensor, piece: Piece) -> None:
        if tensor.enum == DT_STRING:
            return super()._verify_piece(tensor, piece)
        entry, crc = piece.source, 0
        shard, end = self._shard(entry.shard_id), entry.offset + entry.size
        for start in range(entry.offset, end, _VERIFY_CHUNK):
            crc = extend_crc32c(crc, shard.read(start, min(_VERIFY_CHUNK, end - start)))
        self._check_checksum(entry, crc)

    def close(self) -> None:
        """Let go of the data files."""
        while self._shards:
            self._shards.popitem()[1].close()
