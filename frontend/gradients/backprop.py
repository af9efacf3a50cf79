"""`tf.gradients`: walks from the results back to the sources, adding the gradient of each op on the way."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Collection, Sequence
from typing import Any

from graphlift.frontend.gradients.registry import differentiate
from graphlift.frontend.gradients.vjp import value_dtype
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import is_within
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import fill, ones_like, shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import add_n
from graphlift.frontend.ops.state import ReadVariableOp


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for a source that the results do not depend on."""

    NONE = "none"
    ZERO = "zero"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise ValueError(f"Unknown value for unconnected_gradients: {value!r}")


class AggregationMethod:
    """Ways to sum gradients. They are hints: XLA chooses."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def is_differentiable(tensor: Tensor) -> bool:
    return value_dtype(tensor).is_inexact


def zero_gradient(tensor: Tensor) -> Tensor:
    """Zeros like the value of `tensor`, which may be a variable's handle."""
    return zeros_like(ReadVariableOp(tensor) if tensor.op.type == "VarHandleOp" else tensor)


def total(terms: Sequence[Any]) -> Any:
    """The sum of gradients. It stays sparse only if they all are."""
    if len(terms) <= 1:
        return terms[0] if terms else None
    if not all(isinstance(term, IndexedSlices) for term in terms):
        return add_n([convert_to_tensor(term) for term in terms])
    widest = max((term.indices.dtype for term in terms), key=lambda dtype: dtype.size)
    indices = concat([cast(term.indices, widest) for term in terms], 0)
    return IndexedSlices(concat([term.values for term in terms], 0), indices, terms[0].dense_shape)


def ops_between(
    ys: Sequence[Tensor], xs: Collection[Tensor], stops: Collection[Tensor]
) -> tuple[list[Operation], set[Tensor]]:
    """The ops on differentiable paths from `xs` to `ys`, last first, and the tensors that depend on `xs`."""
    oldest = min((x.op._id for x in xs), default=0)
    ancestors: set[Operation] = set()
    pending = list(ys)
    while pending:
        tensor = pending.pop()
        if (
            tensor.op not in ancestors
            and tensor.op._id > oldest
            and tensor not in stops
            and is_differentiable(tensor)
        ):
            ancestors.add(tensor.op)
            pending += tensor.op.inputs
    reached = {x for x in xs if is_differentiable(x)}
    between = []
    for op in sorted(ancestors, key=lambda op: op._id):
        if not reached.isdisjoint(op.inputs):
            between.append(op)
            reached.update(y for y in op.outputs if is_differentiable(y) and y not in stops)
    return between[::-1], reached


def backpropagate(
    ys: Sequence[Tensor],
    seeds: Sequence[Any],
    xs: Sequence[Tensor],
    stops: Collection[Tensor] = (),
    colocate: bool = False,
) -> list[Any]:
    """The gradient of each of `xs`, or None, given that of each of `ys`. None passes back through `stops`."""
    stops = set(stops)
    ops, reached = ops_between(ys, xs, stops)
    terms: dict[Tensor, list[Any]] = {}
    for y, seed in zip(ys, seeds):
        if y in reached and seed is not None:
            terms.setdefault(y, []).append(seed)

    def gradient_of(tensor: Tensor) -> Any:
        if len(terms.get(tensor, ())) > 1:
            terms[tensor] = [total(terms[tensor])]
        return total(terms.get(tensor, ()))

    for op in ops:
        incoming = [None if y in stops else gradient_of(y) for y in op.outputs]
        if all(gradient is None for gradient in incoming):
            continue
        with (
            name_scope(f"{op.name}_grad"),
            op.graph.device(op.device) if colocate else contextlib.nullcontext(),
        ):
            outgoing = differentiate(op, incoming, [x in reached for x in op.inputs])
            for x, gradient in zip(op.inputs, outgoing):
                if gradient is not None and x in reached:
                    terms.setdefault(x, []).append(_checked(op, x, gradient))
    return [gradient_of(x) for x in xs]


def _checked(op: Operation, x: Tensor, gradient: Any) -> Any:
    if not isinstance(gradient, IndexedSlices):
        gradient = convert_to_tensor(gradient, preferred_dtype=value_dtype(x))
        try:
            gradient.set_shape(x.shape)
        except ValueError:
            raise ValueError(
                f"Incompatible shapes between op input and calculated input gradient. Forward operation: "
                f"{op.name}. Original input shape: {x.shape}. "
                f"Calculated input gradient shape: {gradient.shape}"
            ) from None
    return gradient


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _source(x: Any) -> Tensor:
    """The tensor that stands for `x`: for a variable, the one that all its reads come from."""
    return convert_to_tensor(x, name="x", as_ref=True)


def _seed(y: Tensor, given: Any, index: int) -> Any:
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"Gradients of complex tensors must set grad_ys (y.dtype = {y.dtype!r})")
        return fill(shape(y), constant(1, y.dtype, name=f"grad_ys_{index}")) if y.dtype.is_inexact else None
    if not isinstance(given, IndexedSlices):
        given = convert_to_tensor(given, name=f"grad_ys_{index}", preferred_dtype=y.dtype)
    if given.dtype.base_dtype is not y.dtype.base_dtype:
        raise TypeError(f"Gradient type {given.dtype.name} must be that of {y.name}, which is {y.dtype.name}")
    return given


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """The derivative of the sum of `ys`, each weighted by its `grad_ys`, with respect to each of `xs`.

    `gate_gradients` and `aggregation_method` are hints: every read that a gradient needs comes before any
    update.
    """
    zeros_for_missing = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = _as_list(ys), _as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", ys + xs):
        ys, xs = [convert_to_tensor(y, name="y") for y in ys], [_source(x) for x in xs]
        for x in xs:
            if not is_within(x.graph.scopes.region, x.op.region):
                raise ValueError(
                    f"Cannot compute a gradient for '{x.name}' outside the cond or loop that it is in."
                )
        ys = [y.graph.reach(y) for y in ys]
        seeds = [_seed(y, given, i) for i, (y, given) in enumerate(zip(ys, grad_ys))]
        stops = [] if stop_gradients is None else [_source(x) for x in _as_list(stop_gradients)]
        if ys and (replica := ys[0].graph.scopes.replica):
            stops += replica.borrowed(ys)
        found = backpropagate(ys, seeds, xs, stops, colocate_gradients_with_ops)
        for index, x in enumerate(xs):
            if x.dtype.is_integer:  # Nothing flows through an integer, but it has a gradient by itself.
                found[index] = total([ones_like(x) if g is None else g for y, g in zip(ys, seeds) if y is x])
        return [zero_gradient(x) if g is None and zeros_for_missing else g for x, g in zip(xs, found)]


def gradients_v2(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """`gradients`, each placed with its op."""
    return gradients(
        ys, xs, grad_ys, name, True, gate_gradients, aggregation_method, stop_gradients, unconnected_gradients
    )
