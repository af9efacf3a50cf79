"""The registry of TensorFlow's ops that graphlift lacks, and builds from its own ops when importing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphlift.frontend.graph.defining import signature
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.definition import DEFINITIONS, OpDef


class Form(OpDef):
    """The operands and attributes of such an op, against which its nodes are checked."""

    def __post_init__(self) -> None:
        self.type, self.operands, self.results, self.attrs = signature.parse(self.signature)
        self.has_lists = any(arg.form in ("list", "Each") for arg in self.operands)
        self.region_attrs = []


class Translation(NamedTuple):
    form: Form
    function: Callable[..., Any]
    """Takes the operands, and the attributes that it names, or all in `**attrs`. Gives the outputs."""


TRANSLATIONS: dict[str, Translation] = {}
RENAMED: dict[str, str] = {}
"""Ops whose nodes can be read as those of another type."""


def translates(*signatures: str) -> Callable[[Any], Any]:
    """Register a function as the translation of the ops that have these signatures."""

    def register(function: Any) -> Any:
        for form in map(Form, signatures):
            TRANSLATIONS[form.type] = Translation(form, function)
        return function

    return register


def build(op_type: str, *operands: Any, **attrs: Any) -> Any:
    """Add one of graphlift's ops, and give its outputs."""
    return OpBuilder(DEFINITIONS[op_type])(*operands, **attrs)
