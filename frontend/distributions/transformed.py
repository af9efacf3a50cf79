"""Distributions that are another one, mapped through a bijector or regrouped."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions import arguments, bijectors
from graphlift.frontend.distributions.base import Distribution, Family
from graphlift.frontend.distributions.classes import ExpRelaxedOneHotCategorical
from graphlift.frontend.distributions.divergence import closed_form, kl_divergence
from graphlift.frontend.distributions.location_scale import Logistic
from graphlift.frontend.distributions.tensors import last_axes, rotate_transpose
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.tensor_shape import TensorShape


def _rank(sizes: Tensor) -> Any:
    return ops.size(sizes) if sizes.static.size is None else sizes.static.size


class _Derived(Family):
    def _wrap(self, inner: Distribution, validate_args: bool, name: str) -> None:
        self.distribution, self._sampling = inner, inner.reparameterization_type
        self._begin(inner.dtype, validate_args, inner.allow_nan_stats, name, inner._graph_parents)


class TransformedDistribution(_Derived):
    """The law of `bijector.forward(X)`. A scalar X may be repeated over `batch_shape` and `event_shape`."""

    def __init__(
        self,
        distribution: Distribution,
        bijector: Any = None,
        batch_shape: TensorLike = None,
        event_shape: TensorLike = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self.bijector = bijector or bijectors.Identity(validate_args)
        self._wrap(
            distribution, validate_args, name or (bijector.name if bijector else "") + distribution.name
        )
        self._batch = self._repeats(batch_shape, distribution.batch_shape, distribution.is_scalar_batch)
        self._event = self._repeats(event_shape, distribution.event_shape, distribution.is_scalar_event)

    def _repeats(self, given: TensorLike, own: TensorShape, is_scalar: Callable[[], Tensor]) -> Any:
        if given is None or (sizes := ops.sizes(given)).static.size == 0:
            return None
        if own.rank:
            raise ValueError("base distribution not scalar")
        if own.rank is None:
            sizes = ops.checked(
                sizes, [checks.assert_equal(is_scalar(), True, message="base distribution not scalar")]
            )
        return sizes

    def _batch_shape(self) -> Any:
        return (
            self.distribution.batch_shape if self._batch is None else ops.constant_value_as_shape(self._batch)
        )

    def _batch_shape_tensor(self) -> Any:
        return self.distribution.batch_shape_tensor() if self._batch is None else self._batch

    def _event_shape(self) -> Any:
        own = (
            self.distribution.event_shape if self._event is None else ops.constant_value_as_shape(self._event)
        )
        return self.bijector.forward_event_shape(own)

    def _event_shape_tensor(self) -> Any:
        own = self.distribution.event_shape_tensor() if self._event is None else self._event
        return self.bijector.forward_event_shape_tensor(own)

    def sample(self, sample_shape: Any = (), seed: Any = None, name: str = "sample", **kwargs: Any) -> Tensor:
        """Draws. The bijector comes last, so that it knows them again in `log_prob`."""
        with self._name_scope(name, [sample_shape]):
            leading = ops.sizes(sample_shape, *([] if self._batch is None else [self._batch]))
            if self._event is None:
                x = self.distribution.sample(leading, seed, **kwargs)
            else:
                x = self.distribution.sample(ops.sizes(self._event, leading), seed, **kwargs)
                x = rotate_transpose(x, -_rank(self._event))
            return self.bijector.forward(x)

    def _log_prob(self, y: Tensor) -> Tensor:
        x = self.bijector.inverse(y)
        if self._event is None:
            total = self.distribution.log_prob(x)
        elif self.distribution.batch_shape.rank == 0:
            total = ops.reduce_sum(self.distribution.log_prob(x), last_axes(_rank(self._event)))
        else:
            x += ops.zeros(ops.sizes(self.batch_shape_tensor(), self._event), x.dtype)
            each = self.distribution.log_prob(rotate_transpose(x, _rank(self._event)))
            total = ops.reduce_sum(each, ops.range(_rank(self._event)))
        return total + self.bijector.inverse_log_det_jacobian(y, _rank(self.event_shape_tensor()))

    def _inner(self, method: str) -> Any:
        if self._event is not None:
            raise NotImplementedError(f"{method} is not implemented when overriding event_shape")
        return getattr(self.distribution, method)

    # As in TensorFlow, these take the bijector to be increasing.
    def _cdf(self, y: Tensor) -> Tensor:
        return self._inner("cdf")(self.bijector.inverse(y))

    def _log_cdf(self, y: Tensor) -> Tensor:
        return self._inner("log_cdf")(self.bijector.inverse(y))

    def _survival_function(self, y: Tensor) -> Tensor:
        return self._inner("survival_function")(self.bijector.inverse(y))

    def _log_survival_function(self, y: Tensor) -> Tensor:
        return self._inner("log_survival_function")(self.bijector.inverse(y))

    def _quantile(self, p: Tensor) -> Tensor:
        return self.bijector.forward(self._inner("quantile")(p))

    def _entropy(self) -> Tensor:
        if not self.bijector.is_constant_jacobian:
            raise NotImplementedError(
                "entropy is not implemented unless the bijector has a constant Jacobian"
            )
        copies = ops.cast(1 if self._event is None else ops.reduce_prod(self._event), self.dtype)
        own = self.distribution.entropy() * copies * ops.ones(self.batch_shape_tensor(), self.dtype)
        anywhere = ops.zeros(ops.sizes(self.batch_shape_tensor(), self.event_shape_tensor()), self.dtype)
        return own - self.bijector.inverse_log_det_jacobian(anywhere, _rank(self.event_shape_tensor()))


class RelaxedBernoulli(TransformedDistribution):
    """A draw in (0, 1) that tends to a Bernoulli's as `temperature` falls."""

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        self.logits, self.probs = arguments.get_logits_and_probs(logits, probs, False, validate_args)
        temperature = ops.tensor(temperature, name="temperature")
        self.temperature = ops.checked(
            temperature, [checks.assert_positive(temperature)] if validate_args else []
        )
        noise = Logistic(self.logits / self.temperature, 1 / self.temperature, validate_args, allow_nan_stats)
        super().__init__(noise, bijectors.Sigmoid(validate_args), validate_args=validate_args, name=name)


class RelaxedOneHotCategorical(TransformedDistribution):
    """The Gumbel-softmax: a point of the simplex that tends to a one-hot draw as `temperature` falls."""

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedOneHotCategorical",
    ) -> None:
        logs = ExpRelaxedOneHotCategorical(temperature, logits, probs, dtype, validate_args, allow_nan_stats)
        super().__init__(logs, bijectors.Exp(), name=name)


def _unchanged(method: str) -> Any:
    return lambda self: getattr(self.distribution, method)()


class Independent(_Derived):
    """`distribution`, with the last axes of its batch taken as part of the event: by default, all but one."""

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: TensorLike = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._wrap(distribution, validate_args, name or f"Independent{distribution.name}")
        rank = _rank(distribution.batch_shape_tensor())
        count = ops.maximum(rank - 1, 0) if reinterpreted_batch_ndims is None else reinterpreted_batch_ndims
        self.reinterpreted_batch_ndims = count = ops.tensor(count, dtypes.int32)
        self._kept = rank - count
        message = "reinterpreted_batch_ndims cannot exceed the rank of the distribution's batch"
        if self._kept.static.value is None:
            self._kept = ops.checked(self._kept, [checks.assert_non_negative(self._kept, message=message)])
        elif self._kept.static.value < 0:
            raise ValueError(message)

    def _batch_shape(self) -> Any:
        kept = ops.constant_value(self._kept)
        return None if kept is None else self.distribution.batch_shape[: int(kept)]

    def _event_shape(self) -> Any:
        kept, inner = ops.constant_value(self._kept), self.distribution
        return None if kept is None else inner.batch_shape[int(kept) :].concatenate(inner.event_shape)

    def _batch_shape_tensor(self) -> Any:
        return self.distribution.batch_shape_tensor()[: self._kept]

    def _event_shape_tensor(self) -> Any:
        return ops.sizes(
            self.distribution.batch_shape_tensor()[self._kept :], self.distribution.event_shape_tensor()
        )

    def _total(self, each: Tensor) -> Tensor:
        return ops.reduce_sum(each, last_axes(self.reinterpreted_batch_ndims))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self.distribution.sample(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._total(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._total(self.distribution.entropy())

    _mean, _mode, _variance, _stddev = map(_unchanged, ("mean", "mode", "variance", "stddev"))


@closed_form(Independent)
def _independent_divergence(a: Independent, b: Independent) -> Tensor:
    if not a.event_shape.is_compatible_with(b.event_shape):
        raise ValueError("Event shapes do not match.")
    if not a.distribution.event_shape.is_compatible_with(b.distribution.event_shape):
        raise NotImplementedError("KL between Independents with different event shapes not supported.")
    return a._total(kl_divergence(a.distribution, b.distribution))
