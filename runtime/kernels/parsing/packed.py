"""Reads one feature of small integers, such as token ids, for a whole batch at once from its encoded form.

A list is encoded as varints: a tag, a number of bytes, and the values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

_TAG = 0x0A
_FEWEST_VALUES = 512
_WORD = 4


def read_integers(maps: Sequence[Any], key: str, count: int) -> np.ndarray | None:
    """A row for each map of features; None unless there are many, each with `count` values in [0, 2**28)."""
    if count * len(maps) < _FEWEST_VALUES or key not in maps[0]:
        return None
    if not all(0 <= value < 1 << 7 * _WORD for value in maps[0][key].int64_list.value):
        return None
    # Looking up an absent key adds a feature of no kind, which counts as absent too.
    encoded = [features[key].int64_list.SerializeToString() for features in maps]
    sizes, width = np.fromiter(map(len, encoded), np.int64, len(encoded)), count + 2
    data = b"".join([b"\0", *encoded, bytes(_WORD)])
    starts = np.flatnonzero(np.frombuffer(data, np.int8)[:-_WORD] >= 0)  # Each follows the end of another.
    if len(starts) != len(maps) * width + 1 or (starts[width::width] != sizes.cumsum()).any():
        return None
    words = np.ndarray(len(data) - _WORD, "<u4", data, 1, (1,)).take(starts[:-1])
    stops = ~words & 0x80808080
    words &= stops ^ (stops - 1)
    values = words & 0x7F | words >> 1 & 0x3F80 | words >> 2 & 0x1FC000 | words >> 3 & 0xFE00000
    rows = values.reshape(-1, width)
    is_packed = (rows[:, 0] == _TAG) & (rows[:, 1] == starts[width::width] - starts[2::width])
    return rows[:, 2:].astype(np.int64) if stops.all() and is_packed.all() else None
