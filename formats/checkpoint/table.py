"""LevelDB's table of sorted keys and values, which holds a V2 index or a whole V1 checkpoint.

A table is data blocks, an unused meta block, an index block that gives each data block's place under a key no
less than its last, and a footer that gives the place of those two.
"""

import bisect
import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from graphlift.formats.checkpoint import snappy, varints
from graphlift.formats.checkpoint.stored_file import StoredFile
from graphlift.formats.checksums import crc32c, mask

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5
_PLAIN, _SNAPPY = 0, 1
_BLOCK_SIZE = 1 << 18
_RESTART_INTERVAL = 16
# Shared prefixes make a block's keys at most `_RESTART_INTERVAL` times its size, in a sound file.
_MAX_KEY_EXPANSION = 16 * _RESTART_INTERVAL


def _decode_place(data: bytes, position: int = 0) -> tuple[int, int, int]:
    offset, position = varints.decode(data, position)
    size, position = varints.decode(data, position)
    return offset, size, position


def _decode_block(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is too short for its restart points")
    key, position, room = b"", 0, _MAX_KEY_EXPANSION * len(block)
    while position < end:
        shared, position = varints.decode(block, position)
        added, position = varints.decode(block, position)
        size, position = varints.decode(block, position)
        start, room = position + added, room - shared
        if shared > len(key) or start + size > end or room < 0:
            raise ValueError("a block has a malformed entry")
        key = key[:shared] + block[position:start]
        position = start + size
        yield key, block[start:position]


class Table:
    """Reads a table one block at a time. Damage raises ValueError."""

    def __init__(self, path: str) -> None:
        self.file = StoredFile(path)
        if self.file.size < _FOOTER_SIZE:
            raise ValueError("file is too short to be an sstable")
        footer = self.file.read(self.file.size - _FOOTER_SIZE, _FOOTER_SIZE).tobytes()
        if not footer.endswith(_MAGIC):
            raise ValueError("not an sstable (bad magic number): it is truncated, or is no checkpoint")
        offset, size, _ = _decode_place(footer, _decode_place(footer)[2])
        self._limits: list[bytes] = []
        self._places: list[tuple[int, int]] = []
        end = 0
        for limit, place in self._block(offset, size):
            offset, size, _ = _decode_place(place)
            if offset < end:
                raise ValueError(f"blocks overlap at offset {offset}")
            end = offset + size + _TRAILER_SIZE
            self._limits.append(limit)
            self._places.append((offset, size))
        self._latest: tuple[int, dict[bytes, bytes]] = (-1, {})

    def _block(self, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
        data = self.file.read(offset, size + _TRAILER_SIZE)
        if mask(crc32c(data[:-4])) != int.from_bytes(data[-4:].tobytes(), "little"):
            raise ValueError(f"block checksum mismatch at offset {offset}")
        if data[size] not in (_PLAIN, _SNAPPY):
            raise ValueError(f"unknown block compression {data[size]} at offset {offset}")
        block = data[:size].tobytes()
        return _decode_block(snappy.decompress(block) if data[size] == _SNAPPY else block)

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield all keys and values, in order."""
        for place in self._places:
            yield from self._block(*place)

    def get(self, key: bytes) -> bytes | None:
        """Return the value of `key`, or None."""
        number = bisect.bisect_left(self._limits, key)
        if number == len(self._places):
            return None
        latest, entries = self._latest
        if latest != number:
            entries = dict(self._block(*self._places[number]))
            self._latest = (number, entries)
        return entries.get(key)


def _encode_block(items: Iterable[tuple[bytes, bytes]]) -> bytes:
    block, restarts, previous = bytearray(), [0], b""
    for count, (key, value) in enumerate(items):
        if count and count % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071 (keys, not paths)
        block += b"".join(map(varints.encode, (shared, len(key) - shared, len(value))))
        block += key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def write_table(stream: BinaryIO, entries: Mapping[bytes, bytes]) -> None:
    """Write an uncompressed table to a new stream."""

    def write_block(items: Iterable[tuple[bytes, bytes]]) -> bytes:
        block = _encode_block(items)
        place = varints.encode(stream.tell()) + varints.encode(len(block))
        block += bytes([_PLAIN])
        stream.write(block + struct.pack("<I", mask(crc32c(block))))
        return place

    index, waiting, size = [], [], 0
    for count, (key, value) in enumerate(sorted(entries.items()), 1):
        waiting.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE or count == len(entries):
            index.append((key, write_block(waiting)))
            waiting, size = [], 0
    places = write_block([]) + write_block(index)
    stream.write(places.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC)
