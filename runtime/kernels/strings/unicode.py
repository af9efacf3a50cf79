"""Kernels that tell the scripts of characters, and change the encoding of text."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import re2

from graphlift.lowering.registry import Array, rule

# The scripts in the order of ICU's numbers. A dot stands for a number that no character has.
_SCRIPTS = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic
Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam
Mongolian Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan
Canadian_Aboriginal Yi Tagalog Hanunoo Buhid Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le
Ugaritic . Buginese Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak .
Brahmi Cham . . . . Egyptian_Hieroglyphs . . . Pahawh_Hmong Old_Hungarian . Javanese Kayah_Li . . Lepcha
Linear_A Mandaic . Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician Miao . . . . . . Vai .
Cuneiform . . Carian . Tai_Tham Lycian Lydian Ol_Chiki Rejang Saurashtra SignWriting Sundanese . Meetei_Mayek
Imperial_Aramaic Avestan Chakma . Kaithi Manichaean Inscriptional_Pahlavi Psalter_Pahlavi .
Inscriptional_Parthian Samaritan Tai_Viet . . Bamum Lisu . Old_South_Arabian Bassa_Vah Duployan Elbasan
Grantha . . Mende_Kikakui Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi . . Mro
Nushu Sharada Sora_Sompeng Takri Tangut . Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian Mahajani
Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage . . . Masaram_Gondi Soyombo
Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
"""
_UNKNOWN_SCRIPT = 103
_SURROGATES = range(0xD800, 0xE000)


@functools.cache
def _script_patterns() -> dict[int, Any]:
    names = _SCRIPTS.split()
    return {number: re2.compile(rf"\p{{{name}}}") for number, name in enumerate(names) if name != "."}


@functools.lru_cache(maxsize=1 << 16)
def _script(point: int) -> int:
    if not 0 <= point <= 0x10FFFF:
        return -1
    patterns = {} if point in _SURROGATES else _script_patterns()
    return next(
        (number for number, pattern in patterns.items() if pattern.match(chr(point))), _UNKNOWN_SCRIPT
    )


@rule("UnicodeScript")
def script(points: Array) -> Array:
    return np.vectorize(_script, [np.int32])(points)


def _mark_error(error: Any) -> tuple[str, int]:
    """A lone surrogate, which no decoder gives, stands for each sequence of bytes that is in error.

    It also tells the length of the sequence.
    """
    return chr(_SURROGATES[error.end - error.start]), error.end


codecs.register_error("graphlift.mark", _mark_error)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"Could not create converter for input encoding: {encoding}") from None
    marks = {
        "utf-16": (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE),
        "utf-32": (codecs.BOM_UTF32_BE, codecs.BOM_UTF32_LE),
    }
    if codec in marks and not data.startswith(marks[codec]):
        codec += "-be"  # Without a byte order mark, Python would take the machine's order.
    return data.decode(codec, "graphlift.mark")


def _mender(errors: str, replacement_char: int, replace_control_characters: bool) -> Callable[[str], str]:
    """The function that replaces, drops or refuses the faults of decoded text."""
    if not 0 <= replacement_char <= 0x10FFFF or replacement_char in _SURROGATES:
        raise ValueError("replacement_char out of unicode codepoint range")
    faults = re.compile("[\ud800-\udfff\x00-\x1f]" if replace_control_characters else "[\ud800-\udfff]")

    def mend(fault: re.Match[str]) -> str:
        if errors == "strict":
            raise ValueError(f"Invalid formatting on input string {fault.string[:64]!r}")
        return chr(replacement_char) * (errors == "replace")

    return functools.partial(faults.sub, mend)


@rule("UnicodeTranscode")
def transcode(
    x: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    mend = _mender(errors, replacement_char, replace_control_characters)
    convert = lambda data: mend(_decoded(data, input_encoding)).encode(output_encoding)
    return np.asarray(np.frompyfunc(convert, 1, 1)(x), object)


@rule("UnicodeDecodeWithOffsets")
def decode(
    x: Array, *, input_encoding: str, errors: str, replacement_char: int, replace_control_characters: bool
) -> list[Array]:
    mend = functools.cache(_mender(errors, replacement_char, replace_control_characters))

    @functools.cache
    def width(character: str) -> int:
        if ord(character) in _SURROGATES:
            return ord(character) - _SURROGATES.start
        return len(character.encode(input_encoding)) - len("".encode(input_encoding))

    splits, points, offsets = [0], [], []
    for data in x.flat:
        text = _decoded(data, input_encoding)
        offset = len(data) - sum(map(width, text))  # A byte order mark is no character.
        for character in text:
            if kept := mend(character):
                points.append(ord(kept))
                offsets.append(offset)
            offset += width(character)
        splits.append(len(points))
    return [np.array(splits, np.int64), np.array(points, np.int32), np.array(offsets, np.int64)]


@rule("UnicodeEncode")
def encode(
    points: Array, splits: Array, *, errors: str, replacement_char: int, output_encoding: str
) -> Array:
    mend = _mender(errors, replacement_char, False)
    is_character = (points >= 0) & (points <= 0x10FFFF)
    text = "".join(map(chr, np.where(is_character, points, _SURROGATES.start).tolist()))
    rows = [mend(text[start:limit]).encode(output_encoding) for start, limit in itertools.pairwise(splits)]
    return np.array(rows, object)
