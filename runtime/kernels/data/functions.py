"""Kernels that call a user's function for each element."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from graphlift.formats.errors import OpError, OutOfRangeError
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import kept
from graphlift.runtime.kernels.data import lineage
from graphlift.runtime.kernels.data.recipes import (
    UNKNOWN,
    Body,
    Element,
    Pass,
    Recipe,
    Stream,
    invalid,
    positive,
)
from graphlift.runtime.kernels.data.sources import of_elements
from graphlift.runtime.kernels.data.vectorizing import BlockFunction


def _results(source: Recipe, body: Body, run: Pass, op: Operation | None, may_end: bool = False) -> Stream:
    """Each element with its results, or with the error of either. Given the stage, it may read ahead."""
    reads_ahead = op is not None and lineage.may_read_ahead(op, source.length != UNKNOWN)
    return BlockFunction(body, run, may_end).each(source.bare(run), reads_ahead)


def _calls(source: Recipe, body: Body, run: Pass) -> Stream:
    """The dataset that `body` returns for each element, or an error."""
    return (
        found if isinstance(found, OpError) else found[0] for _, found in _results(source, body, run, None)
    )


def _scalar_calls(source: Recipe, body: Body, run: Pass, op: Operation) -> Stream:
    for item, results in _results(source, body, run, op):
        if isinstance(results, OpError):
            yield item, results
        else:
            yield item, invalid("The function must return a scalar") if results[0].ndim else results[0].item()


@rule("MapDataset")
def mapped(
    source: Recipe, captures: list[None], *, f: Body, preserve_cardinality: bool, op: Operation
) -> Recipe:
    def items(run: Pass) -> Stream:
        for _, result in _results(source, f, run, op, not preserve_cardinality):
            if isinstance(result, OutOfRangeError):  # A function's way to end the dataset.
                return
            yield result

    return Recipe(items, source.length, mapped=(source, f, not preserve_cardinality))


@rule("FilterDataset", "TakeWhileDataset")
def filtered(source: Recipe, captures: list[None], *, f: Body, op: Operation) -> Recipe:
    def items(run: Pass) -> Stream:
        for item, verdict in _scalar_calls(source, f, run, op):
            if verdict:
                yield verdict if isinstance(verdict, OpError) else item
            elif op.type == "TakeWhileDataset":
                return

    return Recipe(items)


@rule("FlatMapDataset")
def flat_map(source: Recipe, captures: list[None], *, f: Body) -> Recipe:
    def items(run: Pass) -> Stream:
        for inner in _calls(source, f, run):
            yield from [inner] if isinstance(inner, OpError) else inner.bare(run)

    return Recipe(items)


@rule("InterleaveDataset")
def interleave(
    source: Recipe, cycle_length: Array, block_length: Array, captures: list[None], *, f: Body, parallel: bool
) -> Recipe:
    """If `parallel`, an error takes a turn, and a failed input holds a place in the cycle."""
    cycle = (os.cpu_count() or 1) if cycle_length == -1 else positive(cycle_length, "cycle_length")
    block = positive(block_length, "block_length")

    def items(run: Pass) -> Stream:
        waiting, ended = _calls(source, f, run), False
        streams: dict[int, Stream] = {}
        while streams or not ended:
            for place in range(cycle):
                while place not in streams and not ended:
                    inner = next(waiting, None)
                    if inner is None:
                        ended = True
                    elif not isinstance(inner, OpError):
                        streams[place] = inner.bare(run)
                    elif parallel:
                        streams[place] = iter([inner])
                    else:
                        yield inner
                left = block
                for item in streams.get(place, ()):
                    yield item
                    left -= parallel or not isinstance(item, OpError)
                    if not left:
                        break
                else:
                    streams.pop(place, None)
                if ended and place >= max(streams, default=0):
                    break

    return Recipe(items)


@rule("ScanDataset")
def scan(source: Recipe, initial_state: list[Any], captures: list[None], *, f: Body) -> Recipe:
    start = list(map(kept, initial_state))

    def items(run: Pass) -> Stream:
        function, state = BlockFunction(f, run, may_end=False).one, start
        for item in source.open(run):
            results = item if isinstance(item, OpError) else function([*state, *item])
            if not isinstance(results, OpError):
                state, results = results[: len(start)], results[len(start) :]
            yield results

    return Recipe(items, source.length)


def _key(value: int) -> Array:
    return np.array(value, np.int64)


@rule("GroupByWindowDataset")
def group_by_window(
    source: Recipe,
    captures: list[None],
    *,
    key_func: Body,
    reduce_func: Body,
    window_size_func: Body,
    op: Operation,
) -> Recipe:
    def items(run: Pass) -> Stream:
        reduce, size_of = run.bind(reduce_func), run.bind(window_size_func)
        windows: dict[int, list[Element]] = {}
        sizes: dict[int, int] = {}

        def flush(key: int) -> Stream:
            results = reduce([_key(key), of_elements(windows.pop(key))])
            return iter([results]) if isinstance(results, OpError) else results[0].bare(run)

        for item, key in _scalar_calls(source, key_func, run, op):
            if isinstance(key, OpError):
                yield key
                continue
            if key not in sizes:
                size = size_of([_key(key)])
                if isinstance(size, OpError) or size[0] <= 0:
                    yield (
                        size
                        if isinstance(size, OpError)
                        else invalid(f"Window size must be greater than zero, but got {size[0]}.")
                    )
                    continue
                sizes[key] = int(size[0])
            windows.setdefault(key, []).append(item)
            if len(windows[key]) == sizes[key]:
                yield from flush(key)
        for key in sorted(windows):
            yield from flush(key)

    return Recipe(items)


@rule("GroupByReducerDataset")
def group_by_reducer(
    source: Recipe,
    captures: list[None],
    *,
    key_func: Body,
    init_func: Body,
    reduce_func: Body,
    finalize_func: Body,
    op: Operation,
) -> Recipe:
    def items(run: Pass) -> Stream:
        start, step, finish = map(run.bind, (init_func, reduce_func, finalize_func))
        states: dict[int, Element] = {}
        for item, key in _scalar_calls(source, key_func, run, op):
            state = key if isinstance(key, OpError) else states.get(key) or start([_key(key)])
            state = state if isinstance(state, OpError) else step([*state, *item])
            if isinstance(state, OpError):
                yield state
            else:
                states[key] = state
        yield from (finish(states[key]) for key in sorted(states))

    return Recipe(items)
