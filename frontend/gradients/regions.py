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
from graphlift.frontend.ops.array.shaping import SHAPE_READERS, shape, zeros
from graphlift.frontend.ops.basic import cast

_DEEPEST_RECOMPUTATION = 40


def _is_recomputed(tensor: Tensor, region: Region, depth: int = 0) -> bool:
    """Whether a tensor is cheap to compute again, and must be so to stay static or to stay a variable."""
    op = tensor.op
    if op.region is not region or op.type == "Const" or op.type in SHAPE_READERS:
        return True
    if op.definition.known is None or tensor.dtype.is_inexact or depth > _DEEPEST_RECOMPUTATION:
        return False
    return all(_is_recomputed(x, region, depth + 1) and not _reads_variable(x) for x in op.inputs)


def _reads_variable(tensor: Tensor) -> bool:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor.dtype.is_ref


def mirror(forward: Region, recall: Callable[[Region, Tensor], Tensor]) -> Region:
    """A region for the backward pass of `forward`. `recall` brings a forward value that must be stored."""
    graph = forward.graph
    backward = Region(graph, forward.kind)

    @functools.cache
    def bring(tensor: Tensor) -> Tensor:
        if not _is_recomputed(tensor, forward):
            return recall(backward, tensor)
        op = tensor.op
        with graph.building(backward):
            copy = graph.add(op.definition, op.inputs, op.attrs, graph.unique_name(op.type))
        copy.outputs[tensor.value_index].static.known = tensor.static.known
        return copy.outputs[tensor.value_index]

    backward.mirrors, backward.recall = forward, bring
    return backward


def _no_rows(x: Tensor) -> IndexedSlices:
    full = shape(zero_gradient(x))
    rows = zeros(convert_to_tensor([0, *[full[i] for i in range(1, len(x.shape))]]), value_dtype(x))
    return IndexedSlices(rows, zeros([0], dtypes.int64), full)


def _components(x: Tensor, gradient: Any, sparse: bool) -> list[Tensor]:
    if not sparse:
        return [zero_gradient(x) if gradient is None else convert_to_tensor(gradient)]
    gradient = gradient or _no_rows(x)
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
            kinds[x] = x.shape.rank is not None and all(isinstance(g, IndexedSlices) for g in present)
            for branch, gradient in zip(branches, own):
                with graph.building(branch):
                    branch.results += map(graph.reach, _components(x, gradient, kinds[x]))
    outputs = iter(choose(branches) if kinds else ())
    results = {
        x: IndexedSlices(next(outputs), next(outputs), shape(zero_gradient(x))) if sparse else next(outputs)
        for x, sparse in kinds.items()
    }
    return [results.pop(x, None) for x in op.inputs]
