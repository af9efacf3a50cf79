"""Ops on Unicode text that give dense tensors."""

from __future__ import annotations

import functools

from graphlift.frontend.graph import shapes
from graphlift.frontend.graph.builder import define
from graphlift.frontend.graph.nodes import Tensor, TensorLike

_define = functools.partial(define, shape=shapes.same_shape, host=True, gradient=None)
UnicodeScript = _define("UnicodeScript(input: int32) -> int32")
UnicodeTranscode = _define(
    "UnicodeTranscode(input: string, *, input_encoding: str, output_encoding: {'UTF-8', 'UTF-16-BE', "
    "'UTF-32-BE'},"
    " errors: {'strict', 'replace', 'ignore'} = 'replace', replacement_char: int = 65533,"
    " replace_control_characters: bool = False) -> string"
)


def unicode_script(input: TensorLike, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point, or -1 for what is no code point."""
    return UnicodeScript(input, name=name)


def unicode_transcode(
    input: TensorLike,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in another encoding. Bytes that spell no character are replaced, dropped or refused."""
    return UnicodeTranscode(**locals())
