"""Ops that call back into Python: `py_func` and the printing ops. They run on the host."""

from __future__ import annotations

import functools
import pprint
import sys
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import logs, nest
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.basic import identity

_EFFECT: dict[str, Any] = {"host": True, "stateful": True, "gradient": None}
# A token names a function that the graph object holds, so a saved graph carries no code.
PyFunc = define("PyFunc(input: Each[Tin], *, token: str, Tout: list[dtype]) -> Each[Tout]", **_EFFECT)


def _eager_gradient(op: Operation, *gradients: Any) -> list[Any]:
    """Calls back again, with the inputs, the results and the results' gradients."""
    backward = getattr(op.graph.attachments.get(op.attrs["token"]), "backward", None)
    if backward is None:
        raise LookupError(f"No gradient defined for operation '{op.name}', whose function is not at hand")
    wrt = [i for i, x in enumerate(op.inputs) if x.dtype.is_inexact]
    seeds = {i: g for i, g in enumerate(gradients) if g is not None}
    found = call_back(
        EagerPyFunc,
        functools.partial(backward, len(op.inputs), wrt, list(seeds)),
        [*op.inputs, *(op.outputs[i] for i in seeds), *seeds.values()],
        [op.inputs[i].dtype for i in wrt],
        None,
    )
    by_position = dict(zip(wrt, found))
    return [by_position.get(i) for i in range(len(op.inputs))]


EagerPyFunc = define(
    "EagerPyFunc(input: Each[Tin], *, token: str, Tout: list[dtype]) -> Each[Tout]",
    host=True,
    stateful=True,
    gradient=_eager_gradient,
    rule="PyFunc",
)
PrintData = define(
    "PrintData(data: Each[U], *, message: str, first_n: int = -1, summarize: int = 3)", **_EFFECT
)
PrintText = define(
    "PrintText(data: Each[U], *, pieces: list[str], summarize: int = 3, output_stream: str)",
    **_EFFECT,
)
_HOLE = "\0"
_LOG_STREAMS = {
    "info": (logs.INFO, logs.info),
    "warning": (logs.WARN, logs.warn, logs.warning),
    "error": (logs.ERROR, logs.error),
}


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


class _Verbatim:
    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def _shown(value: Any) -> Any:
    if isinstance(value, SparseTensor):
        return _Verbatim(f"'SparseTensor(indices={_HOLE}, values={_HOLE}, shape={_HOLE})'")
    return _Verbatim(_HOLE) if is_tensor(value) else value


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints its arguments, with `summarize` entries from each end of a tensor's axes."""
    streams = {None: "stderr", sys.stderr: "stderr", sys.stdout: "stdout"}
    streams |= {key: f"log({level})" for level, keys in _LOG_STREAMS.items() for key in keys}
    is_file = isinstance(output_stream, str) and output_stream.startswith("file://")
    if not is_file and output_stream not in streams:
        raise ValueError(
            f"Unsupported output stream {output_stream!r}: use sys.stdout, sys.stderr, a level or "
            "function of tf.logging, or a path after file://"
        )
    stream = output_stream if is_file else streams[output_stream]
    leaves = [x for x in nest.flatten(inputs) if is_tensor(x)]
    tensors = [part for x in leaves for part in (x._components() if isinstance(x, SparseTensor) else [x])]
    shown = (nest.map_structure(_shown, value) for value in inputs)
    text = sep.join(x if isinstance(x, str) else pprint.pformat(x) for x in shown) + end
    return PrintText(
        tensors, pieces=text.split(_HOLE), summarize=summarize, output_stream=stream, name=name or "PrintV2"
    )
