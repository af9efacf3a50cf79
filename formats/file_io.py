"""The file objects of `tf.gfile`."""

import weakref
from typing import Any, BinaryIO, Self

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path, op_error, open_binary, os_errors
from graphlift.formats.tensor_proto import as_bytes

_LARGE_READ = 1 << 24


class FileIO:
    """A file that opens at its first read or write, and again after `close`.

    Sizes and positions count bytes, also in text mode, where what is read is decoded as UTF-8. Both modes
    write text and bytes alike. Reading and writing each keep a position of their own.
    """

    def __init__(self, name: Path, mode: str) -> None:
        access = mode.replace("b", "")
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            message = f"mode is not 'r' or 'w' or 'a' or 'r+' or 'w+' or 'a+': {mode!r}"
            raise errors.InvalidArgumentError(None, None, message)
        self.name = name
        self.mode = mode
        self._path = as_path(name)
        self._binary = "b" in mode
        self._readable = access not in ("w", "a")
        self._writable = access != "r"
        self._streams: dict[str, BinaryIO] = {}
        # Programs often leave a file open, and count on its contents being there afterwards.
        weakref.finalize(self, _close_all, self._streams)

    def _stream(self, purpose: str, allowed: bool, mode: str) -> BinaryIO:
        stream = self._streams.get(purpose)
        if stream is None:
            if not allowed:
                raise errors.PermissionDeniedError(None, None, f"{self._path}; File isn't open for {purpose}")
            stream = self._streams[purpose] = open_binary(self._path, mode)
        return stream

    def _reader(self) -> BinaryIO:
        return self._stream("reading", self._readable, "rb")

    def size(self) -> int:
        """Return the file's length in bytes."""
        return files.stat(self._path).length

    def write(self, file_content: str | bytes) -> None:
        """Add text or bytes to what was written so far."""
        contents = as_bytes(file_content)
        try:
            self._stream("writing", self._writable, "ab" if "a" in self.mode else "wb").write(contents)
        except OSError as error:
            raise op_error(error, self._path) from None

    def read(self, n: int | None = -1) -> Any:
        """Read up to `n` bytes, or all that is left."""
        stream = self._reader()
        try:
            # Python allocates all `n` bytes before it reads, and `n` may come from a corrupt file.
            contents = stream.read() if n is None or (n > _LARGE_READ and n > self.size()) else stream.read(n)
        except OSError as error:
            raise op_error(error, self._path) from None
        return contents if self._binary else contents.decode()

    def readline(self) -> Any:
        """Read through the next newline. As in TensorFlow, both modes drop every carriage return."""
        try:
            line = self._reader().readline().replace(b"\r", b"")
        except OSError as error:
            raise op_error(error, self._path) from None
        return line if self._binary else line.decode()

    def readlines(self) -> list[Any]:
        """Read all the lines that are left."""
        return list(self)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Move the reading position, counting from the start (0), from itself (1) or from the end (2)."""
        if position is not None and offset is not None:
            raise TypeError("seek(): offset and position may not be set simultaneously.")
        offset = position if offset is None else offset
        if offset is None:
            raise TypeError("seek(): offset argument required")
        if whence not in (0, 1, 2):
            message = f"Invalid whence argument: {whence}. Valid values are 0, 1, or 2."
            raise errors.InvalidArgumentError(None, None, message)
        stream, size = self._reader(), self.size()
        target = offset + (0, stream.tell(), size)[whence]
        if target < 0:
            raise errors.InvalidArgumentError(None, None, f"Seeking to a negative position: {target}")
        with os_errors(self._path):
            stream.seek(min(target, size))
        if target > size:
            raise errors.OutOfRangeError(None, None, f"{self._path}; reached end of file")

    def seekable(self) -> bool:
        """Tell that `seek` is there, which `zipfile` and others ask."""
        return True

    def tell(self) -> int:
        """Return the reading position or, in a mode that only writes, the writing position."""
        if self._readable:
            return self._reader().tell()
        self.write(b"")
        return self._streams["writing"].tell()

    def flush(self) -> None:
        """Hand what was written to the file system."""
        if "writing" in self._streams:
            with os_errors(self._path):
                self._streams["writing"].flush()

    def close(self) -> None:
        """Finish writing and let go of the file."""
        with os_errors(self._path):
            _close_all(self._streams)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    next = __next__


class GFile(FileIO):
    """A `FileIO` that reads text unless told otherwise."""

    def __init__(self, name: Path, mode: str = "r") -> None:
        super().__init__(name, mode)


def _close_all(streams: dict[str, BinaryIO]) -> None:
    while streams:
        streams.popitem()[1].close()
