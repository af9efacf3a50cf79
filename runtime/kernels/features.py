"""The kernel that pads the entries of a sparse feature."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule

_HEADROOM = 1.25


@rule("PadEntries")
def pad_entries(parts: list[Array], *, op: Operation, resources: dict[Any, Any]) -> list[Array]:
    """Pads to a power of two entries a bag, and always by one at least.

    The power rises with room to spare, and never falls. Columns that each swung between two lengths
    would need an executable for every combination of them.
    """
    bags, *entries = parts
    count, unit, rooms = len(entries[0]), max(bags.size, 1), resources.setdefault(op, {})
    room = rooms.get(unit, unit)
    if count > room:
        room = rooms[unit] = unit << (int(count * _HEADROOM) // unit).bit_length()
    length = room + 1 if bags.size else count
    padded = [np.full((length, *x.shape[1:]), -(x.dtype.kind == "i"), x.dtype) for x in entries]
    for longer, x in zip(padded, entries):
        longer[:count] = x
    return [bags, *padded]
