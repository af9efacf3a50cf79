"""The rule of a call of an exported function."""

from __future__ import annotations

import jax

from graphlift.frontend.export.calls import FUNCTION
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule


@rule("XlaCallModule")
def call_module(args: list[Array], *, op: Operation) -> list[Array]:
    function = op.annotations.get(FUNCTION)
    if not isinstance(function, jax.export.Exported):
        raise NotImplementedError("A compiled call runs only in an export that graphlift.load has opened")
    positional, _ = jax.tree.unflatten(function.in_tree, args)
    return jax.tree.leaves(function.call(*positional))
