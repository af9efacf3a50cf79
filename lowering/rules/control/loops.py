"""The rules of While and Replay: `lax.scan` where the turns can be bounded, and else `lax.while_loop`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.control.counters import counter_steps, limits, origin
from graphlift.lowering.devices.replication import exchanges
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.padding.equations import evaluate_padded, resize
from graphlift.lowering.padding.sizes import PaddedSizes
from graphlift.lowering.randomness import for_iteration
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.tracing import Effects, Trace, TracedBody, as_arrays, may_check, stage, trace_jaxpr
from graphlift.lowering.values import DEAD, Opaque, Rows, as_result, to_device

MAX_SPARE_TAPE_BYTES = 1 << 30
"""A loop that may stop early gets tapes for all the turns that it could take, up to this size."""
MAX_PADDED_TURNS = 1 << 14


class _Body:
    """One turn as a JAX function of `(state, turn, entries)`. A state is the carried values and effects."""

    def __init__(
        self, trace: Trace, initial: Sequence[Any], body: TracedBody, cond: TracedBody | None = None
    ) -> None:
        self.trace, self.body, self.cond, self.node = trace, body, cond, trace.node
        self.effects = Effects(trace, [body] + ([cond] if cond else []))
        live = [x if slot is not None else None for x, slot in zip(initial, body.block.results)]
        self.unwritten = {i: x for i, x in enumerate(live) if isinstance(x, Opaque)}
        """TensorArrays whose elements have no shape yet, and which are not carried until they have one."""
        arrays = [
            None if x is None or i in self.unwritten else to_device(x, self.node.dtypes[i])
            for i, x in enumerate(live)
        ]
        self.start = [None if x is None else jnp.asarray(x) for x in arrays], self.effects.pack()

    def _call(self, region: TracedBody, state: Any, turn: Array, entries: Sequence[Any] = ()) -> list[Any]:
        self.effects.unpack(state[1])
        carries = [self.unwritten.get(i, x) for i, x in enumerate(state[0])]
        return region(*carries, *entries, random_keys=for_iteration(jnp, region.outer.random_keys, turn))

    def step(self, state: Any, turn: Array, entries: Sequence[Any] = ()) -> tuple[Any, list[Any]]:
        results = self._call(self.body, state, turn, [DEAD if x is None else x for x in entries])
        count = len(state[0])
        if any(x is DEAD for x in results[:count]):
            raise Uncompilable("it needs values of a branch that was not taken")
        kept = [None if i in self.unwritten and isinstance(x, Opaque) else x for i, x in enumerate(results)]
        arrays = as_arrays(kept, self.body.block)
        return (arrays[:count], self.effects.pack()), arrays[count:]

    def test(self, state: Any, turn: Array) -> tuple[Any, Array]:
        """The state after the condition, and whether to go on. A failed check ends the loop."""
        assert self.cond is not None
        (go,) = self._call(self.cond, state, turn)
        if go.ndim:
            raise Uncompilable("its condition is not a scalar")
        if self.trace.replicas and exchanges(self.body.block):  # No replica may leave the others waiting.
            self.trace.agree()
        return (state[0], self.effects.pack()), jnp.logical_and(go, self.trace.passed)

    def settle(self, entries: Sequence[Any] = ()) -> tuple[Any, Any, list[Any]]:
        """Trace a turn. Gives its replay, and the shapes of the carried values and the records after it."""
        while True:
            step, ((carries, _), records) = stage(self.step, self.start, np.int32(0), entries)
            written = [i for i in self.unwritten if carries[i] is not None]
            if not written:
                return step, carries, records
            for i in written:
                del self.unwritten[i]
                self.start[0][i] = jnp.zeros(carries[i].shape, carries[i].dtype)

    def grows(self, after: Sequence[Any]) -> bool:
        return any(a is not None and a.shape != b.shape for a, b in zip(self.start[0], after))

    def finish(self, state: Any, tapes: Sequence[Any]) -> list[Any]:
        self.effects.unpack(state[1], final=True)
        return [self.unwritten.get(i, x) for i, x in enumerate(state[0])] + [
            DEAD if x is None else x for x in tapes
        ]


def _zeros(records: Sequence[Any]) -> list[Any]:
    return jax.tree.map(lambda spec: jnp.zeros(spec.shape, spec.dtype), list(records))


class _Bound(NamedTuple):
    turns: Any
    exact: bool
    """The loop takes just that many turns, so its condition need not run."""


def _is_static(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 0


def _bound(op: Operation, initial: Sequence[Any], cond: TracedBody) -> _Bound | None:
    """The most turns that the condition allows, judging by the values that it was last traced with."""
    (found, others), steps = limits(op), counter_steps(op)
    counts = []
    for position, bound, inclusive in found:
        start: Any = initial[position]
        limit: Any = cond.values.get(bound, bound.static.value)
        if _is_static(start) and _is_static(limit):
            distance = (limit.item() - start.item()) * (1 if steps[position] > 0 else -1) + inclusive
            counts.append(jax.core.max_dim(0, (distance + abs(steps[position]) - 1) // abs(steps[position])))
    if not counts:
        return None
    always = all(_is_static(x := cond.values.get(term, term.static.value)) and x for term in others)
    plain = not cond.block.writes and not may_check(cond.block)
    turns = counts[0]
    for count in counts[1:]:
        turns = jax.core.min_dim(turns, count)
    return _Bound(turns, always and plain and len(counts) == len(found))


def _bound_by_arrays(op: Operation, initial: Sequence[Any], body: TracedBody) -> _Bound | None:
    """A loop that indexes a TensorArray by its counter fails in the turn after the array's last element."""
    counters = {
        body.block.parameters[i]
        for i, step in counter_steps(op).items()
        if step > 0 and _is_static(initial[i]) and initial[i] >= 0
    }
    for node in body.block.nodes:
        if node.op.type in ("TensorArrayRead", "TensorArrayWrite") and origin(node.op.inputs[1]) in counters:
            flow = body.values[node.op.inputs[0]]
            return _Bound((flow.size if isinstance(flow, Rows) else flow.shape[0]) + 1, False)
    return None


def _guarded_scan(loop: _Body, step: Any, test: Any, records: list[Any], turns: int) -> tuple[Any, list[Any]]:
    size = sum(math.prod(x.shape) * x.dtype.itemsize for x in records if x is not None)
    if isinstance(size * turns, int) and size * turns > MAX_SPARE_TAPE_BYTES:
        raise Uncompilable("its tapes for the most turns that it may take would be too large")

    def taken(state: Any, turn: Array) -> Any:
        state, recorded = step(state, turn, ())
        return test(state, turn + 1), recorded

    def one(carry: Any, turn: Array) -> Any:
        return jax.lax.cond(carry[1], taken, lambda *_: (carry, _zeros(records)), carry[0], turn)

    (state, _), tapes = jax.lax.scan(one, test(loop.start, np.int32(0)), jnp.arange(turns, dtype=np.int32))
    return state, tapes


def _plain_while(start: Any, step: Any, test: Any) -> Any:
    def one(carry: Any) -> Any:
        state, _, turn = carry
        return *test(step(state, turn, ())[0], turn + 1), turn + 1

    return jax.lax.while_loop(lambda carry: carry[1], one, (*test(start, np.int32(0)), np.int32(0)))[0]


@rule("While")
def while_loop(
    initial: list[Any], _: Any, *, cond: TracedBody, body: TracedBody, context: Trace
) -> list[Any]:
    op, counter_sized = context.node.op, context.node in context.cutter.counter_sized
    loop, steps = _Body(context, initial, body, cond), counter_steps(context.node.op)
    if counter_sized:
        return _padded(loop, initial, op)
    step, after, records = loop.settle()
    if loop.grows(after):
        return _padded(loop, initial, op, after)
    test, _ = stage(loop.test, loop.start, np.int32(0))
    bound = _bound(op, initial, cond)
    if bound and bound.exact:
        turns = jnp.arange(bound.turns, dtype=np.int32)
        outputs = loop.finish(*jax.lax.scan(lambda state, turn: step(state, turn, ()), loop.start, turns))
        for i in (i for i in steps if _is_static(initial[i])):
            outputs[i] = as_result(initial[i].item() + steps[i] * bound.turns, op.outputs[i].dtype)
        return outputs
    if all(record is None for record in records):
        return loop.finish(_plain_while(loop.start, step, test), records)
    bound = bound or _bound_by_arrays(op, initial, body)
    if bound is None:
        raise Uncompilable("it is differentiated, and nothing bounds its number of turns")
    return loop.finish(*_guarded_scan(loop, step, test, records, bound.turns))


def _padded(
    loop: _Body, initial: Sequence[Any], op: Operation, after: Sequence[Any] | None = None
) -> list[Any]:
    """A loop whose shapes change by the same amount at each turn, compiled once for the largest.

    The body is traced with the turn as a symbolic size, which proves that the shapes go on growing so.
    """
    assert loop.cond is not None
    if not loop.trace.options.applies("growing-loops"):
        raise Uncompilable("its shapes change, and the pass growing-loops is off")
    counters = {
        i: step
        for i, step in counter_steps(op).items()
        if _is_static(initial[i]) and loop.start[0][i] is not None
    }

    def counted(state: Any, turn: Any) -> Any:
        carries = list(state[0])
        for i, step in counters.items():
            carries[i] = as_result(initial[i].item() + step * turn, op.outputs[i].dtype)
        return carries, state[1]

    if after is None:
        _, ((after, _), _) = stage(lambda state: loop.step(counted(state, 0), np.int32(0)), loop.start)
    for i in [i for i in loop.unwritten if after[i] is not None]:
        del loop.unwritten[i]
        loop.start[0][i] = jnp.zeros(after[i].shape, after[i].dtype)
    if any(slot is not None for slot in loop.body.block.results[len(initial) :]):
        raise Uncompilable("it is differentiated, and its shapes change")
    if any(a is not None and len(a.shape) != len(b.shape) for a, b in zip(loop.start[0], after)):
        raise Uncompilable("the rank of a loop variable changes")

    def shapes_at(turn: Any) -> list[Any]:
        return [
            None
            if a is None or first is None
            else jax.ShapeDtypeStruct(
                tuple(m + (n - m) * turn for m, n in zip(first.shape, a.shape)), a.dtype
            )
            for first, a in zip(loop.start[0], after)
        ]

    # Traced with symbolic sizes, the condition shows which of its terms change with the shapes.
    probe = PaddedSizes({"t": (1, MAX_PADDED_TURNS)}).symbols[0] - 1
    trace_jaxpr(loop.test, (shapes_at(probe), loop.start[1]), np.int32(0))
    bound = _bound(op, initial, loop.cond)
    if (
        bound is None
        or not bound.exact
        or not isinstance(bound.turns, int)
        or not 0 < bound.turns <= MAX_PADDED_TURNS
    ):
        raise Uncompilable("its shapes change, and its number of turns is not known beforehand")

    sizes = PaddedSizes({"t": (1, bound.turns)})
    current = sizes.symbols[0] - 1  # JAX's symbolic sizes start at 1.
    now, later = shapes_at(current), shapes_at(current + 1)
    jaxpr, (found, _) = trace_jaxpr(
        lambda state, turn: loop.step(counted(state, current), turn)[0], (now, loop.start[1]), np.int32(0)
    )
    if any(a is not None and a.shape != b.shape for a, b in zip(later, found)):
        raise Uncompilable("its shapes do not change by the same amount at each turn")
    sizes.share_capacity(size for spec in now + later if spec is not None for size in spec.shape)

    def fitted(carries: Sequence[Any], specs: Sequence[Any], shape: Any) -> list[Any]:
        return [None if x is None else resize(x, shape(spec)) for x, spec in zip(carries, specs)]

    def one(state: Any, turn: Array) -> Any:
        leaves, structure = jax.tree.flatten(state)
        carries, effects = jax.tree.unflatten(
            structure, evaluate_padded(jaxpr, [*leaves, turn], sizes, {"t": turn + 1})
        )
        return (fitted(carries, now, lambda spec: sizes.capacities(spec.shape)), effects), None

    start = fitted(loop.start[0], now, lambda spec: sizes.capacities(spec.shape)), loop.start[1]
    (carries, effects), _ = jax.lax.scan(one, start, jnp.arange(bound.turns, dtype=np.int32))
    final = fitted(carries, shapes_at(bound.turns), lambda spec: spec.shape)
    return loop.finish((final, effects), [None] * (len(op.outputs) - len(initial)))


@rule("Replay")
def replay(
    initial: list[Any],
    tapes: list[Any],
    count: Array,
    _: Any,
    *,
    body: TracedBody,
    reverse: bool,
    context: Trace,
) -> list[Any]:
    if count is DEAD or any(isinstance(tape, Rows) for tape in tapes):
        raise Uncompilable("its tapes are on the host")
    loop = _Body(context, initial, body)
    tapes = [None if tape is None or tape is DEAD else jnp.asarray(tape) for tape in tapes]
    step, after, records = loop.settle(
        [None if x is None else jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in tapes]
    )
    if loop.grows(after):
        raise Uncompilable("its shapes change")
    lengths = [tape.shape[0] for tape in tapes if tape is not None] or (
        [count.item()] if _is_static(count) else []
    )
    if not lengths:
        if any(record is not None for record in records):
            raise Uncompilable("nothing bounds its number of turns")
        turn = (lambda i: count - 1 - i) if reverse else (lambda i: i)
        return loop.finish(
            jax.lax.fori_loop(np.int32(0), count, lambda i, s: step(s, turn(i), tapes)[0], loop.start),
            records,
        )

    def one(state: Any, xs: Any) -> Any:
        if _is_static(count) and count.item() == lengths[0]:
            return step(state, *xs)
        return jax.lax.cond(xs[0] < count, step, lambda *_: (state, _zeros(records)), state, *xs)

    return loop.finish(
        *jax.lax.scan(one, loop.start, (jnp.arange(lengths[0], dtype=np.int32), tapes), reverse=reverse)
    )
