"""Optimizer: the base class, and the protocol that its subclasses fill in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.composites import IndexedSlices, convert_to_tensor_or_composite
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.selection import unique
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.state import assign_add
from graphlift.frontend.optimizers import slots
from graphlift.frontend.variables.variable import ResourceVariable, Variable

Pairs = list[tuple[Any, Any]]


def var_key(var: Any) -> tuple[Graph, str]:
    """What identifies a variable in an optimizer's tables."""
    return var.op.graph, var.op.name


def deduplicate(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of `values` for each distinct index, and those indices."""
    distinct, positions = unique(indices)
    return unsorted_segment_sum(values, positions, shaping.size(distinct)), distinct


def _as_gradient(gradient: Any) -> Any:
    try:
        return None if gradient is None else convert_to_tensor_or_composite(gradient)
    except TypeError:
        raise TypeError(
            f"Gradient must be convertible to a Tensor or IndexedSlices, or None: {gradient}"
        ) from None


class Optimizer:
    """Builds the op that moves variables against their gradients.

    `use_locking` and `gate_gradients` are hints with no effect on results: a run has no races, and writes
    a variable only after the gradients that read it.
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Any, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph | None], Variable] = {}

    def get_name(self) -> str:
        """The name given to the constructor."""
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """`compute_gradients`, and then `apply_gradients`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(gradient is None for gradient, _ in pairs):
            raise ValueError(
                f"No gradients provided for any variable: the loss {loss} does not depend on "
                f"{[var.name for _, var in pairs]}, or does so only through ops that have no gradient."
            )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> Pairs:
        """(gradient or None, variable) for each of `var_list`, by default the trainable variables."""
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                f"gate_gradients must be one of: GATE_NONE, GATE_OP, GATE_GRAPH. Not {gate_gradients}"
            )
        only_used = callable(loss) and var_list is None
        loss = self._call_if_callable(loss)
        if replica := scopes.get_default_graph().scopes.replica:
            loss = replica.scaled_loss(loss)
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, grad_loss])
        if var_list is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.TRAINABLE_RESOURCE_VARIABLES
            var_list = [scopes.get_collection(key) for key in keys]
        var_list = nest.flatten(var_list)
        if not var_list:
            raise ValueError("No variables to optimize.")
        found = gradients(
            loss,
            var_list,
            grad_ys=grad_loss,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        pairs = [(g, var) for g, var in zip(found, var_list) if g is not None or not only_used]
        self._assert_valid_dtypes([var for g, var in pairs if g is not None and var.dtype != dtypes.resource])
        return pairs

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Any]], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """The op that updates each variable that has a gradient, and then adds one to `global_step`."""
        given = [(_as_gradient(gradient), var) for gradient, var in grads_and_vars]
        if not given:
            raise ValueError("No variables provided.")
        if replica := scopes.get_default_graph().scopes.replica:
            return replica.apply_summed(
                lambda sums: Optimizer.apply_gradients(self, sums, global_step, name), given
            )
        pairs = [(gradient, var) for gradient, var in given if gradient is not None]
        if not pairs:
            raise ValueError(f"No gradients provided for any variable: {[str(var) for _, var in given]}.")
        for _, var in pairs:
            if not isinstance(var, Variable):
                raise NotImplementedError(f"Trying to update {var!r}, which is not a Variable.")
        with scopes.init_scope():
            self._create_slots([var for _, var in pairs])
        with scopes.name_scope(name, self._name) as scope:
            self._prepare()
            updates = []
            for gradient, var in pairs:
                with scopes.name_scope(f"update_{var.op.name}"), scopes.colocate_with(var):
                    updates.append(self.__update(gradient, var))
            if global_step is None:
                train = self._finish(updates, scope)
            else:
                finished = self._finish(updates, "update")
                with scopes.control_dependencies([finished]), scopes.colocate_with(global_step):
                    train = assign_add(global_step, 1, name=scope)
        train = getattr(train, "op", train)
        train_ops = scopes.get_collection_ref(GraphKeys.TRAIN_OP)
        if train not in train_ops:
            train_ops.append(train)
        return train

    def __update(self, gradient: Any, var: Any) -> Any:
        is_resource = isinstance(var, ResourceVariable)
        if isinstance(gradient, IndexedSlices):
            if var.constraint is not None:
                raise RuntimeError("Cannot use a constraint function on a sparse variable.")
            if is_resource:
                return self._resource_apply_sparse_duplicate_indices(gradient.values, var, gradient.indices)
            return self._apply_sparse_duplicate_indices(gradient, var)
        update = (self._resource_apply_dense if is_resource else self._apply_dense)(gradient, var)
        if var.constraint is None:
            return update
        with scopes.control_dependencies([update]):
            return var.assign(var.constraint(var))

    def get_slot(self, var: Any, name: str) -> Variable | None:
        """The slot of `var` with this name, if it has been made."""
        return self._slots.get(name, {}).get(var_key(var))

    def get_slot_names(self) -> list[str]:
        """The names of the slots made so far, sorted."""
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """All the state that this optimizer has made in the default graph, sorted by name."""
        made = [*self._non_slot_variables(), *(s for named in self._slots.values() for s in named.values())]
        graph = scopes.get_default_graph()
        return sorted((var for var in made if var.graph is graph), key=lambda var: var.name)

    # What a subclass overrides.

    def _valid_dtypes(self) -> set[dtypes.DType]:
        return set(dtypes.FLOAT)

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Make the state that updating these variables needs."""

    def _prepare(self) -> None:
        """Make the tensors that all the updates share."""

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_dense")

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_dense")

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        """Apply a gradient whose indices are distinct."""
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_sparse")

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_sparse")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        return self._apply_sparse(
            IndexedSlices(*deduplicate(grad.values, grad.indices), grad.dense_shape), var
        )

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        sums, distinct = deduplicate(grad, indices)
        return self._resource_apply_sparse(sums, handle, distinct)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """One op, named `name_scope`, that stands for all the updates."""
        return group(*update_ops, name=name_scope)

    # What a subclass calls.

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if tensor.dtype.base_dtype not in valid:
                expected = sorted(dtype.name for dtype in valid)
                raise ValueError(
                    f"Invalid type {tensor.dtype.base_dtype!r} for {tensor.name}, expected: {expected}."
                )

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Variable:
        key = name, colocate_with.graph
        if key not in self._non_slot_dict:
            is_resource = isinstance(colocate_with, ResourceVariable)
            with scopes.colocate_with(colocate_with):
                self._non_slot_dict[key] = Variable(  # type: ignore[abstract]
                    initial_value, name=name, trainable=False, use_resource=is_resource
                )
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    def _slot_dict(self, slot_name: str) -> dict[Any, Variable]:
        return self._slots.setdefault(slot_name, {})

    def __slot(self, var: Any, slot_name: str, create: Callable[..., Variable], *arguments: Any) -> Variable:
        named = self._slot_dict(slot_name)
        if var_key(var) not in named:
            named[var_key(var)] = create(var, *arguments)
        return named[var_key(var)]

    def _get_or_make_slot(self, var: Any, val: Tensor, slot_name: str, op_name: str) -> Variable:
        return self.__slot(var, slot_name, slots.create_slot, val, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Any, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        return self.__slot(
            var, slot_name, slots.create_slot_with_initializer, initializer, shape, dtype, op_name
        )

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Variable:
        return self.__slot(var, slot_name, slots.create_zeros_slot, op_name)
