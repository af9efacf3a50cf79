"""Kernels that choose, reorder and join elements without looking into them."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.formats.errors import OpError
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.recipes import INFINITE, UNKNOWN, Pass, Recipe, Stream, invalid, positive
from graphlift.runtime.kernels.data.sources import of_elements


@rule("RepeatDataset")
def repeat(source: Recipe, count: Array) -> Recipe:
    times = int(count)

    def items(run: Pass) -> Stream:
        for _ in itertools.count() if times < 0 else range(times):
            run.check()
            stream = source.items(run)
            if (first := next(stream, None)) is not None:
                yield first
                yield from stream
            elif times < 0:
                return

    if 0 in (times, source.length):
        length = 0
    else:
        length = INFINITE if times < 0 else source.length if source.length < 0 else source.length * times
    return Recipe(items, min(length, np.iinfo(np.int64).max), source.table)


@rule("TakeDataset")
def take(source: Recipe, count: Array) -> Recipe:
    wanted = int(count)
    if wanted <= 0:
        return source if wanted else of_elements([])

    def items(run: Pass) -> Stream:
        left = wanted
        for item in source.items(run):
            yield item
            left -= not isinstance(item, OpError)
            if not left:
                return

    return Recipe(items, wanted if source.length == INFINITE else min(wanted, source.length), source.table)


def _every(source: Recipe, first: int, step: int) -> Recipe:
    def items(run: Pass) -> Stream:
        wait = first
        for item in source.items(run):
            if isinstance(item, OpError):
                yield item
            elif wait:
                wait -= 1
            else:
                wait = step - 1
                yield item

    length = source.length if source.length < 0 else len(range(first, source.length, step))
    return Recipe(items, length, source.table)


@rule("SkipDataset")
def skip(source: Recipe, count: Array) -> Recipe:
    return of_elements([]) if count < 0 else _every(source, int(count), 1)


@rule("ShardDataset")
def shard(source: Recipe, num_shards: Array, index: Array) -> Recipe:
    if not 0 <= index < positive(num_shards, "Number of shards"):
        raise ValueError(f"Index must be between 0 and {num_shards - 1} (currently index = {index}).")
    return _every(source, int(index), int(num_shards))


@rule("ShuffleDataset")
def shuffle(
    source: Recipe,
    buffer_size: Array,
    seed: Array,
    seed2: Array,
    *,
    reshuffle_each_iteration: bool,
    op: Operation,
) -> Recipe:
    size, seeds = positive(buffer_size, "buffer_size"), (int(seed), int(seed2))

    def items(run: Pass) -> Stream:
        if items not in run.memory:
            epochs = run.random_source(op.name, *seeds)
            run.memory[items] = epochs, epochs.getrandbits(64)
        epochs, fixed = run.memory[items]
        draws = random.Random(epochs.getrandbits(64) if reshuffle_each_iteration else fixed)
        draw, last = draws.random, size - 1
        held: list[Any] = []
        for item in source.items(run):
            if isinstance(item, OpError):
                yield item
                continue
            if len(held) < last:
                held.append(item)
                continue
            if (index := int(draw() * size)) < last:
                held[index], item = item, held[index]
            yield item
        draws.shuffle(held)
        while held:
            yield held.pop()

    return Recipe(items, source.length, source.table)


@rule("IgnoreErrorsDataset")
def ignore_errors(source: Recipe) -> Recipe:
    def items(run: Pass) -> Stream:
        previous = None
        for item in source.bare(run):
            # The very same error again is one that will never end, such as a missing file's.
            if not isinstance(item, OpError) or item is previous:
                yield item
            else:
                previous = item

    return Recipe(items)


@rule("UniqueDataset")
def unique(source: Recipe) -> Recipe:
    def items(run: Pass) -> Stream:
        seen = set()
        for item in source.open(run):
            if isinstance(item, OpError):
                yield item
            elif (key := (item[0].shape, *item[0].flat)) not in seen:
                seen.add(key)
                yield item

    return Recipe(items)


@rule("ConcatenateDataset")
def concatenate(first: Recipe, second: Recipe) -> Recipe:
    def items(run: Pass) -> Stream:
        yield from first.bare(run)
        yield from second.bare(run)

    lengths = first.length, second.length
    return Recipe(items, INFINITE if INFINITE in lengths else UNKNOWN if UNKNOWN in lengths else sum(lengths))


@rule("ZipDataset")
def zipped(sources: list[Recipe]) -> Recipe:
    def items(run: Pass) -> Stream:
        streams = [source.bare(run) for source in sources]
        while True:
            element = []
            for stream in streams:
                item = next(stream, None)
                if item is None:
                    return
                if isinstance(item, OpError):
                    yield item
                    break
                element += item
            else:
                yield element

    return Recipe(items, min((s.length for s in sources if s.length != INFINITE), default=INFINITE))


def _mix(
    sources: list[Recipe], choices: Stream, choose: Callable[[Array, list[bool]], int | None], run: Pass
) -> Stream:
    """An element of the source that `choose` picks for each choice, given which sources have not ended."""
    streams, live = [source.bare(run) for source in sources], [True] * len(sources)
    for choice in choices:
        if isinstance(choice, OpError):
            yield choice
        elif (index := choose(choice[0], live)) is None:
            return
        elif not 0 <= index < len(sources):
            yield invalid(f"Selector index out of range: {index} is not below {len(sources)}")
        elif (item := next(streams[index], None)) is not None:
            yield item
        else:
            live[index] = False
            if not any(live):
                return


@rule("DirectedInterleaveDataset")
def directed_interleave(choices: Recipe, sources: list[Recipe]) -> Recipe:
    return Recipe(lambda run: _mix(sources, choices.open(run), lambda index, live: int(index), run))


@rule("SampleDataset")
def sample(sources: list[Recipe], weights: Recipe, seed: Array, seed2: Array, *, op: Operation) -> Recipe:
    seeds = int(seed), int(seed2)

    def items(run: Pass) -> Stream:
        draws = run.random_source(op.name, *seeds)

        def choose(given: Array, live: list[bool]) -> int | None:
            left = [w if alive and w > 0 else 0 for w, alive in zip(given.tolist(), live, strict=True)]
            return draws.choices(range(len(left)), left)[0] if any(left) else None

        return _mix(sources, weights.open(run), choose, run)

    return Recipe(items)
