"""Ops on Unicode text. `ragged.strings` has the functions of those that give or take rows."""

from __future__ import annotations

import functools

from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike

_define = functools.partial(define, shape=shapes.same_shape, host=True, gradient=None)
UnicodeScript = _define("UnicodeScript(input: int32) -> int32")
UnicodeTranscode = _define(
    "UnicodeTranscode(input: string, *, input_encoding: str, output_encoding: {'UTF-8', 'UTF-16-BE', "
    "'UTF-32-BE'},"
    " errors: {'strict', 'replace', 'ignore'} = 'replace', replacement_char: int = 65533,"
    " replace_control_characters: bool = False) -> string"
)
_FAULTS = "errors: {'strict', 'replace', 'ignore'} = 'replace', replacement_char: int = 65533"


def _decoded_shapes(input: Operand) -> list[Shape]:
    return [(shapes.total([input.size, 1]),), (None,), (None,)]


def _encoded_shape(input_values: Operand, input_splits: Operand) -> Shape:
    shapes.with_rank(input_values.shape, 1)
    return (shapes.total([*shapes.with_rank(input_splits.shape, 1), -1]),)


UnicodeDecodeWithOffsets = _define(
    f"UnicodeDecodeWithOffsets(input: string, *, input_encoding: str, {_FAULTS},"
    " replace_control_characters: bool = False) -> (int64, int32, int64)",
    shape=_decoded_shapes,
)
UnicodeEncode = _define(
    f"UnicodeEncode(input_values: int32, input_splits: Tsplits, *, {_FAULTS},"
    " output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}) -> string",
    shape=_encoded_shape,
    types={"Tsplits": INDEX},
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
