"""Serves inputs whose shapes keep changing with a few executables that take padded arrays.

The sizes of a run are the lengths of its inputs' axes and the entries of its integer keys. A few runs show
which of them change, and which change together. The segment is then traced with symbols for those, once for
each range of their values, which proves the padding exact (`lowering/padding`). If the trace fails, each
shape is compiled as before.
"""

from __future__ import annotations

import collections
import dataclasses
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphlift.lowering.compiling import Executable, Particulars, TraceFailure
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.failures import PendingCheck, fill_in
from graphlift.lowering.padding.sizes import PaddedSizes, value_of
from graphlift.lowering.values import Opaque

EXACT_SHAPES = 3
"""So many are compiled as they are, as for training, validation and a last short batch."""
RUNS_BEFORE_REFINING = 256
"""A range that has served so many runs is divided into quarters, or with several symbols into halves."""
RUNS_BEFORE_EXACT, EXACT_SHARE = 64, 1 / 12
"""A shape that has had so many padded runs, and that share of all, gets an executable of its own."""
_MOST_PATTERNS, _MOST_FAILURES, _MOST_EXECUTABLES, _MOST_COUNTED, _LONGEST_KEY = 16, 4, 64, 4096, 8
_JAX_REFUSALS = TypeError, ValueError, NotImplementedError, jax.errors.InconclusiveDimensionOperation
_SYMBOL = re.compile(r"\bsize_\d+\b")

Sizes = tuple[int, ...]
Ranges = tuple[tuple[int, int], ...]


class _Term(NamedTuple):
    """A size as `factor * symbol + offset`."""

    symbol: int
    factor: int
    offset: int


def _is_sized(key: Any) -> bool:
    return isinstance(key, np.ndarray) and key.dtype.kind == "i" and key.size <= _LONGEST_KEY


def _measure(given: Particulars) -> tuple[str, Sizes]:
    """What must stay as it is, and the sizes."""
    sizes = [n for x in given.inputs if not isinstance(x, Opaque) for n in x.shape]
    sizes += [n for key in given.keys.values() if _is_sized(key) for n in key.ravel().tolist()]
    form = [x.shape if isinstance(x, Opaque) else x.ndim for x in given.inputs]
    for key in given.keys.values():
        is_fixed = isinstance(key, np.ndarray) and not _is_sized(key)
        form.append((getattr(key, "shape", None), is_fixed and key.tobytes()))
    return repr([form, [x.shape for x in given.variables.values()]]), tuple(sizes)


def _with_sizes(given: Particulars, sizes: Iterator[Any]) -> Particulars:
    inputs = [
        x if isinstance(x, Opaque) else jax.ShapeDtypeStruct(tuple(next(sizes) for _ in x.shape), x.dtype)
        for x in given.inputs
    ]
    keys = dict(given.keys)
    for slot, key in keys.items():
        if _is_sized(key):
            entries = [next(sizes) for _ in key.flat]
            if any(map(jax.export.is_symbolic_dim, entries)):
                keys[slot] = np.array(entries, object).reshape(key.shape)
    return given._replace(inputs=inputs, keys=keys)


class _Pattern:
    """The fewest symbols that account for some runs' sizes."""

    def __init__(self, form: str, runs: Sequence[Sizes]) -> None:
        self.form, columns = form, np.array(runs, np.int64).T
        self.sources: list[int] = []
        """The position of the size that each symbol is."""
        terms = {}
        for position in sorted(range(len(columns)), key=lambda i: (np.ptp(columns[i]), columns[i][0])):
            terms[position] = self._term(columns, position)
        self.terms = [terms[position] for position in range(len(columns))]
        self.executables: dict[Ranges, Executable | None] = {}
        self.runs: collections.Counter[Ranges] = collections.Counter()

    def _term(self, columns: np.ndarray, position: int) -> _Term:
        column = columns[position]
        if not np.ptp(column):
            return _Term(0, 0, int(column[0]))
        for symbol, source in enumerate(columns[self.sources]):
            factor = int(np.ptp(column) // np.ptp(source))
            if not np.ptp(rest := column - factor * source):
                return _Term(symbol, factor, int(rest[0]))
        self.sources.append(position)
        return _Term(len(self.sources) - 1, 1, 0)

    def sizes(self, symbols: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(factor * symbols[i] + offset if factor else offset for i, factor, offset in self.terms)

    def symbols(self, sizes: Sizes) -> list[int]:
        return [sizes[position] for position in self.sources]


def _range(size: int, parts: int) -> tuple[int, int]:
    """The one of so many equal parts, between two powers of 2, in which `size` lies."""
    if size <= 4:
        return 2, 4
    width = max((1 << (size - 1).bit_length() - 1) // parts, 4)
    high = -(-size // width) * width
    return high - width + 1, high


class ChangingShapes:
    """The padded executables of one segment. The shapes so far choose among them, and timing never does."""

    def __init__(self, compile: Callable[[Particulars], Executable]) -> None:
        self._compile = compile
        self.runs = 0
        self._lock = threading.Lock()
        self._patterns: list[_Pattern] = []
        self._strays: list[tuple[str, Sizes]] = []
        """The latest runs that fitted no pattern."""
        self._counts: collections.Counter[Sizes] = collections.Counter()
        self._patience = _MOST_FAILURES

    def executable(self, given: Particulars) -> Executable | None:
        """An executable that pads and trims just these shapes; None if they are better compiled."""
        form, sizes = _measure(given)
        with self._lock:
            pattern = self._pattern(form, sizes)
            if pattern is None or min(symbols := pattern.symbols(sizes)) < 2 or self._recurs(sizes):
                return None
            ranges, padded = self._padded(pattern, symbols, given)
        named = {f"size_{number}": value for number, value in enumerate(symbols)}
        # An op may treat a length of 0 or 1 in a way of its own, which a symbol would not show.
        if not (padded and padded.padded) or any(value_of(np, n, named) < 2 for n in padded.padded.axes):
            return None
        self.runs += 1
        return _fitted(padded, named, _with_sizes(given, iter(pattern.sizes([high for _, high in ranges]))))

    def _pattern(self, form: str, sizes: Sizes) -> _Pattern | None:
        for pattern in self._patterns:
            if pattern.form == form and pattern.sizes(pattern.symbols(sizes)) == sizes:
                return pattern
        self._strays = [*self._strays[-_MOST_EXECUTABLES:], (form, sizes)]
        alike = list(dict.fromkeys(run for its_form, run in self._strays if its_form == form))
        if len(alike) <= EXACT_SHAPES or len(self._patterns) == _MOST_PATTERNS:
            return None
        self._strays = [stray for stray in self._strays if stray[0] != form]
        self._patterns.append(_Pattern(form, alike))
        return self._patterns[-1]

    def _recurs(self, sizes: Sizes) -> bool:
        if len(self._counts) > _MOST_COUNTED:
            self._counts.clear()
        self._counts[sizes] += 1
        return self._counts[sizes] > max(RUNS_BEFORE_EXACT, self.runs * EXACT_SHARE)

    def _padded(
        self, pattern: _Pattern, symbols: list[int], given: Particulars
    ) -> tuple[Ranges, Executable | None]:
        coarse = tuple(_range(n, 1) for n in symbols)
        pattern.runs[coarse] += 1
        parts = 1 if pattern.runs[coarse] <= RUNS_BEFORE_REFINING else 4 if len(symbols) == 1 else 2
        if len(pattern.executables) >= _MOST_EXECUTABLES:
            parts = 1
        usual = tuple(_range(n, parts) for n in symbols)
        if found := self._attempt(pattern, usual, given):
            return usual, found
        for ranges, found in pattern.executables.items():
            if found and all(low <= n <= high for n, (low, high) in zip(symbols, ranges)):
                return ranges, found
        # The model may have a limit of its own, such as the length of a table of positions.
        lower = tuple((min(low, n - 1) if n > 2 else low, n) for n, (low, _) in zip(symbols, usual))
        return lower, self._attempt(pattern, lower, given)

    def _attempt(self, pattern: _Pattern, ranges: Ranges, given: Particulars) -> Executable | None:
        if ranges not in pattern.executables and self._patience > 0:
            sizes = PaddedSizes({f"size_{number}": ends for number, ends in enumerate(ranges)})
            try:
                symbolic = _with_sizes(given, iter(pattern.sizes(sizes.symbols)))
                pattern.executables[ranges] = self._compile(symbolic._replace(sizes=sizes))
                self._patience += 1
            except (Uncompilable, TraceFailure, *_JAX_REFUSALS):
                pattern.executables[ranges] = None
                self._patience -= 1
        return pattern.executables.get(ranges)


class _TrueChecks(NamedTuple):
    """The checks of a padded executable, with numbers for the symbols in their messages."""

    checks: Any
    symbols: dict[str, int]

    def __getitem__(self, number: Any) -> PendingCheck:
        check = self.checks[number]

        def message(*details: Any) -> str:
            return _SYMBOL.sub(lambda name: str(self.symbols[name[0]]), fill_in(check.message, details))

        return check._replace(message=message)


def _fitted(padded: Executable, symbols: dict[str, int], largest: Particulars) -> Executable:
    call, values = padded.call, np.array(list(symbols.values()), np.int32)
    assert call and padded.padded
    places: list[Any] = [
        tuple(slice(value_of(np, n, symbols)) for n in shape) for shape in padded.padded.output_shapes
    ]

    def filled(x: Any, room: Any) -> Any:
        if x is None or x.shape == room.shape:
            return x
        roomy = np.zeros(room.shape, x.dtype)
        roomy[tuple(map(slice, x.shape))] = x
        return roomy

    def on_padded(written: Any, read: Any, inputs: Any, *others: Any) -> Any:
        return call(written, read, [*map(filled, inputs, largest.inputs), values], *others)

    def trim(outputs: list[Any]) -> list[Any]:
        return [np.asarray(y)[(*place, ...)] for y, place in zip(outputs, places)]

    return dataclasses.replace(padded, call=on_padded, trim=trim, checks=_TrueChecks(padded.checks, symbols))
