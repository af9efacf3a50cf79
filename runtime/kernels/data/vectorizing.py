"""Runs a dataset's function on a block of elements at once, so that Python is paid for each op only once."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlift.formats.errors import OpError, OutOfRangeError
from graphlift.frontend.graph.defining.definition import Call
from graphlift.lowering.cutting import folds
from graphlift.lowering.program import Node
from graphlift.lowering.registry import invoke
from graphlift.lowering.values import Values
from graphlift.runtime.interpreter import Interpreter
from graphlift.runtime.kernels.data import columns, components, lineage
from graphlift.runtime.kernels.data.block_rules import BLOCK_RULES, Step
from graphlift.runtime.kernels.data.columns import Column, Stacked
from graphlift.runtime.kernels.data.recipes import Body, Element, Pass, Stream, invalid
from graphlift.runtime.kernels.parsing.wire import Irregular

_FEWEST_ELEMENTS = 8
_MOST_ELEMENTS = 256
_AHEAD_BYTES = 1 << 20
_WORKING_BYTES = 32 << 20
"""Elements that need more than this for a block are large enough to repay a call each."""
_FAILURES = (OpError, Irregular, ValueError, TypeError, IndexError, ArithmeticError)


def _size(value: Any) -> int:
    """About how many bytes a component takes."""
    if isinstance(value, np.ndarray):
        return value.nbytes if value.dtype != object or not value.size else value.size * len(value.flat[0])
    return sum(map(_size, value)) if isinstance(value, tuple) else len(value) if type(value) is bytes else 8


def _is_plain(node: Node) -> bool:
    on_host = node.definition.host or folds(node)
    return on_host and not (node.bodies or node.reads or lineage.has_state(node.op))


class BlockFunction:
    """A function for the streams of one pass. Its results do not depend on how the elements are grouped."""

    def __init__(self, body: Body, run: Pass, may_end: bool = True) -> None:
        self._call, self._may_end = run.bind(body), may_end
        self._body, self._run = body, run
        self._nodes = [node for node in body.block.nodes if not node.idle]
        self._room = 0
        is_plain = all(map(_is_plain, self._nodes)) and not body.block.reads
        self.takes_blocks = is_plain and any(node.op.type in BLOCK_RULES for node in self._nodes)

    def one(self, element: Element) -> Any:
        """The results for one element, or its error."""
        results = self._call(element)
        if isinstance(results, OutOfRangeError) and not self._may_end:
            return invalid(f"Function invocation produced OutOfRangeError: {results.message}")
        return results

    def many(self, elements: Sequence[Element]) -> list[Column] | None:
        """The columns of the results; None if `one` must be called for each, as when some element fails."""
        if not self.takes_blocks or len(elements) < _FEWEST_ELEMENTS:
            return None
        self._run.check()
        block, values, self._room = self._body.block, Values(self._body._captured), _WORKING_BYTES
        interpreter = Interpreter(self._body.plan)
        try:
            values.update(zip(block.parameters, map(columns.gathered, zip(*elements))))
            with np.errstate(all="ignore"):
                for node in self._nodes:
                    values.update(
                        zip(node.op.outputs, self._results(node, values, len(elements), interpreter))
                    )
        except _FAILURES:
            return None
        results = [values[tensor] for tensor in block.results]
        return [x if isinstance(x, Column) else columns.gathered([x] * len(elements)) for x in results]

    def _spend(self, results: Iterable[Any]) -> None:
        self._room -= sum(map(_size, results))
        if self._room < 0:
            self.takes_blocks = False
            raise Irregular

    def _results(self, node: Node, values: Values, size: int, interpreter: Interpreter) -> Sequence[Any]:
        operands = [interpreter.value_of(slot, values) for slot in node.inputs]

        def checked(given: Iterable[Any]) -> list[Any]:
            own = Values(zip(node.inputs, given))  # type: ignore[arg-type]
            interpreter.run(node, own)
            return [own.get(tensor) for tensor in node.op.outputs]

        def first() -> list[Any]:
            return checked(columns.first_row(x) if isinstance(x, Column) else x for x in operands)

        def call(given: Sequence[Any]) -> list[Any]:
            interpreter.node = node
            rule, extras = interpreter.rule_for(node), interpreter.extras()
            results = invoke(rule, Call(node.definition, node.attrs), np, given, extras)
            return [np.asarray(result) for result in results]

        if not any(isinstance(x, Column) for x in operands):
            return first()
        if node.op.type in BLOCK_RULES and node.outputs != [None]:
            try:
                results = BLOCK_RULES[node.op.type](Step(node, operands, size, first, call))
            except _FAILURES:
                results = None
            if results is not None:
                self._spend(results)
                return list(map(_typed, results, node.op.outputs))
        rows = []
        each = (map(components.boxed, x.rows()) if isinstance(x, Column) else [x] * size for x in operands)
        for given in zip(*each):
            rows.append(checked(given))
            self._spend(rows[-1])
        return list(map(columns.gathered, zip(*rows)))

    def each(self, stream: Stream, reads_ahead: bool) -> Stream:
        """Each item of a stream with its results, or with the error of either."""
        count = 1
        while reads_ahead and self.takes_blocks:
            if not (block := list(itertools.islice(stream, count))):
                return
            results = None if any(isinstance(item, OpError) for item in block) else self.many(block)
            found: Iterable[Any]
            if results is None:
                found = (item if isinstance(item, OpError) else self.one(item) for item in block)
            else:
                found = zip(*(column.rows() for column in results))
            for last in zip(block, found):
                yield last
            size = sum(_size(tuple(x)) for x in last if not isinstance(x, OpError))
            count = min(4 * count, _MOST_ELEMENTS, 1 + _AHEAD_BYTES // (1 + size))
        for item in stream:
            yield item, item if isinstance(item, OpError) else self.one(item)


def _typed(result: Any, tensor: Any) -> Any:
    if not isinstance(result, Stacked | columns.Ragged):
        return result
    return result._replace(array=result.array.astype(tensor.dtype.numpy, copy=False))
