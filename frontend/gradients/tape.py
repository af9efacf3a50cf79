"""`tf.GradientTape` in graph mode: `tf.gradients`, confined to the ops built while it recorded."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.gradients import jacobians
from graphlift.frontend.gradients.backprop import UnconnectedGradients, gradients, zero_gradient
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.variables.variable import ResourceVariable, Variable


def _node(value: Any) -> Tensor:
    """The tensor that ops take for `value`, or for a resource variable the one that its reads come from."""
    return convert_to_tensor(value, as_ref=isinstance(value, ResourceVariable))


class GradientTape:
    """Records the ops that use a watched tensor, or a trainable resource variable."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._graph = get_default_graph()
        self._since: int | None = None
        self._is_spent = False
        self._followed: set[Tensor] = set()
        self._ops: list[Operation] = []
        self._variables: dict[Variable, None] = {}

    def _catch_up(self) -> None:
        """Go through the ops built since the last look."""
        if self._since is None:
            return
        known = self._graph.attachments.get(Variable, {})
        for op in self._graph.operations_since(self._since):
            for variable in (known.get(x.op) for x in op.inputs if self._watches_variables):
                if isinstance(variable, ResourceVariable) and variable.trainable:
                    self._follow(variable)
            if not self._followed.isdisjoint(op.inputs):
                self._ops.append(op)
                self._followed.update(op.outputs)
        self._since = self._graph.version

    def _follow(self, value: Any) -> None:
        self._followed.add(_node(value))
        if isinstance(value, ResourceVariable):
            self._variables[value] = None

    def __enter__(self) -> GradientTape:
        if self._since is not None:
            raise ValueError("Tape is already recording.")
        self._graph = get_default_graph()
        self._since = self._graph.version
        return self

    def __exit__(self, *_: object) -> None:
        self._catch_up()
        self._since = None

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Ops built in the block are not recorded."""
        if self._since is None:
            raise RuntimeError("Trying to stop recording a tape which is not recording.")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forget all that is recorded and watched."""
        self._catch_up()
        self._followed, self._ops, self._variables, self._is_spent = set(), [], {}, False

    def watch(self, tensor: Any) -> None:
        """From now on, record the ops that use these tensors or variables."""
        self._catch_up()
        for value in nest.flatten(tensor):
            if not is_tensor(value):
                raise ValueError(f"Passed in object of type {type(value)}, expected tf.Tensor")
            self._follow(value)

    def watched_variables(self) -> tuple[Variable, ...]:
        """The variables that are watched, oldest first."""
        self._catch_up()
        return tuple(sorted(self._variables, key=lambda variable: variable.op._id))

    def _use(self) -> None:
        if self._is_spent:
            raise RuntimeError("GradientTape.gradient can only be called once on non-persistent tapes.")
        self._catch_up()
        self._is_spent = not self._persistent

    def _gradients(self, target: Any, sources: Any, seeds: Any, unconnected_gradients: Any) -> Any:
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        ys, xs = [_node(y) for y in nest.flatten(target)], [_node(x) for x in nest.flatten(sources)]
        recorded = set(self._ops)
        stops = [x for x in [*ys, *(x for op in recorded for x in op.inputs)] if x.op not in recorded]
        watched = [x for x in xs if x in self._followed]
        seeds = None if seeds is None else nest.flatten(seeds)
        found = dict(zip(watched, gradients(nest.flatten(target), watched, seeds, stop_gradients=stops)))
        results = [zero_gradient(x) if zeros and found.get(x) is None else found.get(x) for x in xs]
        return nest.pack_sequence_as(sources, results)

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: Any = "none"
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, in their nesting."""
        self._use()
        return self._gradients(target, sources, output_gradients, unconnected_gradients)

    def jacobian(
        self,
        target: Tensor,
        sources: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The derivative of each entry of `target` for each of `sources`. The last two options are hints."""
        self._use()
        return jacobians.by_rows(
            lambda seed: self._gradients(target, sources, seed, unconnected_gradients), target
        )

    def batch_jacobian(
        self,
        target: Tensor,
        source: Tensor,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor | None:
        """The Jacobian of each row of `target` for the same row of `source`, on which alone it depends."""
        self._use()
        return jacobians.by_batch_rows(
            lambda seed: self._gradients(target, source, seed, unconnected_gradients), target, source
        )
