"""The gradient of a cond: another cond, whose branches hold the backward passes of the first one's.

A backward region uses the forward region's tensors as if it could see them. Each one that it touches
becomes another output of the forward op, unless it follows from shapes and is simply computed again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.gradients.backprop import backpropagate, zero_gradient
from graphlift.frontend.gradients.vjp import value_dtype
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import SHAPE_READERS, shape, zeros
from graphlift.frontend.ops.basic import cast

_DEEPEST_RECOMPUTATION = 40


def _recomputed(region: Region) -> set[Operation]:
    """The ops that the backward pass computes again.

    Shape arithmetic must be, to stay static. What a loop computes alike at each turn is not worth a tape.
    """
    variables_hold_still = region.kind == "loop" and not region.writes_variables()
    depths: dict[Operation, int] = {}
    for op in region.ops:
        definition = op.definition
        if op.type == "Const" or op.type in SHAPE_READERS:
            depths[op] = 0
            continue
        impure = (
            definition.host or definition.is_random or definition.writes or definition.stateful or op.regions
        )
        cheap = definition.known is not None and not any(y.dtype.is_inexact for y in op.outputs)
        if impure or op.type in ("Parameter", "ReadVariableOp") or not (cheap or region.kind == "loop"):
            continue
        inner = [x.op for x in op.inputs if x.op.region is region]
        if all(other in depths for other in inner) and (
            variables_hold_still or not any(map(reads_variable, op.inputs))
        ):
            depth = 1 + max(map(depths.__getitem__, inner), default=0)
            if depth <= _DEEPEST_RECOMPUTATION:
                depths[op] = depth
    return set(depths)


def reads_variable(tensor: Tensor) -> bool:
    """Whether an op that takes `tensor` reads a ref variable."""
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor.dtype.is_ref


def mirror(forward: Region, recall: Callable[[Region, Tensor], Tensor]) -> Region:
    """A region for the backward pass of `forward`. `recall` brings a forward value that must be stored."""
    graph = forward.graph
    backward, recomputed = Region(graph, forward.kind), _recomputed(forward)

    @functools.cache
    def bring(tensor: Tensor) -> Tensor:
        if tensor.op not in recomputed:
            return recall(backward, tensor)
        op = tensor.op
        with graph.building(backward):
            copy = graph.add(op.definition, op.inputs, op.attrs, graph.unique_name(op.type))
        copy.outputs[tensor.value_index].static.known = tensor.static.known
        return copy.outputs[tensor.value_index]

    backward.mirrors, backward.recall = forward, bring
    return backward


def no_rows(x: Tensor) -> IndexedSlices:
    """The sparse gradient of `x` that touches no row."""
    full = shape(zero_gradient(x))
    return IndexedSlices(zeros(concat([[0], full[1:]], 0), value_dtype(x)), zeros([0], dtypes.int64), full)


def _components(x: Tensor, gradient: Any, sparse: bool) -> list[Tensor]:
    if not sparse:
        return [zero_gradient(x) if gradient is None else convert_to_tensor(gradient)]
    gradient = gradient or no_rows(x)
    return [gradient.values, cast(gradient.indices, dtypes.int64)]


def branch_gradient(
    op: Operation,
    gradients: Sequence[Any],
    wanted: Sequence[bool],
    choose: Callable[[Sequence[Region]], list[Tensor]],
) -> list[Any]:
    """The gradients of the inputs of `op`. `choose` builds an op that picks its branch as `op` did."""
    graph = op.graph
    xs = [x for x, want in zip(op.inputs, wanted) if want]
    seeds = [None if g is None else convert_to_tensor(g) for g in gradients]
    branches, found = [], []
    for forward in op.regions:
        branches.append(mirror(forward, lambda backward, tensor: backward.mirrors.export(tensor)))  # type: ignore[union-attr]
        pairs = [(y, seed) for y, seed in zip(forward.results, seeds) if y is not None and seed is not None]
        with graph.building(branches[-1]):
            found.append(backpropagate([y for y, _ in pairs], [s for _, s in pairs], xs, op.inputs))

    # A gradient stays sparse, as optimizers treat it differently, if it is so in each branch that has one.
    kinds: dict[Tensor, bool] = {}
    for x, own in zip(xs, zip(*found)):
        present = [g for g in own if g is not None]
        if present:
            kinds[x] = all(isinstance(g, IndexedSlices) for g in present)
            for branch, gradient in zip(branches, own):
                with graph.building(branch):
                    branch.results += map(graph.reach, _components(x, gradient, kinds[x]))
    outputs = iter(choose(branches) if kinds else ())
    results = {
        x: IndexedSlices(next(outputs), next(outputs), shape(zero_gradient(x))) if sparse else next(outputs)
        for x, sparse in kinds.items()
    }
    return [results.pop(x, None) for x in op.inputs]
