"""Kernels that convert, join, split, search and hash strings."""

from __future__ import annotations

import base64
import math
import re
import struct
from collections.abc import Callable
from typing import Any

import farmhash
import numpy as np
import re2
from google.protobuf.text_encoding import CEscape

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sparse.rows import from_rows

_INTEGER = re.compile(rb"-?\d+")
_DECIMAL = re.compile(rb"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)")
_HEXADECIMAL = re.compile(rb"(?i)[-+]?0x[0-9a-f]+")
_LONGEST_FLOAT = 31
_BASE64 = re.compile(rb"([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?")
_WORD = 2**64


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _units(text: bytes, unit: str) -> Any:
    return text if unit == "BYTE" else text.decode(errors="surrogateescape")


@rule("AsString")
def as_string(x: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str) -> Array:
    whole = x.dtype.kind in "biu"
    if whole and (scientific or shortest):
        raise ValueError(f"scientific and shortest format not supported for datatype {x.dtype}")
    if whole and precision >= 0:
        raise ValueError(f"precision not supported for datatype {x.dtype}")
    if len(fill) > 1:
        raise ValueError("Fill string must be one or fewer characters")
    if scientific and shortest:
        raise ValueError("Cannot select both scientific and shortest notation")
    if fill not in ("", " ", "0", "+", "-", "#"):
        raise ValueError(f"Fill argument not supported: {fill!r}")
    code = "d" if whole else "g" if shortest else "e" if scientific else "f"
    rest = f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}{code}"

    def write(value: Any) -> bytes:
        if isinstance(value, bool):
            return b"true" if value else b"false"
        if isinstance(value, complex):
            return b"(%s,%s)" % (write(value.real), write(value.imag))
        flag = "" if fill == "0" and not np.isfinite(value) else fill
        return f"%{flag}{rest}".encode() % value

    return _each(write, x)


def read_number(given: bytes, out_type: DType) -> Any:
    """The number that a string spells. Raises ValueError if it is none of this type."""
    text = given.strip()
    if out_type.is_integer:
        if _INTEGER.fullmatch(text) and out_type.min <= int(text) <= out_type.max:
            return int(text)
    elif len(given) <= _LONGEST_FLOAT:
        if _DECIMAL.fullmatch(text):
            return float(text)
        if _HEXADECIMAL.fullmatch(text):
            return float(int(text, 16))
    raise ValueError(f"StringToNumberOp could not correctly convert string: {given.decode(errors='replace')}")


@rule("StringToNumber")
def to_number(x: Array, *, out_type: DType) -> Array:
    with np.errstate(over="ignore"):
        return _each(lambda given: read_number(given, out_type), x).astype(out_type.numpy)


@rule("StringJoin")
def join(inputs: list[Array], *, separator: str) -> Array:
    stacked = np.stack(np.broadcast_arrays(*inputs))
    return reduce_join(stacked, np.array(0), keep_dims=False, separator=separator)


@rule("ReduceJoin")
def reduce_join(x: Array, axes: Array, *, keep_dims: bool, separator: str) -> Array:
    gone = [axis % x.ndim for axis in axes.ravel().tolist()]
    moved = np.moveaxis(x, gone[::-1], range(x.ndim - len(gone), x.ndim))
    result = np.empty(moved.shape[: x.ndim - len(gone)], object)
    for index in np.ndindex(result.shape):
        result[index] = _bytes(separator).join(moved[(*index, ...)].flat)
    return np.expand_dims(result, gone) if keep_dims else result


@rule("UnsortedSegmentJoin")
def segment_join(x: Array, ids: Array, count: Array, *, separator: str) -> Array:
    for outside in ids[(ids < 0) | (ids >= count)]:
        raise ValueError(f"segment_ids must be in [0, {count}), but one is {outside}")
    result = np.full((int(count), *x.shape[ids.ndim :]), b"", object)
    # TensorFlow puts no separator after a start that is empty.
    glue = np.frompyfunc(lambda a, b: a + _bytes(separator) + b if a else b, 2, 1)
    glue.at(result, ids, x)
    return result


@rule("StringSplit")
def split_at_bytes(x: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    marks = delimiter.item()
    if not marks:
        return from_rows([[bytes([byte]) for byte in text] for text in x], object)
    split = re.compile(b"[%s]" % re.escape(marks)).split
    return from_rows(
        [[piece for piece in split(text) if piece or (text and not skip_empty)] for text in x], object
    )


@rule("StringSplitV2")
def split(x: Array, sep: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    return from_rows([text.split(sep.item() or None, maxsplit) if maxsplit else [text] for text in x], object)


@rule("Substr")
def substr(x: Array, pos: Array, length: Array, *, unit: str) -> Array:
    def cut(text: bytes, start: int, count: int) -> bytes:
        units = _units(text, unit)
        if abs(start) > len(units):
            raise ValueError(f"pos {start} out of range for string {text!r}")
        part = units[start:] if count < 0 else units[start:][:count]
        return part if unit == "BYTE" else _bytes(part)

    return _each(cut, x, pos, length)


@rule("StringLength")
def length(x: Array, *, unit: str) -> Array:
    return _each(lambda text: len(_units(text, unit)), x).astype(np.int32)


@rule("StringStrip")
def strip(x: Array) -> Array:
    return _each(bytes.strip, x)


@rule("StringLower")
def lower(x: Array, *, encoding: str) -> Array:
    return _each(lambda text: text.decode().lower().encode() if encoding else text.lower(), x)


@rule("StringUpper")
def upper(x: Array, *, encoding: str) -> Array:
    return _each(lambda text: text.decode().upper().encode() if encoding else text.upper(), x)


def _compile(pattern: Array) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.item(), options)
    except re2.error as error:
        raise ValueError(f"Invalid pattern: {pattern.item()!r}, error: {error}") from None


@rule("RegexReplace")
def regex_replace(x: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    regex, parts = _compile(pattern), re.split(rb"(?s)\\(.?)", rewrite.item())
    if not all(code == b"\\" or (code.isdigit() and int(code) <= regex.groups) for code in parts[1::2]):
        raise ValueError(f"Invalid rewrite {rewrite.item()!r} for a pattern with {regex.groups} groups")

    def replace(text: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for match in regex.finditer(text):
            start, end = match.span()
            # RE2 takes no empty match right after another match, or inside a character.
            if start == end and ((pieces and start == done) or b"\x80" <= text[end : end + 1] < b"\xc0"):
                continue
            pieces.append(text[done:start])
            pieces += [
                (match.group(int(p)) or b"") if i % 2 and p.isdigit() else p for i, p in enumerate(parts)
            ]
            done = end
            if not replace_global:
                break
        return b"".join([*pieces, text[done:]])

    return _each(replace, x)


@rule("RegexFullMatch")
def regex_full_match(x: Array, pattern: Array) -> Array:
    regex = _compile(pattern)
    return _each(lambda text: regex.fullmatch(text) is not None, x).astype(bool)


@rule("EncodeBase64")
def encode_base64(x: Array, *, pad: bool) -> Array:
    return _each(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), x)


@rule("DecodeBase64")
def decode_base64(x: Array) -> Array:
    def decode(text: bytes) -> bytes:
        if not _BASE64.fullmatch(text):
            raise ValueError("Invalid character found in base64, or its length is 1 modulo 4.")
        return base64.urlsafe_b64decode(text + b"==")

    return _each(decode, x)


def _murmur64(data: bytes, seed: int = 0xDECAFCAFFE) -> int:
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8 * 8
    state = seed ^ (len(data) * factor % _WORD)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * factor % _WORD
        state = (state ^ (word ^ word >> 47) * factor) * factor % _WORD
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor % _WORD
    state = (state ^ state >> 47) * factor % _WORD
    return state ^ state >> 47


@rule("StringToHashBucket")
def hash_bucket(x: Array, *, num_buckets: int) -> Array:
    return _each(lambda text: _murmur64(text) % num_buckets, x).astype(np.int64)


@rule("StringToHashBucketFast")
def hash_bucket_fast(x: Array, *, num_buckets: int) -> Array:
    return _each(lambda text: farmhash.fingerprint64(text) % num_buckets, x).astype(np.int64)


def _digest(data: bytes) -> bytes:
    return struct.pack("<Q", farmhash.fingerprint64(data))


@rule("Fingerprint")
def fingerprint(data: Array, method: Array) -> Array:
    if method.item() != b"farmhash64":
        raise ValueError(f"Unsupported method: {method.item()!r}")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.dtype != object:
        digests = [_digest(row.tobytes()) for row in rows]
    else:
        digests = [b"".join(map(_digest, row)) for row in rows]
        digests = digests if rows.shape[1] == 1 else list(map(_digest, digests))
    return np.frombuffer(bytearray().join(digests), np.uint8).reshape(-1, 8)


def _siphash(data: bytes, key: tuple[int, ...]) -> int:
    salts = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    v = [salt ^ key[i % 2] % _WORD for i, salt in enumerate(salts)]

    def mix(rounds: int) -> None:
        for a, b, turn, swap in [(0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)] * rounds:
            total = (v[a] + v[b]) % _WORD
            v[b] = (v[b] << turn | v[b] >> 64 - turn) % _WORD ^ total
            v[a] = (total << swap | total >> 64 - swap) % _WORD

    for (word,) in struct.iter_unpack("<Q", data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])):
        v[3] ^= word
        mix(2)
        v[0] ^= word
    v[2] ^= 0xFF
    mix(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


@rule("StringToHashBucketStrong")
def hash_bucket_strong(x: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    if len(key) != 2:
        raise ValueError("Key must have 2 elements")
    return _each(lambda text: _siphash(text, key) % num_buckets, x).astype(np.int64)


def _entry_text(x: Array) -> str:
    value = x.item()
    if isinstance(value, bytes):
        return f'"{CEscape(value, False)}"'
    if isinstance(value, float):  # The short form, if that reads back as the same number.
        exact, digits = (float, (15, 17)) if x.dtype == np.float64 else (np.float32, (6, 9))
        short = f"{value:.{digits[0]}g}"
        return short if exact(short) == exact(value) else f"{value:.{digits[1]}g}"
    return "?" if isinstance(value, complex) else str(int(value))


def _tensor_text(x: Array, ends: int, depth: int = 1) -> str:
    if x.ndim == 0:
        return _entry_text(x)
    if x.size == 0:
        return "[]"
    shown = [*range(ends), None, *range(len(x) - ends, len(x))] if 0 <= 2 * ends < len(x) else range(len(x))
    gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
    return f"[{gap.join('...' if i is None else _tensor_text(x[i, ...], ends, depth + 1) for i in shown)}]"


@rule("StringFormat")
def string_format(inputs: list[Array], *, template: str, placeholder: str, summarize: int) -> Array:
    first, *rest = template.split(placeholder)
    filled = (_tensor_text(x, summarize) + after for x, after in zip(inputs, rest, strict=True))
    return np.array(_bytes(first + "".join(filled)), object)
