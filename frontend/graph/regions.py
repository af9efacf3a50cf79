"""Regions: the bodies of conds, loops and dataset functions.

A region's ops live in the same graph as all others, and use outer tensors directly. The op that runs the
region lists those captured tensors among its inputs, so the outer graph sees explicit operands.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation, Tensor

if TYPE_CHECKING:
    from graphlift.frontend.graph.graph import Graph

PARAMETER = OpDef("Parameter(*, dtype: dtype, shape: shape) -> dtype", shape=lambda *, shape: shape)


class Region:
    """A body with parameters and results. Build into it under `graph.building(region)`."""

    def __init__(self, graph: Graph, kind: str = "function") -> None:
        self.graph = graph
        self.kind = kind
        """`branch`, `loop` (a body), `condition` (of a loop) or `function`."""
        self.parent, self.context = graph.scopes.region, graph.scopes.context
        self.ops: list[Operation] = []
        self.parameters: list[Tensor] = []
        self.results: list[Tensor | None] = []
        """None stands for a result that only another branch computes."""
        self.owner: Operation | None = None
        self.mirrors: Region | None = None
        """The region whose gradient this one computes."""
        self.recall: Callable[[Tensor], Tensor] | None = None
        """Gives the value that a tensor of the mirrored region had in the forward pass."""
        self.export: Callable[[Tensor], Tensor]
        """Makes a tensor of this region an output of the owner. Set when a branch or a loop is closed."""
        self.escape: Callable[[Tensor | Operation], Tensor] | None = None
        """Gives a tensor of the parent that stands for a tensor or an op of this region."""

    def add_parameter(self, static: Operand, name: str = "parameter") -> Tensor:
        """A new tensor whose value the op that runs this region supplies."""
        attrs = {"dtype": static.dtype.base_dtype, "shape": static.shape}
        with self.graph.building(self):
            op = self.graph.add(PARAMETER, [], attrs, self.graph.unique_name(name))
        self.parameters.append(op.outputs[0])
        return op.outputs[0]

    def is_conditional(self) -> bool:
        """Whether this region and all around it are branches, so that it runs at most once."""
        return self.kind == "branch" and (self.parent is None or self.parent.is_conditional())

    def writes_variables(self) -> bool:
        """Whether any op in here, at any depth, changes a variable."""
        return any(op.definition.writes or any(r.writes_variables() for r in op.regions) for op in self.ops)

    def captures(self) -> list[Tensor]:
        """The outer tensors that this region uses."""
        used = [tensor for op in self.ops for tensor in op.inputs] + [
            r for r in self.results if r is not None
        ]
        return list(dict.fromkeys(tensor for tensor in used if tensor.op.region is not self))


def is_within(inner: Region | None, outer: Region | None) -> bool:
    """Whether `inner` is `outer` or is nested in it. None is the top level."""
    while inner is not outer and inner is not None:
        inner = inner.parent
    return inner is outer


def bring_into(region: Region | None, node: Tensor | Operation) -> Tensor | Operation:
    """`node`, or what stands for it where it was built in a region that `region` cannot see into."""
    while not is_within(region, home := (node.op if isinstance(node, Tensor) else node).region):
        assert home is not None
        mirror = region
        while mirror is not None and mirror.mirrors is not home:
            mirror = mirror.parent
        if mirror is not None and mirror.recall is not None and isinstance(node, Tensor):
            node = mirror.recall(node)
        elif home.escape is not None:
            node = home.escape(node)
        else:
            place = {"function": "a function", "branch": "another branch of a cond"}.get(
                home.kind, "a while loop"
            )
            raise ValueError(
                f"Cannot use '{node.name}' here, because it is in {place}. Return it from there."
            )
    return node
