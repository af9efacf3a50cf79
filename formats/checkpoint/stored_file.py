"""Bounded reads at any offset of a file, from any thread."""

import io
import threading
import weakref

import numpy as np

from graphlift.formats.file_systems import open_binary, os_errors

_CHUNK = 1 << 20


class StoredFile:
    """An open file that refuses, with ValueError and before allocating, any range that it does not hold."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._stream = open_binary(path)
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._stream.close)
        with os_errors(path):
            self.size = self._stream.seek(0, io.SEEK_END)

    def check_range(self, offset: int, size: int) -> None:
        """Raise unless the file has `size` bytes at `offset`."""
        if offset < 0 or size < 0 or offset + size > self.size:
            raise ValueError(f"{size} bytes are wanted at offset {offset}, but {self.path} has {self.size}")

    def read(self, offset: int, size: int) -> np.ndarray:
        """Return `size` bytes as a new uint8 array."""
        self.check_range(offset, size)
        data = np.empty(size, np.uint8)
        with self._lock, os_errors(self.path):
            self._stream.seek(offset)
            # Remote file systems make a copy of whatever one call reads.
            for start in range(0, size, _CHUNK):
                chunk = data[start : start + _CHUNK]
                if self._stream.readinto(chunk.data) != len(chunk):  # type: ignore[attr-defined]
                    raise ValueError(f"{self.path} shrank while it was read")
        return data
