"""Finds symbolic sizes for a call's inputs.

A graph does not say which of its unknown sizes are equal, and JAX must know. Each starts as a symbol of its
own. Where tracing fails, the sizes that the failing op met are tied or bounded, and a guess is kept if the
trace then gets further. The exported function checks all that was assumed, so a wrong guess refuses an input;
it never changes a result.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax

_SYMBOL = re.compile(r"\bn\d+\b")
_MULTIPLE = re.compile(r"(\d+\*)?n\d+")
_NUMBER = re.compile(r"\b\d+\b")
_COMPARISON = re.compile(r"comparison '([^']+)' ([<>]=?) '([^']+)' is inconclusive")
_MAX_GUESSES = 40
"""For one failure. Each guess costs a trace up to the failing op."""


class Failure(NamedTuple):
    """A trace that did not get through."""

    progress: int
    """How many ops it evaluated."""
    shapes: list[Sequence[Any]]
    """Those of the failing op's operands."""
    message: str
    error: Exception


class Sizes(NamedTuple):
    """The shape of each input, as the texts of numbers and symbols, and what is assumed of the symbols."""

    shapes: tuple[tuple[str, ...], ...]
    constraints: tuple[str, ...] = ()

    @classmethod
    def distinct(cls, shapes: Iterable[Sequence[int | None]]) -> Sizes:
        numbers = itertools.count()
        return cls(tuple(tuple(f"n{next(numbers)}" if n is None else str(n) for n in s) for s in shapes))

    def replaced(self, changes: Mapping[str, str]) -> Sizes:
        def change(text: str) -> str:
            return _SYMBOL.sub(lambda symbol: changes.get(symbol[0], symbol[0]), text)

        constraints = filter(_SYMBOL.search, map(change, self.constraints))
        return Sizes(tuple(tuple(map(change, shape)) for shape in self.shapes), tuple(constraints))

    def symbolic(self) -> list[Sequence[Any]]:
        scope = jax.export.SymbolicScope(self.constraints)
        return [
            jax.export.symbolic_shape(",".join(shape), scope=scope) if shape else () for shape in self.shapes
        ]


def _ties(failure: Failure) -> Iterator[dict[str, str]]:
    """Symbols that share an axis of the operands, fewest axes first; then any two that the message names."""
    axes = itertools.zip_longest(*(reversed(shape) for shape in failure.shapes))
    groups = [
        sorted({str(n) for n in axis if _MULTIPLE.fullmatch(str(n))}) for axis in axes
    ]  # Multiples lead.
    groups = [group for group in reversed(groups) if group[1:]]
    for count in range(1, len(groups) + 1):
        for chosen in itertools.combinations(groups, count):
            yield {symbol: group[0] for group in chosen for symbol in group[1:] if _SYMBOL.fullmatch(symbol)}
    named = dict.fromkeys(_SYMBOL.findall(f"{failure.message} {failure.shapes}"))
    yield from ({second: first} for first, second in itertools.combinations(named, 2))


def _bounds(failure: Failure) -> list[str]:
    """The two outcomes of a comparison that JAX could not decide, first the one for large sizes."""
    found = _COMPARISON.search(failure.message)
    if found is None:
        return []
    large, small = (found[1], found[3]) if found[2].startswith(">") else (found[3], found[1])
    gap = int(not found[2].endswith("="))
    outcomes = [f"{large} >= {small} + {gap}", f"{small} >= {large} + {1 - gap}"]
    return outcomes if _SYMBOL.search(large) else outcomes[::-1]


def solve(shapes: Iterable[Sequence[int | None]], attempt: Callable[[Sizes], Failure | None]) -> Sizes:
    """The most general sizes that were found for which `attempt` succeeds. Raises its error if none were."""
    sizes = Sizes.distinct(shapes)
    failure = attempt(sizes)
    while failure is not None:
        sizes, failure = _improve(sizes, failure, attempt)
    return sizes


def _improve(
    sizes: Sizes, failure: Failure, attempt: Callable[[Sizes], Failure | None]
) -> tuple[Sizes, Failure | None]:
    def advances(outcome: Failure | None) -> bool:
        return outcome is None or outcome.progress > failure.progress

    bounded = [sizes._replace(constraints=(*sizes.constraints, bound)) for bound in _bounds(failure)]
    tied = map(sizes.replaced, itertools.islice(_ties(failure), _MAX_GUESSES))
    for guess in [*bounded, *dict.fromkeys(tied)]:
        outcome = attempt(guess)
        # One op may need several bounds in turn.
        asks_more = guess in bounded and outcome and _bounds(outcome) not in ([], _bounds(failure))
        if advances(outcome) or (asks_more and len(guess.constraints) < _MAX_GUESSES):
            return guess, outcome
    symbols = list(dict.fromkeys(_SYMBOL.findall(failure.message)))[::-1]
    numbers = [n for n in dict.fromkeys(_NUMBER.findall(failure.message)) if int(n) > 1]
    numbers.sort(key=int, reverse=True)
    for symbol, number, form in itertools.islice(
        itertools.product(symbols, numbers, ("{}*{}", "{}")), _MAX_GUESSES
    ):
        guess, other = (sizes.replaced({symbol: form.format(n, symbol)}) for n in (number, int(number) + 1))
        # If the next number does as well, the op wants some fixed size, and the graph does not say which.
        if advances(outcome := attempt(guess)) and not advances(attempt(other)):
            return guess, outcome
    raise failure.error
