"""The rule of Assert."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.lowering.failures import MAX_DETAILS
from graphlift.lowering.registry import Array, Check, Namespace, rule


def show_entry(x: Any) -> str:
    """A number with few digits if those tell it from its neighbours, and else with all."""
    if isinstance(x, bytes):
        return x.decode(errors="replace")
    if np.asarray(x).dtype.kind in "fV":
        few, many = (15, 17) if isinstance(x, float) else (6, 9)
        short = f"{float(x):.{few}g}"
        return short if type(x)(float(short)) == x else f"{float(x):.{many}g}"
    return str(int(x) if isinstance(x, bool | np.bool_) else x)


def show_entries(entries: np.ndarray, size: int) -> str:
    words = list(map(show_entry, entries))
    return "[" + " ".join(words) + ("..." if size != len(words) else "") + "]"


@rule("Assert", folds=True)
def assertion(xp: Namespace, condition: Array, data: list[Array], *, summarize: int, check: Check) -> None:
    traced = [i for i, x in enumerate(data) if not isinstance(x, np.ndarray)]
    room = MAX_DETAILS // max(len(traced), 1)
    heads = []
    for position, x in enumerate(data):
        count = x.size if summarize < 0 and isinstance(x.size, int) else summarize
        count = min(count, room) if position in traced else count
        heads.append(x.ravel()[: count if isinstance(x.size, int) else 0])
    shown = [None if position in traced else head for position, head in enumerate(heads)]
    sizes = [x.size for x in data]

    def message(*values: np.ndarray) -> str:
        rest = iter(values)
        return "assertion failed: " + " ".join(
            show_entries(next(rest) if x is None else x, n) for x, n in zip(shown, sizes)
        )

    check(condition.reshape(()), message, *(heads[position] for position in traced))
