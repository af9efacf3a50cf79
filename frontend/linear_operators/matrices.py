"""Operators that store their entries: full, triangular and diagonal matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators import base, batches
from graphlift.frontend.linear_operators.base import Hint, LinearOperator, held, implied
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.variables.variable import Variable


class KnownSpectrum(LinearOperator):
    """A square operator whose eigenvalues are at hand."""

    def _eigenvalues(self) -> Tensor:
        return self.diag_part()

    def _determinant(self) -> Tensor:
        return ops.cast(ops.reduce_prod(self._eigenvalues(), -1), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return ops.cast(ops.reduce_sum(ops.log(ops.abs(self._eigenvalues())), -1), self.dtype)

    def _assert_non_singular(self) -> Any:
        message = "Singular operator: an eigenvalue is zero, so it was singular."
        return batches.assert_no_entries_with_modulus_zero(self._eigenvalues(), message)


class Diagonalized(KnownSpectrum):
    """An operator that is diagonal in an orthonormal basis, so that its eigenvalues tell all."""

    def _assert_self_adjoint(self) -> Any:
        message = "An eigenvalue has an imaginary part, so the operator is not self-adjoint."
        return batches.assert_zero_imag_part(self._eigenvalues(), message)

    def _assert_positive_definite(self) -> Any:
        message = "Not positive definite: a non-positive real part of an eigenvalue is not positive definite."
        return checks.assert_positive(ops.real(self._eigenvalues()), message=message)


class LinearOperatorFullMatrix(LinearOperator):
    """Any batch of matrices."""

    def __init__(
        self,
        matrix: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = held(matrix, "matrix", 2)
        if not self._matrix.dtype.is_inexact:
            raise TypeError(
                f"Argument matrix must have a floating or complex dtype. Found: {self._matrix.dtype}"
            )
        hints = [is_non_singular, is_self_adjoint, is_positive_definite, is_square]
        self._describe(self._matrix.dtype, [self._matrix], hints, name)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shape = shape_of(self._matrix)
        return [shape[:-2]], shape[-2], shape[-1]

    def _to_dense(self) -> Tensor:
        return ops.tensor(self._matrix)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return ops.matmul(self._to_dense(), x, adjoint_a=adjoint)


class LinearOperatorLowerTriangular(KnownSpectrum, LinearOperatorFullMatrix):
    """The lower triangle of a batch of square matrices."""

    def __init__(
        self,
        tril: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        hints = implied(
            "A triangular operator",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_square=True,
        )
        super().__init__(held(tril, "tril", 2), name=name, **dict(zip(base.HINTS, hints)))

    def _to_dense(self) -> Tensor:
        return ops.matrix_band_part(self._matrix, -1, 0)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return batches.matrix_triangular_solve_with_broadcast(self._to_dense(), x, adjoint=adjoint)


class Diagonal(Diagonalized):
    """An operator that scales each row by `_factors`, which broadcast to its diagonal."""

    _factors: Any

    def _column(self, adjoint: bool) -> Tensor:
        return (ops.conj(self._factors()) if adjoint else self._factors())[..., None]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return x * self._column(adjoint)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return x / self._column(adjoint)

    def _diag_part(self) -> Tensor:
        return self._factors() * ops.ones(self.shape_tensor()[:-1], self.dtype)

    def _to_dense(self) -> Tensor:
        return ops.matrix_diag(self.diag_part())


def real_or_none(x: Any) -> Hint:
    """True if `x` has a real dtype; a complex one tells nothing."""
    return None if x.dtype.is_complex else True


class LinearOperatorDiag(Diagonal):
    """The matrices with `diag` on their diagonal."""

    def __init__(
        self,
        diag: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = held(diag, "diag", 1)
        hints = implied(
            "A real diagonal operator",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_self_adjoint=real_or_none(self.diag),
            is_square=True,
        )
        self._describe(self.diag.dtype, [self.diag], hints, name)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shape = shape_of(self.diag)
        return [shape[:-1]], shape[-1], shape[-1]

    def _factors(self) -> Tensor:
        return ops.tensor(self.diag)


class _Sized(LinearOperator):
    """An operator whose shape is given as numbers."""

    def _take_shape(self, checked: bool, batch_shape: Any, num_rows: Any, num_columns: Any = None) -> None:
        self._checked = checked
        self._rows = self._sizes(num_rows, "num_rows", 0)
        self._columns = self._rows if num_columns is None else self._sizes(num_columns, "num_columns", 0)
        self._batch = self._sizes([] if batch_shape is None else batch_shape, "batch_shape", 1)

    def _sizes(self, value: Any, name: str, rank: int) -> Tensor:
        if isinstance(value, Variable):
            raise TypeError(f"Argument {name} cannot be reference type. Found: {type(value)}")
        x = ops.tensor(value, dtypes.int32 if isinstance(value, list | tuple) and not value else None, name)
        if not x.dtype.is_integer:
            raise TypeError(f"Argument {name} must be integer type. Found: {x}")
        ranked, signed = (
            f"Argument {name} must be a {rank}-D Tensor.",
            f"Argument {name} must be non-negative.",
        )
        if x.static.rank not in (None, rank):
            raise ValueError(ranked)
        if x.static.value is not None and (x.static.value < 0).any():
            raise ValueError(signed)
        if self._checked:
            x = ops.checked(x, [checks.assert_rank(x, rank, message=ranked)])
            x = ops.checked(x, [checks.assert_non_negative(x, message=signed)])
        return x

    def _shape(self) -> Any:
        rows, columns = (ops.constant_value(x) for x in (self._rows, self._columns))
        return ops.constant_value_as_shape(self._batch).concatenate([rows, columns])

    def _shape_tensor(self) -> Any:
        return ops.sizes(self._batch, self._rows, self._columns)

    def _fitted(self, result: Tensor, x: Tensor, axis: int, adjoint_arg: bool) -> Tensor:
        """`result`, once `assert_proper_shapes` has seen that `x` fits this axis of the operator."""
        if not self._checked:
            return result
        sizes = ops.shape(x)[-1 if adjoint_arg else -2], self._shape_tensor()[axis]
        return ops.checked(result, [checks.assert_equal(*sizes, message="Dimensions are not compatible.")])

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._fitted(super()._matmul(x, adjoint, adjoint_arg), x, -2 if adjoint else -1, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._fitted(super()._solve(rhs, adjoint, adjoint_arg), rhs, -1, adjoint_arg)


class LinearOperatorScaledIdentity(_Sized, Diagonal):
    """The identity matrix times each of a batch of numbers."""

    def __init__(
        self,
        num_rows: TensorLike,
        multiplier: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self.multiplier = held(multiplier, "multiplier")
        hints = implied(
            "A real scaled identity",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_self_adjoint=real_or_none(self.multiplier),
            is_square=True,
        )
        self._describe(self.multiplier.dtype, None, hints, name)
        self._take_shape(assert_proper_shapes, ops.shape(self.multiplier), num_rows)

    def _factors(self) -> Tensor:
        return ops.tensor(self.multiplier)[..., None]


class LinearOperatorIdentity(_Sized, Diagonal):
    """A batch of identity matrices."""

    def __init__(
        self,
        num_rows: TensorLike,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        hints = implied(
            "An identity operator",
            [bool(hint) for hint in [is_non_singular, is_self_adjoint, is_positive_definite, is_square]],
            **dict.fromkeys(base.HINTS, True),
        )
        self._describe(dtype or dtypes.float32, None, hints, name)
        self._take_shape(assert_proper_shapes, batch_shape, num_rows)

    def _factors(self) -> Tensor:
        return ops.ones(ops.sizes(self._batch, 1), self.dtype)


class LinearOperatorZeros(_Sized):
    """A batch of matrices of zeros."""

    def __init__(
        self,
        num_rows: TensorLike,
        num_columns: TensorLike = None,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        hints = implied(
            "A square zero operator",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_non_singular=False,
            is_positive_definite=False,
            is_self_adjoint=is_square or None,
        )
        self._describe(dtype or dtypes.float32, None, hints, name)
        self._take_shape(assert_proper_shapes, batch_shape, num_rows, num_columns)
        if is_square and not self.range_dimension.is_compatible_with(self.domain_dimension):
            raise ValueError(f"LinearOperatorZeros has is_square=True, but the shape {self.shape}.")

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        shape = ops.shape(x)
        batch = ops.broadcast_dynamic_shape(self.batch_shape_tensor(), shape[:-2])
        return ops.zeros(ops.sizes(batch, self._columns if adjoint else self._rows, shape[-1]), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return ops.cast(ops.log(ops.abs(self._determinant())), self.dtype)

    def _determinant(self) -> Tensor:
        return ops.zeros(self.batch_shape_tensor(), self.dtype)

    def _assert_non_singular(self) -> Any:
        return checks.assert_equal(0, 1, message="Zero operators are always non-invertible.")

    def _assert_positive_definite(self) -> Any:
        return checks.assert_equal(0, 1, message="Zero operators are always non-positive definite.")
