"""Distributions that are a fixed law, shifted and stretched."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.frontend.distributions import special
from graphlift.frontend.distributions.arguments import gen_new_seed
from graphlift.frontend.distributions.base import Family
from graphlift.frontend.distributions.divergence import closed_form
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops import random


def open_uniform(shape: Tensor, dtype: Any, seed: int | None) -> Tensor:
    """Uniform draws from (0, 1), whose logarithms are finite."""
    return random.random_uniform(shape, np.finfo(dtype.numpy).tiny, 1.0, dtype, seed)


class LocationScale(Family):
    """`loc + scale * Z`. A subclass describes the symmetric law of Z."""

    _positive: Any = ("scale",)
    _shaped: Any = ("loc", "scale")
    loc: Tensor
    scale: Tensor
    _unit_entropy: Any
    _unit_stddev: float
    _unit_log_prob: Any
    _unit_cdf: Any
    _unit_log_cdf: Any

    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._define(validate_args, allow_nan_stats, name, loc=loc, scale=scale)

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _unit_quantile(self, p: Tensor) -> Tensor:
        return super()._quantile(p)

    def _unit_sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self._unit_quantile(open_uniform(shape, self.dtype, seed))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self._unit_sample(self._draws(n), seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._unit_log_prob(self._z(x)) - ops.log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return self._unit_cdf(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._unit_log_cdf(self._z(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return self._unit_cdf(-self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._unit_log_cdf(-self._z(x))

    def _quantile(self, p: Tensor) -> Tensor:
        return self._unit_quantile(p) * self.scale + self.loc

    def _entropy(self) -> Tensor:
        return self._unit_entropy + ops.log(self._spread(self.scale))

    def _mode(self) -> Tensor:
        return self._spread(self.loc)

    def _mean(self) -> Tensor:
        return self._mode()

    def _stddev(self) -> Tensor:
        return self._spread(self.scale) * self._unit_stddev


class Normal(LocationScale):
    """The normal distribution of mean `loc` and standard deviation `scale`."""

    _unit_entropy, _unit_stddev = 0.5 + special.HALF_LOG_TWO_PI, 1.0
    _unit_cdf, _unit_log_cdf = staticmethod(special.ndtr), staticmethod(special.log_ndtr)

    def _unit_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * ops.square(z) - special.HALF_LOG_TWO_PI

    def _unit_quantile(self, p: Tensor) -> Tensor:
        return special.ndtri(p)

    def _unit_sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return random.random_normal(shape, dtype=self.dtype, seed=seed)


@closed_form(Normal)
def _normal_divergence(a: Normal, b: Normal) -> Tensor:
    ratio = ops.square(a.scale) / ops.square(b.scale)
    return 0.5 * (ops.square(b._z(a.loc)) + (ratio - 1 - ops.log(ratio)))


class Laplace(LocationScale):
    """The density `exp(-|x - loc| / scale) / (2 scale)`."""

    _unit_entropy, _unit_stddev = 1 + math.log(2), math.sqrt(2)
    _unit_log_cdf = staticmethod(special.log_cdf_laplace)

    def _unit_log_prob(self, z: Tensor) -> Tensor:
        return -ops.abs(z) - math.log(2)

    def _unit_cdf(self, z: Tensor) -> Tensor:
        return ops.exp(self._unit_log_cdf(z))

    def _unit_quantile(self, p: Tensor) -> Tensor:
        return ops.sign(0.5 - p) * ops.log(2 * ops.minimum(p, 1 - p))


class Logistic(LocationScale):
    """The distribution whose `cdf` is `sigmoid((x - loc) / scale)`."""

    _unit_entropy, _unit_stddev = 2.0, math.pi / math.sqrt(3)
    _unit_cdf = staticmethod(ops.sigmoid)

    def _unit_log_prob(self, z: Tensor) -> Tensor:
        return -z - 2 * ops.softplus(-z)

    def _unit_log_cdf(self, z: Tensor) -> Tensor:
        return -ops.softplus(-z)

    def _unit_quantile(self, p: Tensor) -> Tensor:
        return ops.log(p) - ops.log1p(-p)


class Cauchy(LocationScale):
    """The density `1 / (pi scale (1 + z**2))`, which has no moments."""

    _unit_entropy = math.log(4 * math.pi)

    def _unit_log_prob(self, z: Tensor) -> Tensor:
        return -ops.log1p(ops.square(z)) - math.log(math.pi)

    def _unit_cdf(self, z: Tensor) -> Tensor:
        return ops.atan(z) / math.pi + 0.5

    def _unit_log_cdf(self, z: Tensor) -> Tensor:
        return ops.log(self._unit_cdf(z))

    def _unit_quantile(self, p: Tensor) -> Tensor:
        return ops.tan(math.pi * (p - 0.5))

    def _mean(self) -> Tensor:
        if not self.allow_nan_stats:
            raise ValueError("The moments are undefined for the Cauchy distribution.")
        return self._spread(ops.constant(np.nan, self.dtype))

    _stddev = _mean


class StudentT(LocationScale):
    """Student's t distribution with `df` degrees of freedom."""

    _positive, _shaped = ("df",), ("df", "loc", "scale")
    df: Tensor
    _stddev: Any = Family._stddev

    def __init__(
        self,
        df: TensorLike,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        self._define(validate_args, allow_nan_stats, name, df=df, loc=loc, scale=scale)

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / ops.abs(self.scale)

    def _log_normalizer(self) -> Tensor:
        gammas = ops.lgamma(0.5 * self.df) - ops.lgamma(0.5 * (self.df + 1))
        return ops.log(ops.abs(self.scale)) + 0.5 * ops.log(math.pi * self.df) + gammas

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * (self.df + 1) * ops.log1p(ops.square(self._z(x)) / self.df) - self._log_normalizer()

    def _unit_cdf(self, z: Tensor) -> Tensor:
        x = self.df / (ops.square(z) + self.df)
        half = ops.fill(ops.shape(x), ops.constant(0.5, x.dtype))
        tail = 0.5 * ops.betainc(half * self.df, half, x)
        return ops.where_v2(z < 0, tail, 1 - tail)

    def _unit_log_cdf(self, z: Tensor) -> Tensor:
        return ops.log(self._unit_cdf(z))

    def _unit_sample(self, shape: Tensor, seed: int | None) -> Tensor:
        df = self._spread(self.df)
        chi2 = random.random_gamma(shape[:1], 0.5 * df, 0.5, self.dtype, gen_new_seed(seed, "student_t"))
        return random.random_normal(shape, dtype=self.dtype, seed=seed) / ops.sqrt(chi2 / df)

    def _entropy(self) -> Tensor:
        half = 0.5 * (self.df + 1)
        return self._spread(self._log_normalizer() + half * (ops.digamma(half) - ops.digamma(0.5 * self.df)))

    def _mean(self) -> Tensor:
        return self._beyond(1, self.df, self._spread(self.loc))

    def _mode(self) -> Tensor:
        return ops.identity(self.loc)  # TensorFlow does not spread this one over the batch.

    def _variance(self) -> Tensor:
        is_finite = self.df > 2
        excess = ops.where_v2(is_finite, self.df - 2, ops.ones_like(self.df))
        finite = self._spread(ops.square(self.scale) * self.df / excess)
        return self._beyond(1, self.df, ops.where_v2(is_finite, finite, ops.constant(np.inf, self.dtype)))


class Uniform(Family):
    """The even distribution over `[low, high)`."""

    _shaped = ("low", "high")
    low: Tensor
    high: Tensor

    def __init__(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        with ops.control_dependencies([ops.checks.assert_less(low, high)] if validate_args else []):
            self._define(validate_args, allow_nan_stats, name, low=low, high=high)

    def range(self, name: str = "range") -> Tensor:
        """`high - low`."""
        with self._name_scope(name):
            return self.high - self.low

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self.low + self.range() * random.random_uniform(self._draws(n), dtype=self.dtype, seed=seed)

    def _prob(self, x: Tensor) -> Tensor:
        outside = (x < self.low) | (x >= self.high)
        return ops.where_v2(ops.is_nan(x), x, ops.where_v2(outside, ops.zeros_like(x), 1 / self.range()))

    def _cdf(self, x: Tensor) -> Tensor:
        rising = ops.where_v2(x < self.low, ops.zeros_like(x), (x - self.low) / self.range())
        return ops.where_v2(x >= self.high, ops.ones_like(x), rising)

    def _entropy(self) -> Tensor:
        return ops.log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _stddev(self) -> Tensor:
        return self.range() / math.sqrt(12)
