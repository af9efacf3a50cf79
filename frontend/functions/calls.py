"""Control flow over `Defun` functions, which take and give flat lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_n_to_tensor, convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.array.shaping import reshape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.control.cond import cond as choose
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.ops.math import sequences

Function = Callable[..., Any]


def _truth(value: TensorLike) -> Tensor:
    """A scalar is true if it is not zero, and any other tensor if it is not empty."""
    value = convert_to_tensor(value)
    return reshape(cast(size(value) if value.shape.rank else value, dtypes.bool), [])


def If(
    cond: TensorLike,
    inputs: Sequence[Any],
    then_branch: Function,
    else_branch: Function,
    name: str | None = None,
) -> list[Tensor]:
    """The results of one of two functions of `inputs`."""
    taken, other = (lambda f=f: nest.flatten(f(*inputs)) for f in (then_branch, else_branch))
    return choose(_truth(cond), taken, other, strict=True, name=name)


def While(
    input_: Sequence[Any], cond: Function, body: Function, name: str | None = None, hostmem: Any = None
) -> list[Tensor]:
    """Replace the values by `body` of them while `cond` of them is true. `hostmem` is a hint."""
    values = convert_n_to_tensor(input_)
    return while_loop(
        lambda *xs: _truth(cond(*xs)),
        lambda *xs: nest.flatten(body(*xs)),
        values,
        [None] * len(values),
        name=name,
        return_same_structure=True,
    )


def For(
    start: TensorLike,
    limit: TensorLike,
    delta: TensorLike,
    inputs: Sequence[Any],
    body: Function,
    name: str | None = None,
    hostmem: Any = None,
    rewrite_with_while: bool | None = None,
) -> list[Tensor]:
    """Replace the values by `body(i, *values)` for each `i` of a range. The last two arguments are hints."""
    steps = sequences.range(start, limit, delta)
    count = size(steps)

    def step(turn: Tensor, *values: Tensor) -> list[Any]:
        results = body(steps[turn], *values)
        return [turn + 1, results] if values else [with_dependencies([results], turn + 1)]

    return While(
        [0, *inputs],
        lambda turn, *_: turn < count,
        step,
        name,
    )[1:]


def partitioned_call(args: Sequence[Any], f: Function) -> Any:
    """The results of `f(*args)` in a list, or the op that runs it if it has none."""
    results = f(*args)
    return results if isinstance(results, Operation) else nest.flatten(results)
