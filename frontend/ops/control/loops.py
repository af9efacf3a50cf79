"""`while_loop`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import Composite, SparseTensor, convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.basic import cast, identity, stop_gradient
from graphlift.frontend.ops.control.basics import check_same_nesting, with_dependencies
from graphlift.frontend.ops.control.loop_ops import While
from graphlift.frontend.ops.math.elementwise import logical_and
from graphlift.frontend.tensor_shape import TensorShape, to_sizes


def _parts(value: Any) -> list[Tensor]:
    return value._components() if hasattr(value, "_components") else [value]


def _as_loop_value(value: Any, like: Any = None) -> Any:
    if hasattr(value, "_components"):
        return value
    if isinstance(value, Operation):
        return with_dependencies([value], constant(True))
    if isinstance(like, Tensor):
        return convert_to_tensor(value, preferred_dtype=like.dtype)
    return convert_to_tensor_or_composite(value)


def _invariants(value: Any, declared: Any, is_declared: bool) -> list[Shape]:
    """The shape that each part of a loop variable keeps."""
    if is_declared and hasattr(declared, "value_type"):  # A TypeSpec.
        if not declared.is_compatible_with(value):
            raise TypeError(f"TypeSpec {declared!r} is not compatible with {value!r}")
        declared = declared.shape
    if isinstance(value, SparseTensor):
        rank = None if is_declared else value.dense_shape.static.size
        return [(None, rank), (None,), (rank,)]
    if hasattr(value, "_loop_shapes"):
        return value._loop_shapes()
    shapes = [part.static.shape for part in _parts(value)]
    if is_declared and isinstance(value, Tensor | Composite):
        first, invariant = _parts(value)[0], to_sizes(declared)
        if not _is_refinement(first.static.shape, invariant):
            raise ValueError(
                f"The shape invariant specified for {first.name} is not compatible with the initial shape "
                f"of the loop variable. It enters the loop with shape {first.shape}, "
                f"but the invariant is {TensorShape(invariant)}."
            )
        shapes[0] = invariant
        if len(shapes) > 1:
            shapes[1] = invariant[:1] if invariant else (None,)
    return shapes


def _is_refinement(shape: Shape, invariant: Shape) -> bool:
    if shape is None or invariant is None:
        return invariant is None
    return len(shape) == len(invariant) and all(
        loose in (None, size) for size, loose in zip(shape, invariant)
    )


def _check_kept(start: Tensor, invariant: Shape, result: Tensor) -> None:
    if result.dtype.base_dtype is not start.dtype.base_dtype:
        raise TypeError(
            f"The loop variable '{start.name}' has type {start.dtype.base_dtype.name}, "
            f"but {result.dtype.name} after one iteration."
        )
    if not _is_refinement(result.static.shape, invariant):
        raise ValueError(
            f"Input tensor '{start.name}' enters the loop with shape {TensorShape(invariant)}, "
            f"but has shape {result.shape} "
            "after one iteration. To let it vary, give tf.while_loop a looser shape in `shape_invariants`."
        )


def _open(kind: str, loop_vars: Any, invariants: list[Shape]) -> tuple[Region, Tensor, Any]:
    """A region, its counter of turns, and the loop variables as they look inside it."""
    region = Region(get_default_graph(), kind)
    turn = region.add_parameter(Operand(dtypes.int32, ()), "iteration")
    parts = zip(nest.flatten(loop_vars, expand_composites=True), invariants)
    inside = [
        region.add_parameter(Operand(part.dtype.base_dtype, shape), "Identity") for part, shape in parts
    ]
    return region, turn, nest.pack_sequence_as(loop_vars, inside, expand_composites=True)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and give their last values.

    Iterations run in order, so `parallel_iterations` and `swap_memory` are hints.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be callable.")
    if parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not nest.is_sequence(loop_vars):
        raise TypeError(f"loop_vars must be a list or a tuple, but got {loop_vars!r}")
    if not loop_vars:
        raise ValueError("No loop variables provided")
    with name_scope(name, "while", nest.flatten(loop_vars)):
        graph = get_default_graph()
        loop_vars = nest.map_structure(_as_loop_value, loop_vars)
        leaves = nest.flatten(loop_vars)
        declared = (
            leaves
            if shape_invariants is None
            else nest.flatten_up_to(loop_vars, shape_invariants, check_types=False)
        )
        invariants = [
            s for x, d in zip(leaves, declared) for s in _invariants(x, d, shape_invariants is not None)
        ]
        initial = [constant(0, name="iteration_counter"), *(part for leaf in leaves for part in _parts(leaf))]
        if maximum_iterations is not None:
            maximum_iterations = cast(maximum_iterations, dtypes.int32, "maximum_iterations")
            maximum_iterations.static.scalar("maximum_iterations")

        test, turn, inside = _open("condition", loop_vars, invariants)
        with graph.building(test):
            go = convert_to_tensor(cond(*inside))
            if not go.dtype.is_bool:
                raise TypeError(f"The condition of a loop must be a bool, but has type {go.dtype.name}.")
            go.static.scalar("The condition of a loop")
            test.results = [
                graph.reach(go if maximum_iterations is None else logical_and(turn < maximum_iterations, go))
            ]

        step, turn, inside = _open("loop", loop_vars, invariants)
        with graph.building(step):
            returned = body(*inside)
            if len(loop_vars) == 1 and not (
                nest.is_sequence(returned)
                and len(nest.flatten(returned)) == len(leaves)
                and len(returned) == 1
            ):
                returned = [returned]
            check_same_nesting(list(loop_vars), list(returned) if nest.is_sequence(returned) else returned)
            updated = [_as_loop_value(x, like) for x, like in zip(nest.flatten(returned), leaves)]
            results = [turn + 1, *(graph.reach(part) for leaf in updated for part in _parts(leaf))]
        if len(results) != len(initial):
            raise ValueError("The body must return the same kinds of value as there are in loop_vars.")
        for start, parameter, invariant, result in zip(initial, step.parameters, [(), *invariants], results):
            _check_kept(start, invariant, result)
            parameter.static.shape = invariant  # A `set_shape` in the body says nothing of the last value.
        step.results = list(results)

        captures = list(dict.fromkeys(test.captures() + step.captures()))
        op = While.build(initial, captures, cond=test, body=step, Tout=[x.dtype for x in initial])
        While.definition.reopen(op)  # type: ignore[misc]
        # Each result gets an op of its own, so that waiting for one does not compute the others.
        exits = [identity(y, "Exit") for y in op.outputs[1:]]
        exits = exits if back_prop else [stop_gradient(y) if y.dtype.is_inexact else y for y in exits]
        final = nest.pack_sequence_as(
            nest.pack_sequence_as(loop_vars, updated), exits, expand_composites=True
        )
        if type(final) in (list, tuple) and type(returned) in (list, tuple):
            final = type(returned)(final)
        # As in TensorFlow, a lone variable that is nested stays in its list, unless the turns are limited.
        is_plain = len(leaves) == 1 and not isinstance(leaves[0], Composite) and not return_same_structure
        return final[0] if (is_plain if maximum_iterations is None else len(final) == 1) else final
