"""Statistics of samples."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.sorting import top_k

# Places are counted from the largest sample, which also decides how "nearest" breaks a tie.
_ROUNDINGS = {"lower": elementwise.ceil, "higher": elementwise.floor, "nearest": elementwise.round}


def percentile(
    x: TensorLike,
    q: TensorLike,
    axis: Any = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sample along `axis` that lies `q` percent of the way from the least to the greatest."""
    if (interpolation := interpolation or "nearest") not in _ROUNDINGS:
        raise ValueError(f"Argument 'interpolation' must be in {list(_ROUNDINGS)}. Found {interpolation}")
    with ops.name_scope(name, "percentile", [x, q]):
        x, q = ops.tensor(x, name="x"), ops.cast(q, dtypes.float64)
        if q.shape.rank:
            raise ValueError(f"Expected scalar q, found shape {q.shape}")
        if validate_args:
            q = ops.checked(q, [checks.assert_non_negative(q), checks.assert_non_negative(100 - q)])
        if axis is None:
            samples = ops.reshape(x, [-1])
        else:
            if (axis := ops.constant_value(axis)) is None or x.shape.rank is None:
                raise ValueError("The axis, and the rank of x, must be known statically.")
            pooled = sorted({range(x.shape.rank)[each] for each in np.reshape(axis, -1)})
            kept = [each for each in range(x.shape.rank) if each not in pooled]
            turned = ops.transpose(x, kept + pooled)
            samples = ops.reshape(turned, ops.sizes(ops.shape(turned)[: len(kept)], -1))
        count = ops.shape(samples)[-1]
        place = _ROUNDINGS[interpolation](ops.cast(count - 1, q.dtype) * (1 - q / 100))
        place = ops.minimum(ops.maximum(ops.cast(place, dtypes.int32), 0), count - 1)
        result = ops.gather(top_k(samples, count)[0], place, axis=-1)
        return ops.reshape(result, ops.shape(ops.reduce_max(x, axis, True))) if keep_dims else result
