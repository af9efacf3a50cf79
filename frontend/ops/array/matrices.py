"""Diagonals and bands."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, NUMBER
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, reshape
from graphlift.frontend.ops.basic import cast


def _diag_part_shape(input: Operand) -> Shape:
    if input.shape is None:
        return None
    half, odd = divmod(len(input.shape), 2)
    if odd or not half:
        raise ValueError(f"Input must have even and non-zero rank, input rank is {input.rank}")
    return shapes.merge(input.shape[:half], input.shape[half:], problem="The halves of the shape must match")


def _matrix_diag_shape(diagonal: Operand) -> Shape:
    sizes = shapes.with_rank_at_least(diagonal.shape, 1, "diagonal must be at least 1-dim")
    return sizes and (*sizes, sizes[-1])


def _diagonal_shape(input: Operand) -> Shape:
    sizes: Any = shapes.with_rank_at_least(input.shape, 2, "input must be at least 2-dim")
    return sizes and (*sizes[:-2], None if None in sizes[-2:] else min(sizes[-2:]))


def _set_diag_shape(input: Operand, diagonal: Operand) -> Shape:
    problem = "The length or the first dimensions of diagonal don't match the input"
    merged = shapes.merge(
        _diagonal_shape(input), shapes.with_rank_at_least(diagonal.shape, 1), problem=problem
    )
    return merged and merged[:-1] + (input.shape or (None, None))[-2:]


def _band_shape(input: Operand, num_lower: Operand, num_upper: Operand) -> Shape:
    num_lower.scalar("num_lower")
    num_upper.scalar("num_upper")
    return shapes.with_rank_at_least(input.shape, 2)


_LINEAR: dict[str, Any] = {"types": {"T": (*NUMBER, dtypes.bool)}, "linear": True}
Diag = define(
    "Diag(diagonal: T) -> T",
    shape=lambda x: shapes.join(shapes.with_rank_at_least(x.shape, 1), x.shape),
    **_LINEAR,
)
DiagPart = define("DiagPart(input: T) -> T", shape=_diag_part_shape, **_LINEAR)
MatrixDiag = define("MatrixDiag(diagonal: T) -> T", shape=_matrix_diag_shape, **_LINEAR)
MatrixDiagPart = define("MatrixDiagPart(input: T) -> T", shape=_diagonal_shape, **_LINEAR)
MatrixSetDiag = define("MatrixSetDiag(input: T, diagonal: T) -> T", shape=_set_diag_shape, **_LINEAR)
MatrixBandPart = define(
    "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> T",
    shape=_band_shape,
    types={"Tindex": INDEX, **_LINEAR["types"]},
    linear=True,
)


def _main_diagonal_only(**given: tuple[Any, int]) -> None:
    for name, (value, default) in given.items():
        if not isinstance(value, int | float) or value != default:
            raise NotImplementedError(f"{name}={value!r} is not supported: only the main diagonal is")


def diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, with `diagonal[i]` at `[i, i]` and zeros elsewhere."""
    return Diag(diagonal, name=name)


def diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `diag`."""
    return DiagPart(input, name=name)


def matrix_diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: int = 0,
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: Any = 0,
) -> Tensor:
    """A diagonal matrix for each vector along the last axis."""
    _main_diagonal_only(
        k=(k, 0), num_rows=(num_rows, -1), num_cols=(num_cols, -1), padding_value=(padding_value, 0)
    )
    return MatrixDiag(diagonal, name=name)


def matrix_diag_part(
    input: TensorLike, name: str | None = "diag_part", k: int = 0, padding_value: Any = 0
) -> Tensor:
    """The main diagonal of each matrix."""
    _main_diagonal_only(k=(k, 0), padding_value=(padding_value, 0))
    return MatrixDiagPart(input, name=name)


def matrix_set_diag(
    input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag", k: int = 0
) -> Tensor:
    """Each matrix with its main diagonal replaced."""
    _main_diagonal_only(k=(k, 0))
    return MatrixSetDiag(input, diagonal, name=name)


def matrix_band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None
) -> Tensor:
    """Each matrix with zeros beyond so many diagonals below and above the main one. Negative keeps all."""
    return MatrixBandPart(input, num_lower, num_upper, name=name)


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    batch_shape: TensorLike = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        counts = [
            convert_to_tensor(n, preferred_dtype=dtypes.int32)
            for n in (num_rows, num_rows if num_columns is None else num_columns)
        ]
        if not all(count.dtype.is_integer for count in counts):
            raise TypeError("num_rows and num_columns must be positive integer values.")
        batch = cast([] if batch_shape is None else batch_shape, dtypes.int32)
        sizes = [reshape(cast(count, dtypes.int32), []) for count in counts]
        return MatrixBandPart(ones(concat([batch, sizes], 0), dtype), 0, 0)
