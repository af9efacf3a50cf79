"""Distributions that are drawn from gamma variates."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.distributions.arguments import gen_new_seed
from graphlift.frontend.distributions.base import Family
from graphlift.frontend.distributions.divergence import closed_form
from graphlift.frontend.distributions.location_scale import open_uniform
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.random import random_gamma


class Gamma(Family):
    """The density proportional to `x**(concentration - 1) exp(-rate x)`."""

    _positive = ("concentration", "rate")
    _shaped: Any = _positive
    concentration: Tensor
    rate: Tensor

    def __init__(
        self,
        concentration: TensorLike,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        self._define(validate_args, allow_nan_stats, name, concentration=concentration, rate=rate)

    def _support(self, x: Tensor) -> list[Any]:
        return [checks.assert_positive(x)]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        a, x = self.concentration, self._valid(x)
        return ops.xlogy(a - 1, x) - self.rate * x - (ops.lgamma(a) - a * ops.log(self.rate))

    def _cdf(self, x: Tensor) -> Tensor:
        return ops.igamma(self.concentration, self.rate * self._valid(x))

    def _entropy(self) -> Tensor:
        a = self.concentration
        return a - ops.log(self.rate) + ops.lgamma(a) + (1 - a) * ops.digamma(a)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self.concentration / ops.square(self.rate)

    def _mode(self) -> Tensor:
        return self._beyond(1, self.concentration, (self.concentration - 1) / self.rate)


@closed_form(Gamma)
def _gamma_divergence(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    of_rates = b * (ops.log(p.rate) - ops.log(q.rate)) + a * (q.rate / p.rate - 1)
    return (a - b) * ops.digamma(a) + ops.lgamma(b) - ops.lgamma(a) + of_rates


class Exponential(Gamma):
    """The density `rate exp(-rate x)`."""

    _shaped = ("rate",)

    def __init__(
        self,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        rate = ops.tensor(rate, name="rate")
        super().__init__(ops.ones([], rate.dtype), rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return -ops.log(open_uniform(self._draws(n), self.dtype, seed)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * self._valid(x)


class Chi2(Gamma):
    """The sum of `df` squared standard normals."""

    _shaped = ("df",)

    def __init__(
        self, df: TensorLike, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Chi2"
    ) -> None:
        self.df = ops.tensor(df, name="df")
        super().__init__(
            0.5 * self.df, ops.constant(0.5, self.df.dtype), validate_args, allow_nan_stats, name
        )


class Beta(Family):
    """The density proportional to `x**(concentration1 - 1) (1 - x)**(concentration0 - 1)` on (0, 1)."""

    _positive = _shaped = ("concentration1", "concentration0")
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: TensorLike = None,
        concentration0: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        given = {"concentration1": concentration1, "concentration0": concentration0}
        self._define(validate_args, allow_nan_stats, name, **given)
        self.total_concentration = self.concentration1 + self.concentration0

    def _support(self, x: Tensor) -> list[Any]:
        below = checks.assert_less(x, ops.ones([], x.dtype), message="sample must be less than `1`.")
        return [checks.assert_positive(x, message="sample must be positive"), below]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        ones = random_gamma([n], self._spread(self.concentration1), None, self.dtype, seed)
        zeros = random_gamma(
            [n], self._spread(self.concentration0), None, self.dtype, gen_new_seed(seed, "beta")
        )
        return ones / (ones + zeros)

    def _log_normalizer(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(self.total_concentration)

    def _log_prob(self, x: Tensor) -> Tensor:
        a, b, x = self.concentration1, self.concentration0, self._valid(x)
        return ops.xlogy(a - 1, x) + (b - 1) * ops.log1p(-x) - self._log_normalizer()

    def _cdf(self, x: Tensor) -> Tensor:
        ones = self._spread(ops.ones_like(x))
        return ops.betainc(self.concentration1 * ones, self.concentration0 * ones, x * ones)

    def _expected_log(self, of_x: Any, of_complement: Any) -> Tensor:
        """The expected value of `of_x log(x) + of_complement log(1 - x)`."""
        parts = of_x * ops.digamma(self.concentration1) + of_complement * ops.digamma(self.concentration0)
        return parts - (of_x + of_complement) * ops.digamma(self.total_concentration)

    def _entropy(self) -> Tensor:
        return self._log_normalizer() - self._expected_log(self.concentration1 - 1, self.concentration0 - 1)

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (1 + self.total_concentration)

    def _mode(self) -> Tensor:
        least = ops.minimum(self.concentration1, self.concentration0)
        return self._beyond(1, least, (self.concentration1 - 1) / (self.total_concentration - 2))


@closed_form(Beta)
def _beta_divergence(p: Beta, q: Beta) -> Tensor:
    expected = p._expected_log(p.concentration1 - q.concentration1, p.concentration0 - q.concentration0)
    return q._log_normalizer() - p._log_normalizer() + expected


def class_covariance(probs: Tensor) -> Tensor:
    """The covariance of a one-hot draw."""
    return ops.matrix_set_diag(-probs[..., None] * probs[..., None, :], probs * (1 - probs))


class Dirichlet(Family):
    """The density proportional to `prod(x**(concentration - 1))` on the simplex."""

    _positive = _vectors = ("concentration",)
    concentration: Tensor

    def __init__(
        self,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        concentration = ops.tensor(concentration, name="concentration")
        if validate_args:
            ranked = checks.assert_rank_at_least(concentration, 1)
            classes = checks.assert_less(1, ops.shape(concentration)[-1], message="It must have 2 classes.")
            concentration = ops.checked(concentration, [ranked, classes])
        self._define(validate_args, allow_nan_stats, name, concentration=concentration)
        self.total_concentration = ops.reduce_sum(self.concentration, -1)

    def _support(self, x: Tensor) -> list[Any]:
        message = "sample last-dimension must sum to `1`"
        total = checks.assert_near(ops.ones([], x.dtype), ops.reduce_sum(x, -1), message=message)
        return [checks.assert_positive(x, message="samples must be positive"), total]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        draws = random_gamma([n], self.concentration, None, self.dtype, seed)
        return draws / ops.reduce_sum(draws, -1, True)

    def _log_prob(self, x: Tensor) -> Tensor:
        powers = ops.xlogy(self.concentration - 1, self._valid(x))
        return ops.reduce_sum(powers, -1) - ops.lbeta(self.concentration)

    def _expected_log(self, weights: Tensor) -> Tensor:
        logs = ops.digamma(self.concentration) - ops.digamma(self.total_concentration)[..., None]
        return ops.reduce_sum(weights * logs, -1)

    def _entropy(self) -> Tensor:
        return ops.lbeta(self.concentration) - self._expected_log(self.concentration - 1)

    def _mean(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (1 + self.total_concentration[..., None])

    def _covariance(self) -> Tensor:
        return class_covariance(self._mean()) / (1 + self.total_concentration[..., None, None])

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        least = ops.reduce_min(self.concentration, -1, True)
        return self._beyond(1, least, excess / ops.reduce_sum(excess, -1, True))


@closed_form(Dirichlet)
def _dirichlet_divergence(p: Dirichlet, q: Dirichlet) -> Tensor:
    normalizers = ops.lbeta(q.concentration) - ops.lbeta(p.concentration)
    return p._expected_log(p.concentration - q.concentration) + normalizers
