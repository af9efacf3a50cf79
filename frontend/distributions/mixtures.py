"""Weighted mixtures of distributions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions.arguments import gen_new_seed
from graphlift.frontend.distributions.base import NOT_REPARAMETERIZED, Distribution, Family
from graphlift.frontend.distributions.classes import Categorical
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.tensor_shape import TensorShape


class _Mixed(Family):
    """A subclass has `_each`, which gives a method's results with the components along `axis`."""

    _sampling = NOT_REPARAMETERIZED
    _choice: Categorical
    _typical: Distribution
    _each: Any

    def _event_shape(self) -> Any:
        return self._typical.event_shape

    def _event_shape_tensor(self) -> Any:
        return self._typical.event_shape_tensor()

    def _axis(self) -> Tensor:
        """The axis of the components, which is the one before those of the event."""
        return -1 - ops.size(self.event_shape_tensor())

    def _weighted(self, weights: Tensor, values: Tensor, more: int = 0) -> Tensor:
        axis = self._axis() - more
        weights = ops.reshape(weights, ops.sizes(ops.shape(weights), ops.ones([-1 - axis], dtypes.int32)))
        return ops.reduce_sum(ops.cast(weights, values.dtype) * values, axis)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        draws = self._draw_each(n, seed)
        logits = self._choice.logits + ops.zeros(
            ops.sizes(self.batch_shape_tensor(), 1), self._choice.logits.dtype
        )
        chosen = Categorical(logits).sample(n, gen_new_seed(seed, "mixture"))
        return self._weighted(ops.one_hot(chosen, self._choice.event_size), draws)

    def _draw_each(self, n: Tensor, seed: int | None) -> Tensor:
        raise NotImplementedError

    def _log_mixed(self, method: str, x: Tensor) -> Tensor:
        return ops.reduce_logsumexp(self._each(method, -1, x) + ops.log_softmax(self._choice.logits), -1)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_mixed("log_prob", x)

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._log_mixed("log_cdf", x)

    def _mean(self) -> Tensor:
        return self._weighted(self._choice.probs, self._each("mean", self._axis()))

    def _offsets(self) -> Tensor:
        return self._each("mean", self._axis()) - ops.expand_dims(self._mean(), self._axis())

    def _variance(self) -> Tensor:
        return self._weighted(
            self._choice.probs, self._each("variance", self._axis()) + ops.square(self._offsets())
        )

    def _covariance(self) -> Tensor:
        if self.event_shape.rank not in (None, 1):
            raise NotImplementedError("covariance is implemented only for events that are vectors")
        between = self._offsets()[..., None] * self._offsets()[..., None, :]
        return self._weighted(self._choice.probs, self._each("covariance", -3) + between, 1)


class MixtureSameFamily(_Mixed):
    """A mixture of the distributions along the last batch axis of `components_distribution`."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        self.mixture_distribution = self._choice = choice = mixture_distribution
        self.components_distribution = self._typical = parts = components_distribution
        if choice.batch_shape.rank and not choice.batch_shape.is_compatible_with(self._batch_shape()):
            raise ValueError(
                f"`mixture_distribution.batch_shape` ({choice.batch_shape}) is not compatible with "
                f"`components_distribution.batch_shape` ({parts.batch_shape})"
            )
        if not choice.logits.shape[-1].is_compatible_with(parts.batch_shape[-1]):
            raise ValueError(
                f"`mixture_distribution components` ({choice.logits.shape[-1]}) does not equal "
                f"`components_distribution.batch_shape[-1]` ({parts.batch_shape[-1]})"
            )
        self._begin(
            parts.dtype, validate_args, allow_nan_stats, name, choice._graph_parents + parts._graph_parents
        )

    def _batch_shape(self) -> Any:
        return self._typical.batch_shape.with_rank_at_least(1)[:-1]

    def _batch_shape_tensor(self) -> Any:
        return self._typical.batch_shape_tensor()[:-1]

    def _each(self, method: str, axis: Any, *values: Tensor) -> Tensor:
        return getattr(self._typical, method)(*(ops.expand_dims(x, self._axis()) for x in values))

    def _draw_each(self, n: Tensor, seed: int | None) -> Tensor:
        return self._typical.sample(n, seed)


class Mixture(_Mixed):
    """A mixture of a list of distributions. `use_static_graph` is a hint: all are always sampled."""

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        if not isinstance(cat, Categorical):
            raise TypeError(f"cat must be a Categorical distribution, but saw: {cat}")
        if not components:
            raise ValueError("components must be a non-empty list or tuple")
        if not all(
            isinstance(part, Distribution) and part.dtype == components[0].dtype for part in components
        ):
            raise TypeError(
                f"components must be Distribution instances of the same dtype, but saw: {components}"
            )
        if cat.logits.shape[-1].value != len(components):
            raise ValueError(
                f"cat.num_classes != len(components): {cat.logits.shape[-1]} vs. {len(components)}"
            )
        self.cat = self._choice = cat
        self.components, self.num_components, self._typical = list(components), len(components), components[0]
        functools.reduce(TensorShape.merge_with, (part.event_shape for part in components))
        self._static_batch = functools.reduce(
            TensorShape.merge_with, (part.batch_shape for part in [cat, *components])
        )
        parents = [parent for part in [cat, *components] for parent in part._graph_parents]
        self._begin(components[0].dtype, validate_args, allow_nan_stats, name, parents)

    def _batch_shape(self) -> Any:
        return self._static_batch

    def _batch_shape_tensor(self) -> Any:
        return self.cat.batch_shape_tensor()

    def _stacked(self, results: list[Tensor], axis: Any) -> Tensor:
        return ops.concat([ops.expand_dims(x, axis) for x in results], axis)

    def _each(self, method: str, axis: Any, *values: Tensor) -> Tensor:
        return self._stacked([getattr(part, method)(*values) for part in self.components], axis)

    def _draw_each(self, n: Tensor, seed: int | None) -> Tensor:
        draws = [part.sample(n, gen_new_seed(seed, f"part {i}")) for i, part in enumerate(self.components)]
        return self._stacked(draws, self._axis())

    def entropy_lower_bound(self, name: str = "entropy_lower_bound") -> Tensor:
        """The weighted mean of the components' entropies."""
        with self._name_scope(name):
            return ops.reduce_sum(self.cat.probs * self._each("entropy", -1), -1)
