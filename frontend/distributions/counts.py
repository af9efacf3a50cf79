"""Distributions of counts."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions import arguments
from graphlift.frontend.distributions.base import NOT_REPARAMETERIZED, Family
from graphlift.frontend.distributions.classes import OfLogits, draw_classes
from graphlift.frontend.distributions.gamma import class_covariance
from graphlift.frontend.distributions.special import log_combinations
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks, random
from graphlift.frontend.ops import primitives as ops


def _counts(x: TensorLike, validate_args: bool) -> Tensor:
    return arguments.embed_check_nonnegative_integer_form(x) if validate_args else ops.tensor(x)


def _tally(logits: Tensor, trials: Tensor, seed: int | None) -> Tensor:
    """For each row of `logits`, how often each class comes up in its number of `trials`."""
    rows, classes = ops.reshape(logits, [-1, ops.shape(logits)[-1]]), ops.shape(logits)[-1]
    trials = ops.reshape(ops.broadcast_to(ops.cast(trials, dtypes.int32), ops.shape(logits)[:-1]), [-1])
    most = ops.maximum(ops.reduce_max(trials), 0)
    cells = draw_classes(rows, most, seed) + ops.range(ops.size(trials)) * classes
    counted = ops.cast(ops.range(most)[:, None] < trials, logits.dtype)
    return ops.reshape(ops.unsorted_segment_sum(counted, cells, ops.size(rows)), ops.shape(logits))


class _Trials(Family):
    """How often each class comes up in `total_count` trials."""

    _sampling = NOT_REPARAMETERIZED
    total_count: Tensor
    _shares: Any

    def _support(self, x: Tensor) -> list[Any]:
        message = "counts must sum to `self.total_count`: their last-dimension must sum to `self.total_count`"
        return [checks.assert_equal(self.total_count, ops.reduce_sum(_counts(x, True), -1), message=message)]

    def _trials(self) -> Tensor:
        return self.total_count[..., None]

    def _dispersion(self) -> Tensor:
        return self._trials()

    def _mean(self) -> Tensor:
        return self._trials() * self._shares()

    def _variance(self) -> Tensor:
        return self._dispersion() * self._shares() * (1 - self._shares())

    def _covariance(self) -> Tensor:
        spread = ops.sqrt(self._dispersion())
        return spread[..., None] * spread[..., None, :] * class_covariance(self._shares())


class Multinomial(_Trials, OfLogits):
    """The counts of `total_count` independent draws from a Categorical."""

    _vectors = ("logits",)

    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        total_count = _counts(total_count, validate_args)
        self._define_odds(logits, probs, validate_args, allow_nan_stats, name, total_count=total_count)

    def _shares(self) -> Tensor:
        return self.probs

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return _tally(ops.broadcast_to(self.logits, self._draws(n)), self.total_count, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._valid(x)
        return ops.reduce_sum(x * ops.log_softmax(self.logits), -1) + log_combinations(self.total_count, x)


class DirichletMultinomial(_Trials):
    """A Multinomial whose probabilities are drawn from a Dirichlet."""

    _vectors = _positive = ("concentration",)
    concentration: Tensor

    def __init__(
        self,
        total_count: TensorLike,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        if validate_args:
            concentration = arguments.embed_check_categorical_event_shape(concentration)
        self._define(validate_args, allow_nan_stats, name, concentration=concentration)
        self.total_count = _counts(total_count, validate_args)
        self.total_concentration = ops.reduce_sum(self.concentration, -1)

    def _shares(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _trials(self) -> Tensor:
        """In TensorFlow's statistics here, `total_count` lines up with the classes, not the batch."""
        return self.total_count

    def _dispersion(self) -> Tensor:
        total = self.total_concentration[..., None]
        return self._trials() * (self._trials() + total) / (1 + total)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        weights = random.random_gamma([n], self._spread(self.concentration), None, self.dtype, seed)
        return _tally(ops.log(weights), self.total_count, arguments.gen_new_seed(seed, "trials"))

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._valid(x)
        ordered = ops.lbeta(self.concentration + x) - ops.lbeta(self.concentration)
        return ordered + log_combinations(self.total_count, x)


class Poisson(Family):
    """The number of events that come at a given `rate`."""

    _sampling, _positive = NOT_REPARAMETERIZED, ("rate",)
    rate: Tensor

    def __init__(
        self,
        rate: TensorLike = None,
        log_rate: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        if (rate is None) == (log_rate is None):
            raise ValueError("Must specify exactly one of `rate` and `log_rate`.")
        self._define(validate_args, allow_nan_stats, name, rate=ops.exp(log_rate) if rate is None else rate)
        self.log_rate = ops.tensor(log_rate) if rate is None else ops.log(self.rate)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random.random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = _counts(x, self.validate_args)
        return x * self.log_rate - ops.lgamma(1 + x) - self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return ops.igammac(1 + _counts(x, self.validate_args), self.rate)

    def _mean(self) -> Tensor:
        return ops.identity(self.rate)

    _variance = _mean

    def _mode(self) -> Tensor:
        return ops.floor(self.rate)
