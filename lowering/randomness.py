"""The keys of random ops. A key follows from the op's seeds, its number of runs and the loop iteration."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Sequence

import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, Namespace

# The increment and the multipliers of SplitMix64, and the multipliers of MurmurHash3's finalizer.
_STEP, _MIX64 = np.uint64(0x9E3779B97F4A7C15), np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_MIX32 = np.array([0x85EBCA6B, 0xC2B2AE35], np.uint32)


def _first_state(op: Operation) -> int:
    seeds = op.attrs["seed"], op.attrs["seed2"]
    data = hashlib.blake2b(repr(seeds).encode(), digest_size=8).digest() if any(seeds) else os.urandom(8)
    return int.from_bytes(data, "little")


class Streams:
    """One session's position in the stream of each random op."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows: dict[Operation, int] = {}
        self._states = np.zeros(0, np.uint64)

    def source(self, ops: Sequence[Operation]) -> Callable[[], np.ndarray | None]:
        """A function that gives the next key of each of `ops`, as rows of two 32-bit words."""
        if not ops:
            return lambda: None
        with self._lock:
            new = [op for op in ops if op not in self._rows]
            self._rows.update({op: len(self._states) + i for i, op in enumerate(new)})
            self._states = np.append(self._states, np.array([_first_state(op) for op in new], np.uint64))
            rows = np.array([self._rows[op] for op in ops])

        def take() -> np.ndarray:
            with self._lock:
                self._states[rows] = z = self._states[rows] + _STEP
            z = (z ^ (z >> 30)) * _MIX64[0]
            z = (z ^ (z >> 27)) * _MIX64[1]
            return (z ^ (z >> 31)).view(np.uint32).reshape(-1, 2)

        return take


def _mix(word: Array) -> Array:
    word = (word ^ (word >> 16)) * _MIX32[0]
    word = (word ^ (word >> 13)) * _MIX32[1]
    return word ^ (word >> 16)


def for_iteration(xp: Namespace, keys: Array | None, iteration: Array) -> Array | None:
    """The keys for one iteration of a loop."""
    if keys is None:
        return None
    first = _mix(keys[:, 0] + _mix(xp.asarray(iteration + 1).astype(np.uint32).reshape(1)))
    second = _mix(keys[:, 1] ^ first)
    return xp.stack([_mix(first + second), second], 1)
