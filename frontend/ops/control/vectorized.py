"""`pfor` and `vectorized_map`: a loop whose results need no declared dtypes. Its turns run in order."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, fill, shape, zeros
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group, with_dependencies
from graphlift.frontend.ops.control.loop_ops import JoinTape
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.ops.math.reductions import reduce_max


def _rows(value: Any, index: Tensor) -> list[Tensor]:
    """What one turn adds, along the first axis, to each tensor of a result."""
    if isinstance(value, Operation):
        return [with_dependencies([value], constant([True]))]
    if not isinstance(value, SparseTensor):
        return [] if value is None else [expand_dims(value, 0)]
    column = fill([shape(value.values)[0], 1], cast(index, dtypes.int64))
    return [concat([column, value.indices], 1), value.values, expand_dims(value.dense_shape, 0)]


def _joined(rows: Tensor, loop: Operation) -> Tensor:
    empty = zeros([0, *(size or 0 for size in (rows.static.shape or ())[1:])], rows.dtype.base_dtype)
    joined = JoinTape(loop.attrs["body"].export(rows), loop.outputs[0], empty)
    joined.static.shape = rows.static.shape and (None, *rows.static.shape[1:])
    return joined


def pfor(loop_fn: Callable[[Tensor], Any], iters: TensorLike, parallel_iterations: int | None = None) -> Any:
    """`loop_fn(i)` for each `i` below `iters`, stacked. `parallel_iterations` is a hint."""
    if parallel_iterations is not None and parallel_iterations < 2:
        raise ValueError(
            "parallel_iterations must be None or a positive integer above 1. Use for_loop instead."
        )
    if "pfor_config" in inspect.signature(loop_fn).parameters:
        raise NotImplementedError("pfor_config is not supported: reduce the stacked results after the loop")
    built: dict[str, Any] = {}

    def body(index: Tensor) -> Tensor:
        returned = loop_fn(index)
        built.update(returned=returned, rows=[_rows(value, index) for value in nest.flatten(returned)])
        return index + 1

    with name_scope("pfor"):
        count = cast(convert_to_tensor(iters), dtypes.int32)
        loop = while_loop(lambda index: index < count, body, [0]).op.inputs[0].op
        results: list[Any] = []
        for value, rows in zip(nest.flatten(built["returned"]), built["rows"]):
            parts = [_joined(part, loop) for part in rows]
            if isinstance(value, SparseTensor):
                size = concat([[cast(count, dtypes.int64)], reduce_max(parts[2], 0)], 0)
                results.append(SparseTensor(parts[0], parts[1], size))
            elif value is None or isinstance(value, Operation):
                results.append(value and group(parts))
            else:
                known = parts[0].static.shape
                parts[0].set_shape(known and (count.static.scalar("iters"), *known[1:]))
                results.append(parts[0])
        return nest.pack_sequence_as(built["returned"], results)


def for_loop(
    loop_fn: Callable[[Tensor], Any],
    loop_fn_dtypes: Any,
    iters: TensorLike,
    parallel_iterations: int | None = None,
) -> Any:
    """`pfor`, with the results in the nesting of `loop_fn_dtypes`."""
    results, types = nest.flatten(pfor(loop_fn, iters)), nest.flatten(loop_fn_dtypes)
    if len(results) != len(types):
        raise ValueError(f"loop_fn has {len(results)} outputs, but {len(types)} dtypes are specified.")
    return nest.pack_sequence_as(loop_fn_dtypes, results)


def vectorized_map(fn: Callable[[Any], Any], elems: Any) -> Any:
    """`fn` of each row of `elems`, stacked."""
    elems = nest.map_structure(convert_to_tensor, elems)
    count = shape(nest.flatten(elems)[0])[0]
    return pfor(lambda index: fn(nest.map_structure(lambda x: gather(x, index), elems)), count)
