"""Breaks long chains of cheap ops on a CPU.

XLA's CPU fusion computes a cheap value afresh in each of its users. Along an unrolled RNN every step then
repeats all the steps before it, and the time to compile and to run grows with the square of the length.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from graphlift.frontend.graph.nodes import Tensor
from graphlift.lowering.program import Node
from graphlift.lowering.registry import Array

LONGEST_CHAIN = 8
_CHEAP = ("Add", "AddV2", "AddN", "Sub", "Mul", "Neg", "Select", "SelectV2", "Maximum", "Minimum", "Relu")
_FREE = ("Identity", "Reshape", "ExpandDims", "Squeeze")


def _kind(node: Node) -> str:
    call: Any = node
    while call.definition.type == "Vjp":
        call = call.attrs["forward"]
    return call.definition.type


def chain_ends(nodes: Sequence[Node]) -> set[Tensor]:
    """The shared values at which a chain has grown long."""
    users = collections.Counter(tensor for node in nodes for tensor in set(node.uses))
    lengths: dict[Tensor, int] = {}
    ends = set()
    for node in nodes:
        if (kind := _kind(node)) in _CHEAP or kind in _FREE:
            length = max((lengths.get(x, 0) for x in node.uses), default=0) + (kind in _CHEAP)
            for output in (y for y in node.outputs if y is not None):
                if length >= LONGEST_CHAIN and users[output] > 1 and output.dtype.is_floating:
                    ends.add(output)
                else:
                    lengths[output] = length
    return ends


def computed_once(x: Array) -> Array:
    """`x`, divided by a 1 that XLA cannot see. It repeats no division, whereas it drops a barrier."""
    return x / jnp.where(x == x, jnp.ones((), x.dtype), x)
