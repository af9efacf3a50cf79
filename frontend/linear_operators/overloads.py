"""What the functions of `tf.linalg` do when they are given an operator."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.linear_operators.base import LinearOperator

_METHODS = {
    "adjoint": "adjoint",
    "cholesky": "cholesky",
    "matrix_inverse": "inverse",
    "matrix_determinant": "determinant",
    "matrix_diag_part": "diag_part",
    "trace": "trace",
    "logdet": "log_abs_determinant",
    "matrix_solve": "solve",
    "matmul": "matmul",
}
_ARGUMENTS = {
    "b": "x",
    "rhs": "rhs",
    "name": "name",
    "adjoint": "adjoint",
    "adjoint_a": "adjoint",
    "adjoint_b": "adjoint_arg",
}


def method(function: str, dense: Any, given: dict[str, Any]) -> Any:
    """Call the method that stands for `function` on the first of the arguments `given`."""
    (_, operator), *rest = given.items()
    if not isinstance(operator, LinearOperator):
        raise TypeError(f"Only the first argument of {function} may be a LinearOperator.")
    if function == "logdet" and not operator._can_use_cholesky():
        raise ValueError("Expected matrix to be self-adjoint positive definite.")
    options = {key: value for key, value in rest if value is not None and value is not False}
    if function == "matrix_inverse" and options.pop("adjoint", False):
        operator = operator.H
    if refused := [key for key in options if key not in _ARGUMENTS]:
        raise ValueError(f"{function} of a LinearOperator does not take {', '.join(refused)}.")
    return getattr(operator, _METHODS[function])(**{_ARGUMENTS[key]: value for key, value in options.items()})
