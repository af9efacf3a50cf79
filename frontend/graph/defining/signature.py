"""Reads the one-line signature of an op, which is written like a Python function's.

    ConcatV2(values: N * T, axis: Tidx) -> T
    TopKV2(input: T, k: int32, *, sorted: bool = True) -> (T, int32)
    Assign(ref: Ref[T], value: T, *, validate_shape: bool = True) -> Ref[T]

Operands come before the `*`, and attributes after it. The type of an operand or a result is a dtype's name
or a type attribute; `N * T` is a list of N tensors of one type, `Each[T]` a list with one type each, `Ref[T]`
a ref variable and `Handle[T]` a resource variable. Type and length attributes that follow from the operands
are not declared. An attribute is an `int`, `float`, `bool`, `str`, `dtype`, `shape`, `tensor` (a NumPy
array), `region` or `call`, a `list[...]` of those, or a set of the strings allowed.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from graphlift.frontend.dtypes import DType, as_dtype
from graphlift.frontend.tensor_shape import to_sizes

REQUIRED: Any = object()


class Arg(NamedTuple):
    """An operand or a result."""

    name: str
    type: DType | str
    form: Literal["one", "list", "Each", "Ref", "Handle"] = "one"
    count: str = ""  # type: ignore[assignment]

    def length(self, attrs: dict[str, Any]) -> int | None:
        """How many tensors a list holds; None if this is no list."""
        if self.form == "list":
            return attrs[self.count]
        return len(attrs[str(self.type)]) if self.form == "Each" else None

    def dtypes(self, attrs: dict[str, Any]) -> list[DType]:
        dtype: Any = self.type if isinstance(self.type, DType) else attrs[self.type]
        if self.form == "Each":
            return list(dtype)
        if self.form == "list":
            return [dtype] * attrs[self.count]
        return [dtype.as_ref if self.form == "Ref" else dtype]


def _text(value: Any) -> str:
    if not isinstance(value, str | bytes):
        raise TypeError("a string is needed")
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _flag(value: Any) -> bool:
    if not isinstance(value, int | np.bool_):
        raise TypeError("a bool is needed")
    return bool(value)


def _integer(value: Any) -> int:
    return int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)


_READERS: dict[str, Callable[[Any], Any]] = {
    "int": _integer,
    "float": float,
    "bool": _flag,
    "str": _text,
    "dtype": lambda value: as_dtype(value).base_dtype,
    "shape": to_sizes,
    "tensor": np.asarray,
    "region": lambda value: value,
    "call": lambda value: value,
}


class Attr(NamedTuple):
    """A declared attribute. Lists are kept as tuples, strings as `str`, and shapes in their plain form."""

    kind: str
    is_list: bool = False
    default: Any = REQUIRED
    choices: tuple[str, ...] = ()

    def read(self, value: Any) -> Any:
        reader = _READERS[self.kind]
        value = tuple(map(reader, value)) if self.is_list else reader(value)
        if self.choices and value not in self.choices:
            raise ValueError("not in: {}.".format(", ".join(f'"{choice}"' for choice in self.choices)))
        return value


class Signature(NamedTuple):
    type: str
    operands: tuple[Arg, ...]
    results: tuple[Arg, ...]
    attrs: dict[str, Attr]


def _type(node: Any) -> DType | str:
    try:
        return as_dtype(node.id)
    except TypeError:
        return node.id


def _arg(name: str, node: Any) -> Arg:
    if isinstance(node, ast.BinOp):
        return Arg(name, _type(node.right), "list", ast.unparse(node.left))
    if isinstance(node, ast.Subscript):
        form: Any = ast.unparse(node.value)
        return Arg(name, _type(node.slice), form)
    return Arg(name, _type(node))


def _attr(node: Any, default: ast.expr | None) -> Attr:
    if isinstance(node, ast.Set):
        attr = Attr("str", choices=tuple(map(ast.literal_eval, node.elts)))
    elif isinstance(node, ast.Subscript):
        attr = Attr(ast.unparse(node.slice), is_list=True)
    else:
        attr = Attr(node.id)
    if default is None:
        return attr
    return attr._replace(
        default=attr.read(default.id if isinstance(default, ast.Name) else ast.literal_eval(default))
    )


def parse(text: str) -> Signature:
    """The parts of a signature."""
    function: Any = ast.parse(f"def {text}: pass").body[0]
    parameters, returns = function.args, function.returns
    results = [] if returns is None else returns.elts if isinstance(returns, ast.Tuple) else [returns]
    attrs = {p.arg: _attr(p.annotation, d) for p, d in zip(parameters.kwonlyargs, parameters.kw_defaults)}
    operands = tuple(_arg(p.arg, p.annotation) for p in parameters.args)
    for arg in operands:
        if isinstance(arg.type, str):
            attrs.setdefault(arg.type, Attr("dtype", is_list=arg.form == "Each"))
        if arg.count:
            attrs.setdefault(arg.count, Attr("int"))
    return Signature(
        function.name, operands, tuple(_arg(f"output{i}", r) for i, r in enumerate(results)), attrs
    )
