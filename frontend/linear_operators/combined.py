"""Operators that are made of other operators."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators import base, batches, matrices
from graphlift.frontend.linear_operators.base import Hint, LinearOperator, held, implied
from graphlift.frontend.ops import primitives as ops


def _delegated(method: str, change: Callable[[Tensor], Any] = lambda result: result) -> Any:
    return lambda self: change(getattr(self.operator, method)())


class _OfOne(LinearOperator):
    _suffix: str

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.operator = operator
        hints = implied(
            f"{operator.name}, and so this operator,",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            **operator._hints(),
        )
        self._describe(operator.dtype, operator.graph_parents, hints, name or operator.name + self._suffix)

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shape = shape_of(self.operator)
        return [shape[:-2]], shape[-1], shape[-2]

    _assert_non_singular = _delegated("assert_non_singular")
    _assert_self_adjoint = _delegated("assert_self_adjoint")
    _assert_positive_definite = _delegated("assert_positive_definite")


class LinearOperatorAdjoint(_OfOne):
    """The conjugate transpose of `operator`."""

    _suffix = "_adjoint"
    _to_dense, _diag_part = _delegated("to_dense", ops.adjoint), _delegated("diag_part", ops.conj)
    _determinant, _log_abs_determinant = (
        _delegated("determinant", ops.conj),
        _delegated("log_abs_determinant"),
    )

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator.matmul(x, not adjoint)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator.solve(x, not adjoint)


class LinearOperatorInversion(_OfOne):
    """The inverse of `operator`."""

    _suffix = "_inv"
    _determinant = _delegated("determinant", lambda value: 1 / value)
    _log_abs_determinant = _delegated("log_abs_determinant", operator.neg)

    def _describe(self, dtype: Any, parents: Any, hints: list[Hint], name: str | None) -> None:
        super()._describe(
            dtype, parents, implied("An inverse", hints, is_non_singular=True, is_square=True), name
        )

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator.solve(x, adjoint)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator.matmul(x, adjoint)


class _OfSeveral(LinearOperator):
    _joint: str
    _inherited: Sequence[str] = base.HINTS
    """The hints that hold for the whole if they do for every part."""
    _through: Callable[[str, Tensor, bool], Tensor]

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.operators = parts = list(operators)
        if not parts:
            raise ValueError(f"Expected a non-empty list of >=1 operators. Found: {operators}")
        if len({part.dtype for part in parts}) > 1:
            raise TypeError(
                f"Expected all operators to have the same dtype. Found {[part.dtype for part in parts]}"
            )
        facts = {hint: all(getattr(part, hint) for part in parts) or None for hint in self._inherited}
        hints = implied(
            f"A {type(self).__name__} of these parts",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            **facts,
        )
        parents = [parent for part in parts for parent in part.graph_parents]
        self._describe(parts[0].dtype, parents, hints, name or self._joint.join(part.name for part in parts))

    def _extent(self, sizes: list[Any], axis: int) -> Any:
        """The rows (axis -2) or the columns of the whole, from those of the parts."""
        raise NotImplementedError

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shapes = [shape_of(part) for part in self.operators]
        return [s[:-2] for s in shapes], *(self._extent([s[axis] for s in shapes], axis) for axis in (-2, -1))

    def _repeats(self, part: LinearOperator) -> Tensor:
        """How often the determinant of a part enters that of the whole."""
        return ops.ones([], self.dtype)

    def _of_squares(self) -> bool:
        return all(part.is_square is not False for part in self.operators)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._through("matmul", x, adjoint)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._through("solve", x, adjoint) if self._of_squares() else super()._divide(x, adjoint)

    def _determinant(self) -> Tensor:
        if not self._of_squares():
            return super()._determinant()
        return functools.reduce(operator.mul, (p.determinant() ** self._repeats(p) for p in self.operators))

    def _log_abs_determinant(self) -> Tensor:
        if not self._of_squares():
            return super()._log_abs_determinant()
        return functools.reduce(
            operator.add, (p.log_abs_determinant() * self._repeats(p) for p in self.operators)
        )


class LinearOperatorComposition(_OfSeveral):
    """The product of `operators`."""

    _joint, _inherited = "_o_", ["is_non_singular"]

    def _extent(self, sizes: list[Any], axis: int) -> Any:
        for left, right in zip(self.operators, self.operators[1:]):
            left.domain_dimension.assert_is_compatible_with(right.range_dimension)
        return sizes[0 if axis == -2 else -1]

    def _through(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        for part in self.operators[:: 1 if adjoint != (method == "solve") else -1]:
            x = getattr(part, method)(x, adjoint)
        return x


class LinearOperatorBlockDiag(_OfSeveral):
    """Square `operators` along a diagonal."""

    _joint = "_ds_"

    def _describe(self, dtype: Any, parents: Any, hints: list[Hint], name: str | None) -> None:
        if not all(part.is_square for part in self.operators):
            raise ValueError("Blocks must all be square matrices.")
        super()._describe(dtype, parents, hints, name)

    def _extent(self, sizes: list[Any], axis: int) -> Any:
        return sum(sizes)

    def _through(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        start: Any = 0
        blocks: list[Tensor] = []
        for part in self.operators:
            # The last block takes the rest, so that an x with too many rows fails.
            end = None if len(blocks) + 1 == len(self.operators) else start + part.domain_dimension_tensor()
            blocks.append(getattr(part, method)(x[..., start:end, :], adjoint))
            start = end
        return ops.concat(batches.broadcast_matrix_batch_dims(blocks), -2)

    def _diag_part(self) -> Tensor:
        columns = batches.broadcast_matrix_batch_dims(
            [part.diag_part()[..., None] for part in self.operators]
        )
        return ops.concat(columns, -2)[..., 0]


class LinearOperatorKronecker(_OfSeveral):
    """The Kronecker product of `operators`."""

    _joint = "_x_"

    def _extent(self, sizes: list[Any], axis: int) -> Any:
        return math.prod(sizes)

    def _repeats(self, part: LinearOperator) -> Tensor:
        return ops.cast(self.domain_dimension_tensor() // part.domain_dimension_tensor(), self.dtype)

    def _through(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        # Each factor acts on the leading one of the axes that the rows stand for, which then goes last.
        columns = ops.shape(x)[-1]
        for part in self.operators:
            shape, size = ops.shape(x), part.shape_tensor()[-2 if adjoint else -1]
            x = ops.reshape(x, ops.sizes(shape[:-2], size, shape[-2] * shape[-1] // size))
            x = ops.matrix_transpose(getattr(part, method)(x, adjoint))
        rows = self.shape_tensor()[-1 if adjoint else -2]
        return ops.matrix_transpose(ops.reshape(x, ops.sizes(ops.shape(x)[:-2], columns, rows)))


class LinearOperatorLowRankUpdate(LinearOperator):
    """`base_operator + u @ diag(diag_update) @ v.H`, where `v` is `u` by default."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: TensorLike,
        diag_update: TensorLike = None,
        v: TensorLike = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        if diag_update is None and is_diag_update_positive is False:
            raise ValueError("The default diag_update is the identity, which is positive.")
        self.base_operator, self.u = base_operator, held(u, "u", 2)
        self.v = self.u if v is None else held(v, "v", 2)
        self.diag_update = None if diag_update is None else held(diag_update, "diag_update", 1)
        self.is_diag_update_positive = diag_update is None or is_diag_update_positive
        dtype = base_operator.dtype
        self.diag_operator: LinearOperator = (
            matrices.LinearOperatorIdentity(ops.shape(self.u)[-1], dtype=dtype)
            if diag_update is None
            else matrices.LinearOperatorDiag(self.diag_update, is_positive_definite=is_diag_update_positive)
        )
        mirrored = base_operator.is_self_adjoint and v is None
        positive = mirrored and base_operator.is_positive_definite and self.is_diag_update_positive
        symmetric = bool(positive or (mirrored and not dtype.is_complex))
        hints = implied(
            "This symmetric update",
            [is_non_singular, is_self_adjoint, is_positive_definite, is_square],
            is_self_adjoint=symmetric or None,
            is_positive_definite=positive or None,
        )
        self._describe(dtype, [*base_operator.graph_parents, self.u, self.v], hints, name)
        for factor, size in (self.u, base_operator.range_dimension), (self.v, base_operator.domain_dimension):
            self._operand(factor)
            size.assert_is_compatible_with(factor.shape[-2])
        ops.broadcast_static_shape(self.u.shape[-1:], self.v.shape[-1:])
        self.diag_operator.domain_dimension.assert_is_compatible_with(self.u.shape[-1])
        self._shape()

    def _layout(self, shape_of: Callable[[Any], Any]) -> Any:
        shapes = [shape_of(part) for part in (self.base_operator, self.u, self.v, self.diag_operator)]
        return [shape[:-2] for shape in shapes], shapes[0][-2], shapes[0][-1]

    def _inward(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.diag_operator.matmul(
            ops.matmul(self.u if adjoint else self.v, x, adjoint_a=True), adjoint
        )

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        update = ops.matmul(self.v if adjoint else self.u, self._inward(x, adjoint))
        return self.base_operator.matmul(x, adjoint) + update

    def _woodbury(self, adjoint: bool) -> tuple[Tensor, LinearOperator]:
        """`base^-1 u`, and the small matrix `I + D v.H base^-1 u`."""
        solved = self.base_operator.solve(self.v if adjoint else self.u, adjoint)
        small = self._inward(solved, adjoint) + ops.eye(ops.shape(solved)[-1], dtype=self.dtype)
        return solved, matrices.LinearOperatorFullMatrix(small)

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        (solved, small), plain = self._woodbury(adjoint), self.base_operator.solve(x, adjoint)
        return plain - ops.matmul(solved, small.solve(self._inward(plain, adjoint)))

    def _determinant(self) -> Tensor:
        return self.base_operator.determinant() * self._woodbury(False)[1].determinant()

    def _log_abs_determinant(self) -> Tensor:
        return self.base_operator.log_abs_determinant() + self._woodbury(False)[1].log_abs_determinant()
