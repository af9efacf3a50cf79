"""Products and systems with tridiagonal matrices.

The diagonals come as "compact" rows `[..., 3, M]` (above, main, below), as a "sequence" of those three, or as
a whole "matrix". The last entry of the upper diagonal and the first of the lower are not read.
"""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.matrices import matrix_diag_part
from graphlift.frontend.ops.array.ordering import matrix_transpose
from graphlift.frontend.ops.array.shaping import zeros_like
from graphlift.frontend.ops.linalg.solving import FACTORABLE, square_shape
from graphlift.frontend.ops.math.complex_numbers import conj


def _result_shape(diagonals: Operand, rhs: Operand) -> Shape:
    left, right = (shapes.with_rank_at_least(x.shape, 2) for x in (diagonals, rhs))
    if left is None:
        return right
    shapes.merge_size(left[-2], 3, "Expected 3 diagonals")
    return shapes.merge((*left[:-2], left[-1], None), right, problem="The diagonals and rhs must fit")


def _product_shape(superdiag: Operand, maindiag: Operand, subdiag: Operand, rhs: Operand) -> Shape:
    row = shapes.with_rank_at_least(shapes.merge(superdiag.shape, maindiag.shape, subdiag.shape), 2)
    if row is not None:
        shapes.merge_size(row[-2], 1, "Each diagonal must be one row")
    return _result_shape(Operand(rhs.dtype, row and (*row[:-2], 3, row[-1])), rhs)


TridiagonalSolve = define(
    "TridiagonalSolve(diagonals: T, rhs: T, *, partial_pivoting: bool = True) -> T",
    shape=_result_shape,
    types={"T": FACTORABLE},
    hints=["partial_pivoting"],
)
TridiagonalMatMul = define(
    "TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> T",
    shape=_product_shape,
    types={"T": FACTORABLE},
)


def _last_size(x: Tensor) -> int | None:
    return (x.static.shape or (None,))[-1]


def _compact(diagonals: Any, diagonals_format: str) -> Tensor:
    if diagonals_format == "compact":
        return convert_to_tensor(diagonals, name="diagonals")
    if diagonals_format == "matrix":
        matrix = convert_to_tensor(diagonals, name="diagonals")
        square_shape(matrix.static)
        above, main, below = map(matrix_diag_part, (matrix[..., :-1, 1:], matrix, matrix[..., 1:, :-1]))
        is_short = [True, True]
    elif diagonals_format == "sequence":
        if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
            raise ValueError("Expected diagonals to be a sequence of length 3.")
        above, main, below = map(convert_to_tensor, diagonals)
        count = _last_size(main)
        is_short = [count is not None and _last_size(x) == count - 1 for x in (above, below)]
    else:
        raise ValueError(f"Unrecognized diagonals_format: {diagonals_format}")
    unread = zeros_like(main[..., :1])
    above = concat([above, unread], -1) if is_short[0] else above
    below = concat([unread, below], -1) if is_short[1] else below
    return stack([above, main, below], -2)


def tridiagonal_solve(
    diagonals: Any,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """The x for which the matrix times x is `rhs`, a matrix or a vector.

    With `transpose_rhs` the systems lie along rows, in the result too. `partial_pivoting` is a hint.
    """
    with name_scope(name, "TridiagonalSolve", [rhs]) as scope:
        rows = _compact(diagonals, diagonals_format)
        rhs = convert_to_tensor(rhs, name="rhs", preferred_dtype=rows.dtype)
        rhs = conj(rhs) if conjugate_rhs else rhs
        is_vector = rhs.static.rank is not None and rhs.static.rank + 1 == rows.static.rank
        columns = rhs[..., None] if is_vector else matrix_transpose(rhs) if transpose_rhs else rhs
        solution = TridiagonalSolve(rows, columns, partial_pivoting=partial_pivoting, name=scope)
        return solution[..., 0] if is_vector else matrix_transpose(solution) if transpose_rhs else solution


def tridiagonal_matmul(
    diagonals: Any, rhs: TensorLike, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """The matrix times the matrix `rhs`."""
    with name_scope(name, "TridiagonalMatMul", [rhs]) as scope:
        rows = _compact(diagonals, diagonals_format)
        return TridiagonalMatMul(rows[..., :1, :], rows[..., 1:2, :], rows[..., 2:, :], rhs, name=scope)
