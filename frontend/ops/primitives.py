"""The ops in which the composed libraries (distributions, linear operators, ragged tensors) are written."""

# ruff: noqa: F401
from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant, constant_value, constant_value_as_shape
from graphlift.frontend.graph.convert import convert_to_tensor as tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops import checks
from graphlift.frontend.ops.array.gathering import gather, gather_nd, one_hot, scatter_nd
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.matrices import (
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
)
from graphlift.frontend.ops.array.ordering import matrix_transpose, reverse, transpose
from graphlift.frontend.ops.array.padding import pad, tile
from graphlift.frontend.ops.array.selection import boolean_mask, sequence_mask, where, where_v2
from graphlift.frontend.ops.array.shaping import (
    broadcast_dynamic_shape,
    broadcast_static_shape,
    broadcast_to,
    expand_dims,
    fill,
    ones,
    ones_like,
    rank,
    reshape,
    shape,
    size,
    squeeze,
    zeros,
    zeros_like,
)
from graphlift.frontend.ops.basic import cast, identity, placeholder, stop_gradient
from graphlift.frontend.ops.control.basics import group, no_op, with_dependencies
from graphlift.frontend.ops.linalg.measures import adjoint, trace
from graphlift.frontend.ops.math.complex_numbers import conj, imag, real
from graphlift.frontend.ops.math.elementwise import (
    abs,
    add_n,
    equal,
    exp,
    floor,
    log,
    maximum,
    minimum,
    not_equal,
    sigmoid,
    sign,
    sqrt,
    square,
)
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import (
    argmax,
    cumprod,
    cumsum,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from graphlift.frontend.ops.math.segments import (
    unsorted_segment_max,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sum,
)
from graphlift.frontend.ops.math.sequences import range
from graphlift.frontend.ops.math.sorting import argsort, searchsorted
from graphlift.frontend.ops.math.special import (
    atan,
    betainc,
    digamma,
    erf,
    erfc,
    expm1,
    igamma,
    igammac,
    is_nan,
    lbeta,
    lgamma,
    log1p,
    tan,
    xlogy,
)
from graphlift.frontend.ops.nn.activations import log_softmax, softmax, softplus


def checked(x: Any, assertions: Iterable[Any]) -> Any:
    """`x`, once the assertions have held."""
    assertions = list(assertions)
    return with_dependencies(assertions, x) if assertions else x


def sizes(*parts: TensorLike) -> Tensor:
    """One int32 vector of the given sizes and vectors of sizes."""
    return concat([reshape(cast(tensor(p, dtype_hint=dtypes.int32), dtypes.int32), [-1]) for p in parts], 0)
