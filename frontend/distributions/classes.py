"""Distributions of one choice among classes, and their continuous relaxation."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions import arguments
from graphlift.frontend.distributions.base import FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED, Family
from graphlift.frontend.distributions.divergence import closed_form
from graphlift.frontend.distributions.gamma import class_covariance
from graphlift.frontend.distributions.location_scale import open_uniform
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks, random
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.nn import losses


def _together(*tensors: Tensor) -> list[Tensor]:
    """Two tensors, broadcast to one shape."""
    x, y = tensors
    if x.shape.is_fully_defined() and x.shape == y.shape:
        return [x, y]
    return [x + ops.zeros_like(y, x.dtype), y + ops.zeros_like(x, y.dtype)]


def draw_classes(logits: Tensor, n: Tensor, seed: int | None) -> Tensor:
    """`n` int32 draws for each row of `logits`, along a new first axis."""
    rows = ops.reshape(logits, [-1, ops.shape(logits)[-1]])
    draws = ops.transpose(random.categorical(rows, n, dtypes.int32, seed))
    return ops.reshape(draws, ops.sizes(n, ops.shape(logits)[:-1]))


class OfLogits(Family):
    """A distribution that is given either `logits` or `probs`, and has both."""

    _sampling = NOT_REPARAMETERIZED
    logits: Tensor

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._define_odds(logits, probs, validate_args, allow_nan_stats, name, dtype)

    def _define_odds(self, logits: Any, probs: Any, validate_args: bool, *rest: Any, **others: Any) -> None:
        logits, self.probs = arguments.get_logits_and_probs(logits, probs, bool(self._vectors), validate_args)
        self._define(validate_args, *rest, logits=logits, **others)


class Bernoulli(OfLogits):
    """1 with probability `probs`, and otherwise 0."""

    _shaped = ("logits",)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        uniform = random.random_uniform(self._draws(n), dtype=self.probs.dtype, seed=seed)
        return ops.cast(uniform < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            x = arguments.embed_check_integer_casting_closed(x, dtypes.bool)
        labels, logits = _together(ops.cast(x, self.logits.dtype), self.logits)
        return -losses.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _entropy(self) -> Tensor:
        return self.logits * ops.sigmoid(-self.logits) + ops.softplus(-self.logits)

    def _mean(self) -> Tensor:
        return ops.identity(self.probs)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return ops.cast(self.probs > 0.5, self.dtype)


@closed_form(Bernoulli)
def _bernoulli_divergence(a: Bernoulli, b: Bernoulli) -> Tensor:
    outcomes = (a.logits, b.logits), (-a.logits, -b.logits)
    return ops.add_n([ops.sigmoid(p) * (ops.softplus(-q) - ops.softplus(-p)) for p, q in outcomes])


class _OverClasses(OfLogits):
    _vectors = ("logits",)

    @property
    def event_size(self) -> Tensor:
        """The number of classes."""
        return ops.shape(self.logits)[-1]


class Categorical(_OverClasses):
    """The index of a class, drawn with the probabilities along the last axis."""

    def _event_shape(self) -> Any:
        return []

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return ops.cast(draw_classes(self.logits, n, seed), self.dtype)

    def _index(self, k: Tensor) -> Tensor:
        k = arguments.embed_check_integer_casting_closed(k, dtypes.int32) if self.validate_args else k
        return k if k.dtype.base_dtype in dtypes.INDEX else ops.cast(k, dtypes.int32)

    def _log_prob(self, k: Tensor) -> Tensor:
        k, logits = self._index(k), self.logits
        if not (k.shape.is_fully_defined() and k.shape == self.batch_shape):
            logits += ops.zeros_like(k, logits.dtype)[..., None]
            k += ops.zeros(ops.shape(logits)[:-1], k.dtype)
        return -losses.sparse_softmax_cross_entropy_with_logits(labels=k, logits=logits)

    def _cdf(self, k: Tensor) -> Tensor:
        """As in TensorFlow, the class `k` itself is left out."""
        below = ops.range(self.event_size) < ops.cast(self._index(k), dtypes.int32)[..., None]
        return ops.reduce_sum(ops.where_v2(below, self.probs, ops.zeros_like(self.probs)), -1)

    def _entropy(self) -> Tensor:
        return -ops.reduce_sum(ops.log_softmax(self.logits) * self.probs, -1)

    def _mode(self) -> Tensor:
        return ops.cast(ops.argmax(self.logits, -1), self.dtype)


class OneHotCategorical(_OverClasses):
    """A Categorical whose draws are one-hot vectors."""

    _entropy = Categorical._entropy

    def _support(self, x: Tensor) -> list[Any]:
        total = checks.assert_near(ops.reduce_sum(x, -1), 1, message="A one-hot sample must sum to 1")
        return [checks.assert_non_negative(x), total]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return ops.one_hot(draw_classes(self.logits, n, seed), self.event_size, dtype=self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        labels, logits = _together(self._valid(ops.cast(x, self.logits.dtype)), self.logits)
        # This loss passes no gradient to the sample, which straight-through estimators count on.
        return -losses.softmax_cross_entropy_with_logits(labels=labels, logits=logits)

    def _mode(self) -> Tensor:
        return ops.one_hot(ops.argmax(self.logits, -1), self.event_size, dtype=self.dtype)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _covariance(self) -> Tensor:
        return class_covariance(self.probs)


def _class_divergence(a: OfLogits, b: OfLogits) -> Tensor:
    return ops.reduce_sum(ops.softmax(a.logits) * (ops.log_softmax(a.logits) - ops.log_softmax(b.logits)), -1)


closed_form(Categorical)(_class_divergence)
closed_form(OneHotCategorical)(_class_divergence)


class ExpRelaxedOneHotCategorical(_OverClasses):
    """The logarithm of a Gumbel-softmax draw."""

    _sampling, _positive = FULLY_REPARAMETERIZED, ("temperature",)
    temperature: Tensor

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        given = [ops.tensor(x) for x in (logits, probs) if x is not None]
        temperature = ops.cast(temperature, given[0].dtype.base_dtype) if given else temperature
        self._define_odds(logits, probs, validate_args, allow_nan_stats, name, dtype, temperature=temperature)

    def _support(self, x: Tensor) -> list[Any]:
        total = checks.assert_near(ops.zeros([], x.dtype), ops.reduce_logsumexp(x, -1))
        return [checks.assert_non_positive(x), total]

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        gumbel = -ops.log(-ops.log(open_uniform(self._draws(n), self.dtype, seed)))
        return ops.log_softmax((gumbel + self.logits) / self.temperature[..., None])

    def _log_prob(self, x: Tensor) -> Tensor:
        k = ops.cast(self.event_size, x.dtype)
        scores = ops.log_softmax(self.logits - self._valid(x) * self.temperature[..., None])
        return ops.lgamma(k) + (k - 1) * ops.log(self.temperature) + ops.reduce_sum(scores, -1)
