"""Functions of square matrices: the exponential, the logarithm and the square root."""

from __future__ import annotations

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import matrix_transpose
from graphlift.frontend.ops.array.shaping import shape, zeros_like
from graphlift.frontend.ops.linalg.solving import FACTORABLE, square_shape


def _block_gradient(op: Operation, gradient: Tensor) -> Tensor:
    """f([[A, E], [0, A]]) holds the derivative of f at A, in the direction E, in its upper right block."""
    a = matrix_transpose(op.inputs[0], conjugate=True)
    blocks = concat([concat([a, gradient], -1), concat([zeros_like(a), a], -1)], -2)
    count = shape(a)[-1]
    return OpBuilder(op.definition)(blocks)[..., :count, count:]


MatrixExponential = define("MatrixExponential(input: T) -> T", shape=square_shape, types={"T": FACTORABLE})
# These two need a Schur decomposition, which XLA has only on a CPU.
MatrixLogarithm, MatrixSquareRoot = (
    define(
        f"{op_type}(input: T) -> T",
        shape=square_shape,
        types={"T": types},
        gradient=_block_gradient,
        host=True,
    )
    for op_type, types in (("MatrixLogarithm", dtypes.COMPLEX), ("MatrixSquareRoot", FACTORABLE))
)


def matrix_exponential(input: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the matrix's powers, each over its factorial."""
    return MatrixExponential(input, name=name or "matrix_exponential")


def matrix_logarithm(input: TensorLike, name: str | None = None) -> Tensor:
    """The principal inverse of `matrix_exponential`, for complex matrices."""
    return MatrixLogarithm(input, name=name)


def matrix_square_root(input: TensorLike, name: str | None = None) -> Tensor:
    """The principal matrix whose square is `input`. It is NaN if a real matrix has no real one."""
    return MatrixSquareRoot(input, name=name)
