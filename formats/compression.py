"""Reading gzip and zlib files as streams."""

import io
import zlib
from typing import Any, BinaryIO

from graphlift.formats import errors
from graphlift.formats.file_systems import Path, open_binary

WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_BUFFER = 1 << 16


class _Inflater(io.RawIOBase):
    """The contents of one compressed stream, or of several that were joined with `cat`."""

    def __init__(self, source: BinaryIO, window_bits: int) -> None:
        self._source = source
        self._window_bits = window_bits
        self._state: Any = None  # None between streams
        self._input = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            given = self._input or self._source.read(_BUFFER)
            if self._state is None:
                if not given:
                    return 0
                self._state = zlib.decompressobj(self._window_bits)
            output = self._state.decompress(given, len(buffer))
            if self._state.eof:
                self._input, self._state = self._state.unused_data, None
            elif output or given:
                self._input = self._state.unconsumed_tail
            else:
                raise zlib.error("the compressed stream is truncated")
            if output:
                buffer[: len(output)] = output
                return len(output)

    def close(self) -> None:
        self._source.close()
        super().close()


def open_decompressed(path: Path, compression: str = "") -> BinaryIO:
    """Open a file whose compression is "", "GZIP" or "ZLIB". Reading damaged data raises `zlib.error`."""
    if not compression:
        return open_binary(path)
    if compression not in WINDOW_BITS:
        message = f'Unsupported compression_type {compression!r}: use "", "GZIP" or "ZLIB"'
        raise errors.InvalidArgumentError(None, None, message)
    return io.BufferedReader(_Inflater(open_binary(path), WINDOW_BITS[compression]), _BUFFER)
