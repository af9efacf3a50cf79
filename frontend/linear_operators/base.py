"""LinearOperator: checks arguments, and falls back on the dense matrix where a subclass knows no better."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import ml_dtypes

from graphlift.frontend import dtypes, nest
from graphlift.frontend.class_tables import ClassTable
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators import batches
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.linalg import solving
from graphlift.frontend.tensor_shape import Dimension, TensorShape
from graphlift.frontend.variables.variable import Variable

Hint = bool | None
HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")
ADJOINT, INVERSE, CHOLESKY, MATMUL, SOLVE = map(
    ClassTable, ("Adjoint", "Inverse", "Cholesky", "Matmul", "Solve")
)
"""Which operator is the result of each operation on operators. `algebra` fills them."""


def held(value: TensorLike, name: str, rank: int = 0) -> Any:
    """A parameter of at least this rank. A variable stays one, and is read at each use."""
    x = value if isinstance(value, Variable) else ops.tensor(value, name=name)
    if x.shape.rank is not None and x.shape.rank < rank:
        raise ValueError(f"Argument {name} must have at least {rank} dimension{'s' * (rank > 1)}. Found: {x}")
    return x


def epsilon(x: Tensor) -> float:
    """The relative rounding error of the dtype of `x`."""
    return float(ml_dtypes.finfo(x.dtype.numpy).eps)


def _public(method: str, doc: str, square: bool = False) -> Any:
    """A method that calls the hook `_<method>`."""

    def function(self: LinearOperator, name: str = method) -> Any:
        if square:
            self._require_square(method)
        with self._name_scope(name):
            return getattr(self, f"_{method}")()

    function.__name__, function.__doc__ = method, doc
    return function


def _measured(method: str, static: str, part: Callable[[Tensor], Tensor]) -> Any:
    """A method that gives the property `static` as a tensor."""

    def function(self: LinearOperator, name: str = method) -> Tensor:
        with self._name_scope(name):
            known = getattr(self, static)
            if isinstance(known, TensorShape):
                known = known.as_list() if known.is_fully_defined() else None
            known = known.value if isinstance(known, Dimension) else known
            return ops.tensor(part(self._shape_tensor()) if known is None else known, dtypes.int32)

    function.__name__, function.__doc__ = method, f"`{static}` when the graph runs."
    return function


class LinearOperator:
    """A batch of matrices. A subclass defines `_shape`, `_shape_tensor` and `_matmul`.

    Those here define `_layout` and `_times` in their place. The hints are promises, which nothing checks.
    """

    _overloads = "linear_operators"

    def __init__(
        self,
        dtype: Any,
        graph_parents: list[Any] | None = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        if is_positive_definite and is_non_singular is False:
            raise ValueError("A positive definite matrix is always non-singular.")
        is_non_singular = is_positive_definite or is_non_singular
        if (is_non_singular or is_self_adjoint) and is_square is False:
            kind = "non-singular" if is_non_singular else "self-adjoint"
            raise ValueError(f"A {kind} matrix is always square.")
        self._graph_parents = graph_parents or []
        for index, parent in enumerate(self._graph_parents):
            if not is_tensor(parent):
                raise ValueError(f"Graph parent item {index} is not a Tensor; {parent}.")
        self._dtype = dtype and dtypes.as_dtype(dtype).base_dtype
        self._is_non_singular, self._is_self_adjoint = is_non_singular, is_self_adjoint
        self._is_positive_definite = is_positive_definite
        self._is_square = is_non_singular or is_self_adjoint or is_square
        self._name = name or type(self).__name__

    name: Any = property(attrgetter("_name"))
    dtype: Any = property(attrgetter("_dtype"))
    graph_parents: Any = property(attrgetter("_graph_parents"))
    is_non_singular: Any = property(attrgetter("_is_non_singular"))
    is_self_adjoint: Any = property(attrgetter("_is_self_adjoint"))
    is_positive_definite: Any = property(attrgetter("_is_positive_definite"))

    @property
    def is_square(self) -> Hint:
        """The hint, or else what the static shape shows."""
        seen = None if self._is_square else self.domain_dimension == self.range_dimension
        if self._is_square is False and seen:
            raise ValueError("User set is_square hint to False, but the operator was square.")
        return seen if self._is_square is None else self._is_square

    def _describe(self, dtype: Any, parents: list[Any] | None, hints: list[Hint], name: str | None) -> None:
        """`__init__`, for a subclass that has the four hints as a list."""
        LinearOperator.__init__(self, dtype, parents, name=name, **dict(zip(HINTS, hints)))

    def _hints(self) -> dict[str, Any]:
        return {hint: getattr(self, hint) for hint in HINTS}

    def _parts(self) -> Iterator[Any]:
        for part in nest.flatten([value for _, value in sorted(vars(self).items())]):
            yield from part._parts() if isinstance(part, LinearOperator) else [part]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that this operator and those within it were made of."""
        return tuple(dict.fromkeys(part for part in self._parts() if isinstance(part, Variable)))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def _name_scope(self, name: str | None = None) -> ops.name_scope:
        return ops.name_scope(f"{self.name.rstrip('/')}/{name or 'op'}", None, self._graph_parents)

    def _layout(self, shape_of: Callable[[Any], Any]) -> tuple[list[Any], Any, Any]:
        """The batch shapes to broadcast, the rows and the columns, from static shapes or dynamic ones."""
        raise NotImplementedError(f"{type(self).__name__} does not implement _shape and _shape_tensor.")

    def _shape(self) -> Any:
        parts, rows, columns = self._layout(attrgetter("shape"))
        return functools.reduce(ops.broadcast_static_shape, parts).concatenate([rows, columns])

    def _shape_tensor(self) -> Any:
        shape_of = lambda x: x.shape_tensor() if isinstance(x, LinearOperator) else ops.shape(x)
        parts, rows, columns = self._layout(shape_of)
        return ops.sizes(functools.reduce(ops.broadcast_dynamic_shape, parts), rows, columns)

    shape: Any = property(lambda self: TensorShape(self._shape()))
    batch_shape: Any = property(lambda self: self.shape[:-2])
    tensor_rank: Any = property(lambda self: self.shape.rank)
    range_dimension: Any = property(lambda self: self.shape[-2])
    domain_dimension: Any = property(lambda self: self.shape[-1])
    shape_tensor = _measured("shape_tensor", "shape", lambda shape: shape)
    batch_shape_tensor = _measured("batch_shape_tensor", "batch_shape", lambda shape: shape[:-2])
    tensor_rank_tensor = _measured("tensor_rank_tensor", "tensor_rank", ops.size)
    range_dimension_tensor = _measured("range_dimension_tensor", "range_dimension", lambda shape: shape[-2])
    domain_dimension_tensor = _measured(
        "domain_dimension_tensor", "domain_dimension", lambda shape: shape[-1]
    )

    def _require_square(self, action: str) -> None:
        if self.is_square is False:
            raise NotImplementedError(
                f"{action} is not implemented for an operator expected to not be square."
            )

    def _operand(self, x: TensorLike) -> Tensor:
        x = ops.tensor(x, name="x")
        if x.dtype.base_dtype != self.dtype:
            raise TypeError(f"Expected argument to have dtype {self.dtype}. Found: {x.dtype} in tensor {x}")
        return x

    def _apply(self, solves: bool, x: Any, adjoint: bool, adjoint_arg: bool, name: str) -> Any:
        inner = self.shape[-2 if adjoint != solves else -1]
        with self._name_scope(name):
            x = x if isinstance(x, LinearOperator) else self._operand(x)
            inner.assert_is_compatible_with(x.shape[-1 if adjoint_arg else -2])
            if isinstance(x, LinearOperator):
                return (SOLVE if solves else MATMUL)(self.H if adjoint else self, x.H if adjoint_arg else x)
            return (self._solve if solves else self._matmul)(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        """`A @ x`, which is an operator if `x` is one. Either side may be taken as its adjoint."""
        return self._apply(False, x, adjoint, adjoint_arg, name)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        """The `x` with `A @ x = rhs`, which is an operator if `rhs` is one."""
        if self.is_non_singular is False:
            raise NotImplementedError(
                "Exact solve is not implemented for an operator expected to be singular."
            )
        self._require_square("Exact solve")
        return self._apply(True, rhs, adjoint, adjoint_arg, name)

    def matvec(self, x: TensorLike, adjoint: bool = False, name: str = "matvec") -> Tensor:
        """`matmul`, for a batch of vectors."""
        with self._name_scope(name):
            return self._matvec(self._operand(x), adjoint=adjoint)

    def solvevec(self, rhs: TensorLike, adjoint: bool = False, name: str = "solve") -> Tensor:
        """`solve`, for a batch of vectors."""
        with self._name_scope(name):
            return self._solvevec(self._operand(rhs), adjoint=adjoint)

    def add_to_tensor(self, x: TensorLike, name: str = "add_to_tensor") -> Tensor:
        """`A + x`."""
        with self._name_scope(name):
            return self._add_to_tensor(self._operand(x))

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """The conjugate transpose, as an operator."""
        with self._name_scope(name):
            return self if self.is_self_adjoint else ADJOINT(self)

    H: Any = property(adjoint)

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """The inverse, as an operator."""
        if self.is_square is False or self.is_non_singular is False:
            raise ValueError("Cannot take the Inverse: this operator is singular or not square.")
        with self._name_scope(name):
            return INVERSE(self)

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """The lower triangular `L` with `A = L @ L.H`, as an operator."""
        if not self._can_use_cholesky():
            raise ValueError(
                "Cannot take the Cholesky decomposition: Not a positive definite self adjoint matrix."
            )
        with self._name_scope(name):
            return CHOLESKY(self)

    to_dense = _public("to_dense", "The matrices, as a tensor.")
    diag_part = _public("diag_part", "The main diagonal of each matrix.")
    trace = _public("trace", "The sum of `diag_part`.")
    determinant = _public("determinant", "The determinant of each matrix.", square=True)
    log_abs_determinant = _public("log_abs_determinant", "log|determinant|.", square=True)
    assert_non_singular = _public("assert_non_singular", "An op that fails if a matrix is singular.")
    assert_self_adjoint = _public("assert_self_adjoint", "An op that fails unless A equals A.H exactly.")
    assert_positive_definite = _public("assert_positive_definite", "An op that fails unless Re(x.H A x) > 0.")

    def _can_use_cholesky(self) -> bool:
        return self.is_self_adjoint and self.is_positive_definite

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._times(ops.adjoint(x) if adjoint_arg else x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._divide(ops.adjoint(rhs) if adjoint_arg else rhs, adjoint)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        raise NotImplementedError("_matmul is not implemented.")

    def _divide(self, x: Tensor, adjoint: bool) -> Tensor:
        if self._can_use_cholesky():
            return batches.cholesky_solve_with_broadcast(solving.cholesky(self.to_dense()), x)
        return batches.matrix_solve_with_broadcast(self.to_dense(), x, adjoint)

    def _matvec(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self.matmul(x[..., None], adjoint)[..., 0]

    def _solvevec(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self.solve(rhs[..., None], adjoint)[..., 0]

    def _to_dense(self) -> Tensor:
        return self.matmul(
            ops.eye(self.domain_dimension_tensor(), None, self.batch_shape_tensor(), self.dtype)
        )

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def _diag_part(self) -> Tensor:
        return ops.matrix_diag_part(self.to_dense())

    def _trace(self) -> Tensor:
        return ops.reduce_sum(self.diag_part(), -1)

    def _determinant(self) -> Tensor:
        return solving.matrix_determinant(self.to_dense())

    def _log_abs_determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return ops.cast(solving.logdet(self.to_dense()), self.dtype)
        return solving.slogdet(self.to_dense())[1]

    def _assert_non_singular(self) -> Any:
        values = solving.svd(self.to_dense(), compute_uv=False)
        rounding = ops.maximum(ops.cast(ops.reduce_max(self.shape_tensor()[-2:]), values.dtype), 100.0)
        floor = ops.reduce_max(values, -1) * rounding * epsilon(values)
        return checks.assert_less(
            floor, ops.reduce_min(values, -1), message="Singular matrix up to precision."
        )

    def _assert_self_adjoint(self) -> Any:
        dense = self.to_dense()
        return checks.assert_equal(dense, ops.adjoint(dense), message="Matrix was not equal to its adjoint.")

    def _assert_positive_definite(self) -> Any:
        dense = self.to_dense()
        values = solving.self_adjoint_eigvals(dense + ops.adjoint(dense))
        return checks.assert_positive(ops.real(values), message="Matrix was not positive definite.")


def implied(kind: str, hints: list[Hint], **facts: Hint) -> list[Hint]:
    """The four hints given, with what always holds for this `kind` of operator. None is no claim."""
    merged = dict(zip(HINTS, hints))
    for hint, fact in facts.items():
        if fact is not None and merged[hint] not in (None, fact):
            quality = hint.removeprefix("is_").replace("_", "-")
            raise ValueError(
                f"{kind} is {'always' if fact else 'never'} {quality}, but {hint}={merged[hint]}."
            )
        merged[hint] = merged[hint] if fact is None else fact
    return list(merged.values())
