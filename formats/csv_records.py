"""Splits a CSV file into records and fields. A quoted field may hold delimiters and line ends."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO


def _quoted_fields(line: str, lines: Iterator[str], delimiter: str) -> list[str]:
    """The fields of the record that starts with `line`, and goes on in `lines` while a quote is open."""
    fields, start = [], 0
    plain = re.compile(f"[^{re.escape(delimiter)}\r\n]*")
    while True:
        if line.startswith('"', start):
            pieces, start = [], start + 1
            while (end := line.find('"', start)) < 0 or line.startswith('""', end):
                if end >= 0:
                    pieces.append(line[start : end + 1])
                    start = end + 2
                    continue
                pieces.append(line[start:])
                line, start = next(lines, ""), 0
                if not line:
                    raise ValueError("Reached end of file without closing quoted field in record")
            fields.append("".join(pieces) + line[start:end])
            end += 1
            if line[end : end + 1] not in (delimiter, "\r", "\n", ""):
                raise ValueError("Quote inside a string has to be escaped by another quote")
        else:
            end = plain.match(line, start).end()  # type: ignore[union-attr]
            fields.append(line[start:end])
            if '"' in fields[-1]:
                raise ValueError("Unquoted fields cannot have quotes inside")
        if not line.startswith(delimiter, end):
            return fields
        start = end + 1


def read_records(stream: BinaryIO, delimiter: bytes, quotes: bool) -> Iterator[list[bytes] | ValueError]:
    """Yield the fields of each record, or what is wrong with it. A line ends in LF, CRLF or CR."""
    # Latin-1 maps each byte to itself, and gets the text layer to find all three kinds of line end.
    lines = io.TextIOWrapper(stream, "latin-1", newline="")
    for line in lines:
        if not quotes or '"' not in line:
            yield line.rstrip("\r\n").encode("latin-1").split(delimiter)
            continue
        try:
            yield [
                field.encode("latin-1") for field in _quoted_fields(line, lines, delimiter.decode("latin-1"))
            ]
        except ValueError as error:
            yield error
