"""Cell: how a rule sees a variable that it may write."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import jax.numpy as jnp

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array

if TYPE_CHECKING:
    from graphlift.lowering.evaluation import Context


class Cell:
    """A `Ref[T]` or `Handle[T]` operand. Writes take effect only if every check so far has passed."""

    def __init__(self, variable: Operation, context: Context) -> None:
        self.variable = variable
        self._context = context

    @property
    def initialized(self) -> bool:
        return self._context.peek(self.variable) is not None

    @property
    def value(self) -> Array:
        """The current value. Raises FailedPreconditionError if there is none."""
        return self._context.read(self.variable)

    def assign(self, new: Array) -> None:
        """Replace the value."""
        self._context.write(self.variable, new)

    def scatter(
        self,
        index: Any,
        updates: Array,
        how: Literal["set", "add", "subtract", "multiply", "divide", "min", "max"] = "set",
    ) -> None:
        """Update the rows at `index` (an array, or a tuple of one for each leading axis) in place.

        An index past the end is skipped, so a rule can pad with those. It must `check` the user's own.
        """
        table, (rows, *rest) = jnp.asarray(self.value), index if isinstance(index, tuple) else (index,)
        passed = self._context.passed
        if passed is not True:  # Dropping the indices spares a pass over the whole table.
            rows = jnp.where(passed, rows, table.shape[0])
        self._context.replace(self.variable, getattr(table.at[(rows, *rest)], how)(updates, mode="drop"))
