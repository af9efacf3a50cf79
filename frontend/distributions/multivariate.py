"""Multivariate normal distributions: `loc + scale @ Z` for a LinearOperator `scale`."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.distributions.bijectors import AffineLinearOperator, scale_operator
from graphlift.frontend.distributions.divergence import closed_form
from graphlift.frontend.distributions.location_scale import Normal
from graphlift.frontend.distributions.transformed import TransformedDistribution
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators.matrices import Diagonal
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.linalg.solving import cholesky


class MultivariateNormalLinearOperator(TransformedDistribution):
    """The normal distribution of mean `loc` and covariance `scale @ scale.H`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalLinearOperator",
    ) -> None:
        if scale is None:
            raise ValueError("Missing required `scale` parameter.")
        if not scale.dtype.is_floating:
            raise TypeError("`scale` parameter must have floating-point dtype.")
        affine = AffineLinearOperator(loc, scale, validate_args)
        self.loc, self.scale = affine.shift, scale
        batch, self._static_batch = scale.batch_shape_tensor(), scale.batch_shape
        if loc is not None:
            if self.loc.shape[-1].value != 1:
                scale.range_dimension.assert_is_compatible_with(self.loc.shape[-1])
            batch = ops.broadcast_dynamic_shape(batch, ops.shape(self.loc)[:-1])
            self._static_batch = ops.broadcast_static_shape(self._static_batch, self.loc.shape[:-1])
        unit = Normal(ops.zeros([], scale.dtype), ops.ones([], scale.dtype), allow_nan_stats=allow_nan_stats)
        super().__init__(unit, affine, batch, [scale.range_dimension_tensor()], validate_args, name)

    def _batch_shape(self) -> Any:
        return self._static_batch

    def sample(self, sample_shape: Any = (), seed: Any = None, name: str = "sample", **kwargs: Any) -> Tensor:
        """Draws, of shape `sample_shape + batch_shape + event_shape`."""
        with self._name_scope(name, [sample_shape]):
            shape = ops.sizes(sample_shape, self.batch_shape_tensor(), self._event)
            return self.bijector.forward(self.distribution.sample(shape, seed, **kwargs))

    def _mean(self) -> Tensor:
        return self._spread(ops.zeros([], self.dtype) if self.loc is None else self.loc)

    _mode = _mean

    def _covariance(self) -> Tensor:
        return self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)

    def _variance(self) -> Tensor:
        if isinstance(self.scale, Diagonal):
            return ops.square(self.scale.diag_part())
        return ops.reduce_sum(ops.square(self.scale.to_dense()), -1)

    def _stddev(self) -> Tensor:
        return (
            ops.abs(self.scale.diag_part())
            if isinstance(self.scale, Diagonal)
            else ops.sqrt(self._variance())
        )


@closed_form(MultivariateNormalLinearOperator)
def _divergence(a: MultivariateNormalLinearOperator, b: MultivariateNormalLinearOperator) -> Tensor:
    if isinstance(a.scale, Diagonal) and isinstance(b.scale, Diagonal):
        spread = ops.reduce_sum(ops.square(a.stddev() / b.stddev()), -1)
    else:
        spread = ops.reduce_sum(ops.square(b.scale.solve(a.scale.to_dense())), [-2, -1])
    distance = ops.reduce_sum(ops.square(b.scale.solvevec(b.mean() - a.mean())), -1)
    volumes = b.scale.log_abs_determinant() - a.scale.log_abs_determinant()
    return volumes + 0.5 * (spread + distance - ops.cast(a.scale.domain_dimension_tensor(), a.dtype))


def _scale(
    loc: Any,
    multiplier: Any = None,
    diag: Any = None,
    tril: Any = None,
    factor: Any = None,
    factor_diag: Any = None,
) -> Any:
    size = None
    if diag is None and tril is None:
        if loc is None and factor is None:
            raise ValueError("Cannot infer `event_shape` unless `loc` or a scale is specified.")
        like = ops.tensor(factor if loc is None else loc)
        size, multiplier = ops.shape(like)[-1], ops.ones([], like.dtype) if multiplier is None else multiplier
    return scale_operator(size, multiplier, diag, tril, factor, factor_diag)


class MultivariateNormalDiag(MultivariateNormalLinearOperator):
    """Independent normals of standard deviation `scale_diag + scale_identity_multiplier`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_diag: TensorLike = None,
        scale_identity_multiplier: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        scale = _scale(loc, scale_identity_multiplier, scale_diag)
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)


class MultivariateNormalDiagWithSoftplusScale(MultivariateNormalDiag):
    """Independent normals of standard deviation `softplus(scale_diag)`."""

    def __init__(
        self,
        loc: TensorLike,
        scale_diag: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagWithSoftplusScale",
    ) -> None:
        super().__init__(loc, ops.softplus(scale_diag), None, validate_args, allow_nan_stats, name)


class MultivariateNormalDiagPlusLowRank(MultivariateNormalLinearOperator):
    """A normal whose scale is a diagonal plus `factor @ diag(scale_perturb_diag) @ factor.T`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_diag: TensorLike = None,
        scale_identity_multiplier: TensorLike = None,
        scale_perturb_factor: TensorLike = None,
        scale_perturb_diag: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagPlusLowRank",
    ) -> None:
        scale = _scale(
            loc, scale_identity_multiplier, scale_diag, None, scale_perturb_factor, scale_perturb_diag
        )
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)


class MultivariateNormalTriL(MultivariateNormalLinearOperator):
    """A normal, given the Cholesky factor of its covariance."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_tril: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        super().__init__(loc, _scale(loc, tril=scale_tril), validate_args, allow_nan_stats, name)


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """A normal, given its covariance."""

    def __init__(
        self,
        loc: TensorLike = None,
        covariance_matrix: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        matrix = covariance_matrix
        if matrix is not None and validate_args:
            symmetric = checks.assert_near(
                matrix, ops.matrix_transpose(matrix), message="Matrix was not symmetric"
            )
            matrix = ops.checked(matrix, [symmetric])
        super().__init__(
            loc, None if matrix is None else cholesky(matrix), validate_args, allow_nan_stats, name
        )
