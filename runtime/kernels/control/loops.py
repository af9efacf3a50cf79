"""Loops that are driven from the host, with a compiled body and tapes that are lists."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.lowering.randomness import for_iteration
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import DEAD, Opaque, Rows
from graphlift.runtime.plan import Body


class _Turns:
    """The carried values and the tapes of a loop so far."""

    def __init__(self, initial: Sequence[Any], body: Body) -> None:
        self.carries, self.body = list(initial), body
        self._tapes: list[dict[int, Any]] = [{} for _ in body.block.results[len(initial) :]]

    def take(self, turn: int, *entries: Any) -> None:
        keys = for_iteration(np, self.body.random_keys, turn)
        results = self.body(*self.carries, *entries, random_keys=keys)
        self.carries = results[: len(self.carries)]
        for tape, value in zip(self._tapes, results[len(self.carries) :]):
            tape[turn] = value

    def outputs(self) -> list[Any]:
        return self.carries + [Rows(len(tape), tape) for tape in self._tapes]


@rule("HostWhile")
def loop(initial: list[Any], _: Any, *, cond: Body, body: Body) -> list[Any]:
    turns = _Turns(initial, body)
    for turn in itertools.count():
        (go,) = cond(*turns.carries, random_keys=for_iteration(np, cond.random_keys, turn))
        if np.ndim(go):
            raise ValueError(f"The condition of a loop must be a scalar, but has shape {list(go.shape)}")
        if not go:
            break
        turns.take(turn)
    return turns.outputs()


@rule("HostReplay")
def replay(
    initial: list[Any], tapes: list[Any], count: Array, _: Any, *, body: Body, reverse: bool
) -> list[Any]:
    turns = _Turns(initial, body)
    tapes = [x if x is None or isinstance(x, Opaque) else Rows(len(x), base=np.asarray(x)) for x in tapes]
    for turn in range(int(count))[:: -1 if reverse else 1]:
        turns.take(turn, *(tape if tape is None or tape is DEAD else tape[turn] for tape in tapes))
    return turns.outputs()
