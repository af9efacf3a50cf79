"""`batch_scatter_update`, the inverse of a batched gather."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.shaping import broadcast_to, reshape, shape
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.state import scatter_nd_update


def batch_scatter_update(
    ref: Any, indices: TensorLike, updates: TensorLike, use_locking: bool = True, name: str | None = None
) -> Any:
    """Set `ref[i..., indices[i..., j]]` to `updates[i..., j]`."""
    with name_scope(name, "batch_scatter_update", [ref, indices, updates]):
        indices = convert_to_tensor(indices, name="indices")
        if (rank := indices.shape.rank) is None:
            raise ValueError("batch_scatter_update does not allow indices with unknown shape.")
        sizes = shape(indices, out_type=indices.dtype)
        counters = [
            broadcast_to(reshape(sequences.range(sizes[axis]), [-1] + [1] * (rank - axis - 1)), sizes)
            for axis in range(rank - 1)
        ]
        return scatter_nd_update(ref, stack([*counters, indices], rank), updates, use_locking)
