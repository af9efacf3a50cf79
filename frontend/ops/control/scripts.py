"""Ops that call back into Python: `py_func` and the printing ops. They run on the host."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.builder import OpBuilder, define
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.basic import identity

_EFFECT: dict[str, Any] = {"host": True, "stateful": True, "gradient": None}
# A token names a function that the graph object holds, so a saved graph carries no code.
PyFunc = define("PyFunc(input: Each[Tin], *, token: str, Tout: list[dtype]) -> Each[Tout]", **_EFFECT)
# TensorFlow differentiates this one, so asking for its gradient is an error and does not give None.
EagerPyFunc = define(
    "EagerPyFunc(input: Each[Tin], *, token: str, Tout: list[dtype]) -> Each[Tout]",
    host=True,
    stateful=True,
    rule="PyFunc",
)
PrintData = define(
    "PrintData(data: Each[U], *, message: str, first_n: int = -1, summarize: int = 3)", **_EFFECT
)
PrintText = define(
    "PrintText(data: Each[U], *, pieces: list[str], summarize: int = 3, output_stream: {'stdout', 'stderr'})",
    **_EFFECT,
)
_HOLE = "\0"


def py_func(
    func: Callable[..., Any],
    inp: Sequence[TensorLike],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """The results of calling `func` on NumPy arrays at run time. `stateful` is a hint: it always runs."""
    return call_back(PyFunc, func, inp, Tout, name)


def call_back(
    builder: OpBuilder, func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None
) -> Any:
    """Add an op that calls `func`. Gives its outputs, nested as `Tout` is, or the op if it has none."""
    if not callable(func):
        raise ValueError(f"Expected func to be callable, got func of type {type(func)}")
    several = isinstance(Tout, list | tuple)
    op = builder.build(inp, token=f"pyfunc_{uuid.uuid4().hex}", Tout=Tout if several else [Tout], name=name)
    op.graph.attachments[op.attrs["token"]] = func
    return (list(op.outputs) or op) if several else op.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """`py_func` under its later name."""
    return py_func(func, inp, Tout, name=name)


def Print(
    input_: TensorLike,
    data: Sequence[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`; computing it writes `message` and the first entries of `data` to standard error."""
    with (
        name_scope(name, "Print", [input_]) as scope,
        control_dependencies([PrintData(data, message=message or "", first_n=first_n, summarize=summarize)]),
    ):
        return identity(input_, scope)


class _Hole:
    def __repr__(self) -> str:
        return _HOLE


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints its arguments, with `summarize` entries from each end of a tensor's axes."""
    if output_stream not in (None, sys.stderr, sys.stdout):
        raise ValueError(f"Unsupported output stream {output_stream!r}: use sys.stdout or sys.stderr")
    tensors = [x for x in nest.flatten(inputs) if is_tensor(x)]
    text = (
        sep.join(str(nest.map_structure(lambda x: _Hole() if is_tensor(x) else x, value)) for value in inputs)
        + end
    )
    stream = "stdout" if output_stream is sys.stdout else "stderr"
    return PrintText(
        tensors, pieces=text.split(_HOLE), summarize=summarize, output_stream=stream, name=name or "PrintV2"
    )
