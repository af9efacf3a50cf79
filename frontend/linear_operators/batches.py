"""Solvers that broadcast their batches, and the checks that operators share."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.linalg import solving


def broadcast_matrix_batch_dims(
    batch_matrices: Sequence[TensorLike], name: str | None = None
) -> list[Tensor]:
    """The matrices, each repeated over the batch shape that they all broadcast to."""
    with ops.name_scope(name, "broadcast_matrix_batch_dims", list(batch_matrices)):
        matrices = [ops.tensor(x) for x in batch_matrices]
        for x in matrices:
            if x.static.rank in (0, 1):
                raise ValueError(f"Expected [batch] matrix to have at least two dimensions. Found: {x}")
        known = functools.reduce(ops.broadcast_static_shape, (x.shape[:-2] for x in matrices))
        if known.is_fully_defined() and all(x.shape[:-2] == known for x in matrices):
            return matrices
        batch = functools.reduce(ops.broadcast_dynamic_shape, (ops.shape(x)[:-2] for x in matrices))
        results = [ops.broadcast_to(x, ops.sizes(batch, ops.shape(x)[-2:])) for x in matrices]
        for x, result in zip(matrices, results):
            result.set_shape(known.concatenate(x.shape[-2:]))
        return results


def _solved(solver: Any, matrix: TensorLike, rhs: TensorLike, name: str | None, **options: bool) -> Tensor:
    with ops.name_scope(name, "solve_with_broadcast", [matrix, rhs]):
        matrix = ops.tensor(matrix, name="matrix")
        rhs = ops.tensor(rhs, matrix.dtype, "rhs")
        if matrix.static.rank is None or (rhs.static.rank or 0) <= matrix.static.rank:
            return solver(*broadcast_matrix_batch_dims([matrix, rhs]), **options)
        # The axes that only rhs has become more columns, so that the matrix is not copied for each.
        rank, extra = rhs.shape.rank, rhs.shape.rank - matrix.shape.rank
        turned = ops.transpose(rhs, [*range(extra, rank), *range(extra)])
        own, folded = ops.shape(turned)[: -extra - 1], ops.shape(turned)[-extra - 1 :]
        wide = _solved(
            solver, matrix, ops.reshape(turned, ops.sizes(own, ops.reduce_prod(folded))), None, **options
        )
        result = ops.reshape(wide, ops.sizes(ops.shape(wide)[:-1], folded))
        return ops.transpose(result, [*range(rank - extra, rank), *range(rank - extra)])


def matrix_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve`, whose batches broadcast."""
    return _solved(solving.matrix_solve, matrix, rhs, name, adjoint=adjoint)


def matrix_triangular_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_triangular_solve`, whose batches broadcast."""
    return _solved(solving.matrix_triangular_solve, matrix, rhs, name, lower=lower, adjoint=adjoint)


def cholesky_solve_with_broadcast(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """`cholesky_solve`, whose batches broadcast."""
    return _solved(solving.cholesky_solve, chol, rhs, name)


def assert_no_entries_with_modulus_zero(x: TensorLike, message: Any = None, name: str | None = None) -> Any:
    """An op that fails if `x` holds a zero."""
    return checks.assert_positive(ops.abs(x), message=message, name=name)


def assert_zero_imag_part(x: TensorLike, message: Any = None, name: str | None = None) -> Any:
    """An op that fails unless `x` is real."""
    return checks.assert_non_positive(ops.abs(ops.imag(x)), message=message, name=name)


def assert_compatible_matrix_dimensions(operator: Any, x: TensorLike) -> Any:
    """An op that fails unless `operator` can multiply `x`."""
    message = "Dimensions are not compatible: x needs a row for each column of the operator"
    return checks.assert_equal(ops.shape(x)[-2], operator.domain_dimension_tensor(), message=message)


def use_operator_or_provided_hint_unless_contradicting(
    operator: Any, hint_attr_name: str, provided_hint_value: bool | None, message: str
) -> bool | None:
    """A hint that a new operator must share with `operator`."""
    own = getattr(operator, hint_attr_name)
    if None not in (own, provided_hint_value) and own != provided_hint_value:
        raise ValueError(message)
    return provided_hint_value if own is None else own
