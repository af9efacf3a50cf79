"""Jacobians and Hessians, one row to an iteration of a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import broadcast_to, reshape, shape
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.control.vectorized import pfor
from graphlift.frontend.ops.math import elementwise, sequences
from graphlift.frontend.ops.math.reductions import reduce_prod


def _stacked(pull_back: Callable[[Tensor], Any], output: Tensor, sizes: Tensor) -> Any:
    """The gradients for each unit vector of shape `sizes`, repeated to the shape of `output`."""
    count = reduce_prod(sizes)

    def row(index: Tensor) -> Any:
        unit = reshape(cast(elementwise.equal(sequences.range(count), index), output.dtype), sizes)
        return pull_back(broadcast_to(unit, shape(output)))

    return pfor(row, count)


def by_rows(pull_back: Callable[[Tensor], Any], output: Tensor) -> Any:
    """The Jacobians of `output`, given the function from its gradient to those of the sources."""

    def shaped(rows: Tensor | None) -> Tensor | None:
        if rows is None:
            return None
        result = reshape(rows, concat([shape(output), shape(rows)[1:]], 0))
        result.set_shape(shapes.join(output.shape.sizes, rows.static.shape and rows.static.shape[1:]))
        return result

    return nest.map_structure(shaped, _stacked(pull_back, output, shape(output)))


def by_batch_rows(pull_back: Callable[[Tensor], Any], output: Tensor, source: Tensor) -> Tensor | None:
    """As `by_rows`, for an `output` each of whose rows depends on one row of `source`."""
    if not output.shape[:1].is_compatible_with(source.shape[:1]):
        raise ValueError(
            f"Need first dimension of output shape ({output.shape}) and of {source.shape} to match."
        )
    batch, sizes = shape(output)[0], shape(output)[1:]
    fits = Assert(elementwise.equal(batch, shape(source)[0]), ["The output and the source differ in rows"])
    with control_dependencies([fits]):
        rows = _stacked(pull_back, output, sizes)
    if rows is None:
        return None
    rows = reshape(rows, [reduce_prod(sizes), batch, reduce_prod(shape(source)[1:])])
    result = reshape(transpose(rows, [1, 0, 2]), concat([shape(output), shape(source)[1:]], 0))
    result.set_shape(output.shape.concatenate(source.shape[1:]))
    return result


def jacobian(
    output: Tensor, inputs: Any, use_pfor: bool = True, parallel_iterations: int | None = None
) -> Any:
    """For each of `inputs`, the derivative of each entry of `output`. The last two arguments are hints."""
    output, flat = convert_to_tensor(output), nest.flatten(inputs)
    return nest.pack_sequence_as(inputs, by_rows(lambda seed: gradients(output, flat, seed), output))


def batch_jacobian(
    output: Tensor, inp: Tensor, use_pfor: bool = True, parallel_iterations: int | None = None
) -> Tensor | None:
    """The Jacobian of each row of `output` for the same row of `inp`, on which alone it depends."""
    return by_batch_rows(lambda seed: gradients(output, inp, seed)[0], output, inp)


def _dense(found: Any, x: Any, order: str) -> Tensor:
    if found is None:
        raise ValueError(f"None values not supported: there is no {order} derivative for {x.name}")
    return convert_to_tensor(found)


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """For each x, the second derivatives of the sum of `ys`, in x's shape twice over.

    The last three arguments are hints, as for `gradients`.
    """
    xs = list(xs) if isinstance(xs, list | tuple) else [xs]
    with name_scope(name, "hessians", xs):
        slopes = [_dense(slope, x, "first") for slope, x in zip(gradients(ys, xs), xs)]
        return [_dense(jacobian(slope, x), x, "second") for slope, x in zip(slopes, xs)]


def hessian_vector_product(ys: Any, xs: list[Any], v: list[Any]) -> list[Any]:
    """The Hessian of the sum of `ys` times the vector whose parts `v` holds, in parts that broadcast."""
    if len(v) != len(xs):
        raise ValueError("xs and v must have the same length.")
    pairs = [(slope, part) for slope, part in zip(gradients(ys, xs), v) if slope is not None]
    products = [
        convert_to_tensor(slope) * stop_gradient(convert_to_tensor(part, slope.dtype))
        for slope, part in pairs
    ]
    return gradients(products, xs)
