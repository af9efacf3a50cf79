"""Operators that a vector determines: reflections, circulant and Toeplitz matrices."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators import base
from graphlift.frontend.linear_operators.base import Hint, LinearOperator, held, implied
from graphlift.frontend.linear_operators.matrices import Diagonalized, real_or_none
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.math import fourier
from graphlift.frontend.tensor_shape import TensorShape

_TRANSFORMS = {
    1: (fourier.fft, fourier.ifft),
    2: (fourier.fft2d, fourier.ifft2d),
    3: (fourier.fft3d, fourier.ifft3d),
}


def to_complex(x: TensorLike) -> Tensor:
    """`x` in the complex dtype of its precision."""
    x = ops.tensor(x)
    return ops.cast(x, dtypes.complex128 if x.dtype.real_dtype.size == 8 else dtypes.complex64)


class LinearOperatorHouseholder(Diagonalized):
    """The reflection in the hyperplane at right angles to `reflection_axis`."""

    def __init__(
        self,
        reflection_axis: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        self.reflection_axis = held(reflection_axis, "reflection_axis", 1)
        hints = implied(
            "A reflection",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_non_singular=True,
            is_self_adjoint=True,
            is_positive_definite=False,
            is_square=True,
        )
        self._describe(self.reflection_axis.dtype, [self.reflection_axis], hints, name)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shape = shape_of(self.reflection_axis)
        return [shape[:-1]], shape[-1], shape[-1]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        v = ops.tensor(self.reflection_axis)[..., None]
        return x - 2 * v * ops.matmul(v, x, adjoint_a=True) / ops.matmul(v, v, adjoint_a=True)

    _divide = _times

    def _eigenvalues(self) -> Tensor:
        first = ops.cast(ops.equal(ops.range(self.domain_dimension_tensor()), 0), self.dtype)
        return ops.ones_like(self.reflection_axis) - 2 * first

    def _diag_part(self) -> Tensor:
        squares = self.reflection_axis * ops.conj(self.reflection_axis)
        return 1 - 2 * squares / ops.reduce_sum(squares, -1, True)


class LinearOperatorCirculant(Diagonalized):
    """Circular convolution with the kernel whose Fourier transform is `spectrum`."""

    block_depth = 1

    def __init__(
        self,
        spectrum: TensorLike,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        self.spectrum = held(spectrum, "spectrum", self.block_depth)
        hints = implied(
            "The operator of a real spectrum",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_self_adjoint=real_or_none(self.spectrum),
            is_square=True,
        )
        self._describe(input_output_dtype, [self.spectrum], hints, name)

    @property
    def block_shape(self) -> TensorShape:
        """The shape of the grid over which the convolution runs."""
        return self.spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Tensor:
        """`block_shape` when the graph runs."""
        return ops.shape(self.spectrum)[-self.block_depth :]

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """The first column, laid out on the grid."""
        with self._name_scope(name):
            return ops.cast(_TRANSFORMS[self.block_depth][1](to_complex(self.spectrum)), self.dtype)

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Any:
        """An op that fails unless the kernel is real, up to rounding."""
        with self._name_scope(name):
            kernel = _TRANSFORMS[self.block_depth][1](to_complex(self.spectrum))
            message = "Spectrum was not Hermitian"
            stray = ops.abs(ops.imag(kernel))
            rounding = base.epsilon(stray) * ops.cast(self.domain_dimension_tensor(), stray.dtype)
            return checks.assert_less(stray, rounding, message=message)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shape = shape_of(self.spectrum)
        size = math.prod(shape[axis] for axis in range(-self.block_depth, 0))
        return [shape[: -self.block_depth]], size, size

    def _eigenvalues(self) -> Tensor:
        return ops.reshape(to_complex(self.spectrum), self.shape_tensor()[:-1])

    def _diag_part(self) -> Tensor:
        values = self._eigenvalues()
        mean = ops.reduce_sum(values, -1, True) / ops.cast(self.domain_dimension_tensor(), values.dtype)
        return ops.cast(mean * ops.ones_like(values), self.dtype)

    def _filter(self, x: Tensor, adjoint: bool, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        forward, back = _TRANSFORMS[self.block_depth]
        spectrum = ops.expand_dims(to_complex(self.spectrum), -self.block_depth - 1)
        rows = ops.cast(ops.matrix_transpose(x), spectrum.dtype)
        grids = ops.reshape(rows, ops.sizes(ops.shape(rows)[:-1], self.block_shape_tensor()))
        grids = back(combine(forward(grids), ops.conj(spectrum) if adjoint else spectrum))
        rows = ops.reshape(grids, ops.sizes(ops.shape(grids)[: -self.block_depth], ops.shape(rows)[-1]))
        return ops.cast(ops.matrix_transpose(rows), self.dtype)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._filter(x, adjoint, operator.mul)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._filter(x, adjoint, operator.truediv)


class LinearOperatorCirculant2D(LinearOperatorCirculant):
    """Circular convolution over a grid of two axes, flattened."""

    block_depth = 2


class LinearOperatorCirculant3D(LinearOperatorCirculant):
    """Circular convolution over a grid of three axes, flattened."""

    block_depth = 3


class LinearOperatorToeplitz(LinearOperator):
    """The square matrices of constant diagonals with first column `col` and first row `row`."""

    def __init__(
        self,
        col: TensorLike,
        row: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self.col, self.row = held(col, "col", 1), held(row, "row", 1)
        if not self.col.shape[-1].is_compatible_with(self.row.shape[-1]):
            raise ValueError(
                f"Expected square matrix, got row and col of shapes {self.row.shape} and {self.col.shape}."
            )
        hints = implied(
            "A Toeplitz operator",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_square=True,
        )
        self._describe(self.row.dtype, [self.row, self.col], hints, name)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        col, row = shape_of(self.col), shape_of(self.row)
        return [col[:-1], row[:-1]], col[-1], col[-1]

    def _kernel(self) -> Tensor:
        """The first column of a circulant matrix that has this one as its top left corner."""
        col, row = self.col + ops.zeros_like(self.row), self.row + ops.zeros_like(self.col)
        return ops.concat([col, ops.reverse(row, [-1])], -1)[..., :-1]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        circulant = LinearOperatorCirculant(fourier.fft(to_complex(self._kernel())), self.dtype)
        padded = ops.concat([x, ops.zeros_like(x[..., 1:, :])], -2)
        return circulant.matmul(padded, adjoint)[..., : self.range_dimension_tensor(), :]

    def _to_dense(self) -> Tensor:
        size = self.range_dimension_tensor()
        steps = ops.range(size)
        return ops.gather(self._kernel(), (steps[:, None] - steps) % (2 * size - 1), axis=-1)

    def _diag_part(self) -> Tensor:
        return self.col[..., :1] * ops.ones(self.shape_tensor()[:-1], self.dtype)
