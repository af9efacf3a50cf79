"""Distribution, which users subclass, and Family, which derives shapes and checks from parameters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.distributions import divergence
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.tensor_shape import TensorShape


class ReparameterizationType:
    """Says whether gradients flow from a distribution's samples to its parameters."""

    def __init__(self, rep_type: str) -> None:
        self._rep_type = rep_type

    def __repr__(self) -> str:
        return f"<Reparameterization Type: {self._rep_type}>"


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")


def _public(method: str, doc: str, source: str = "", derive: Any = None, of_value: bool = True) -> Any:
    """A method that calls the hook `_<method>`, or failing that derives its result from the hook `source`."""

    def call(self: Distribution, *values: Any, **kwargs: Any) -> Any:
        try:
            return getattr(self, f"_{method}")(*values, **kwargs)
        except NotImplementedError as missing:
            if not source:
                raise
            try:
                return derive(getattr(self, source)(*values, **kwargs))
            except NotImplementedError:
                raise missing from None

    def function(self: Distribution, value: TensorLike, name: str = method, **kwargs: Any) -> Any:
        with self._name_scope(name, [value]):
            return call(self, ops.tensor(value, name="value", dtype_hint=self.dtype), **kwargs)

    def statistic(self: Distribution, name: str = method) -> Any:
        with self._name_scope(name):
            return call(self)

    chosen = function if of_value else statistic
    chosen.__name__, chosen.__doc__ = method, doc
    return chosen


def _absent(method: str) -> Any:
    def hook(self: Any, *_: Any) -> Any:
        raise NotImplementedError(f"{method} is not implemented: {type(self).__name__}")

    return hook


class Distribution:
    """A batch of probability distributions. A subclass defines the hooks `_log_prob`, `_sample_n`, ..."""

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: list[Any] | None = None,
        name: str | None = None,
    ) -> None:
        self._graph_parents = graph_parents or []
        for index, parent in enumerate(self._graph_parents):
            if not is_tensor(parent):
                raise ValueError(f"Graph parent item {index} is not a Tensor; {parent}.")
        with ops.name_scope(name or type(self).__name__) as self._name:
            self._dtype, self._reparameterization_type = dtype, reparameterization_type
        self._validate_args, self._allow_nan_stats = validate_args, allow_nan_stats
        self._parameters = parameters or {}

    name: Any = property(attrgetter("_name"))
    dtype: Any = property(attrgetter("_dtype"))
    reparameterization_type: Any = property(attrgetter("_reparameterization_type"))
    validate_args: Any = property(attrgetter("_validate_args"))
    allow_nan_stats: Any = property(attrgetter("_allow_nan_stats"))

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that this distribution was made with."""
        return {k: v for k, v in self._parameters.items() if k != "self" and not k.startswith("__")}

    def copy(self, **override_parameters_kwargs: Any) -> Distribution:
        """Another distribution of this class, with some arguments changed."""
        return type(self)(**self.parameters | override_parameters_kwargs)

    def _name_scope(self, name: str | None = None, values: list[Any] | None = None) -> ops.name_scope:
        full = name if name and name.endswith("/") else f"{self.name}{name or ''}"
        return _Rooted(full, None, [*(values or []), *self._graph_parents])

    @classmethod
    def param_shapes(cls, sample_shape: TensorLike, name: str = "DistributionParamShapes") -> dict[str, Any]:
        """The shape of each parameter that makes one sample have `sample_shape`."""
        with ops.name_scope(name, values=[sample_shape]):
            return cls._param_shapes(sample_shape)

    @classmethod
    def param_static_shapes(cls, sample_shape: Any) -> dict[str, TensorShape]:
        """`param_shapes`, as TensorShapes."""
        found = {name: ops.constant_value(shape) for name, shape in cls.param_shapes(sample_shape).items()}
        if any(sizes is None for sizes in found.values()):
            raise ValueError("sample_shape must be a fully-defined TensorShape or list/tuple")
        return {name: TensorShape(sizes) for name, sizes in found.items()}

    @classmethod
    def _param_shapes(cls, sample_shape: TensorLike) -> dict[str, Any]:
        raise NotImplementedError("_param_shapes not implemented")

    def _batch_shape(self) -> Any:
        return TensorShape(None)

    def _event_shape(self) -> Any:
        return TensorShape(None)

    @property
    def batch_shape(self) -> TensorShape:
        """The shape of the batch of independent distributions."""
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        """The shape of one draw from one distribution of the batch."""
        return TensorShape(self._event_shape())

    def _sizes(self, static: TensorShape, dynamic: Callable[[], Any], name: str) -> Tensor:
        with self._name_scope(name):
            return ops.tensor(static.as_list() if static.is_fully_defined() else dynamic(), dtypes.int32)

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """`batch_shape` when the graph runs."""
        return self._sizes(self.batch_shape, self._batch_shape_tensor, name)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        """`event_shape` when the graph runs."""
        return self._sizes(self.event_shape, self._event_shape_tensor, name)

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        """Whether `batch_shape` is []."""
        with self._name_scope(name):
            return ops.equal(ops.size(self.batch_shape_tensor()), 0)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        """Whether `event_shape` is []."""
        with self._name_scope(name):
            return ops.equal(ops.size(self.event_shape_tensor()), 0)

    def sample(self, sample_shape: Any = (), seed: Any = None, name: str = "sample", **kwargs: Any) -> Tensor:
        """Draws, of shape `sample_shape + batch_shape + event_shape`."""
        with self._name_scope(name, [sample_shape]):
            leading = ops.sizes(sample_shape)
            draws = self._sample_n(ops.reduce_prod(leading), seed, **kwargs)
            draws = ops.reshape(draws, ops.sizes(leading, ops.shape(draws)[1:]))
            known = ops.constant_value_as_shape(leading)
            draws.set_shape(known.concatenate(self.batch_shape).concatenate(self.event_shape))
            return draws

    log_prob = _public("log_prob", "The logarithm of the density or mass at `value`.", "_prob", ops.log)
    prob = _public("prob", "The density or mass at `value`.", "_log_prob", ops.exp)
    log_cdf = _public("log_cdf", "log P(X <= value).", "_cdf", ops.log)
    cdf = _public("cdf", "P(X <= value).", "_log_cdf", ops.exp)
    log_survival_function = _public(
        "log_survival_function", "log P(X > value).", "cdf", lambda p: ops.log1p(-p)
    )
    survival_function = _public("survival_function", "P(X > value).", "cdf", lambda p: 1.0 - p)
    quantile = _public("quantile", "The inverse of `cdf`.")
    entropy = _public("entropy", "The entropy, in nats.", of_value=False)
    mean = _public("mean", "The expected value.", of_value=False)
    mode = _public("mode", "The most likely value.", of_value=False)
    variance = _public("variance", "The variance of each entry.", "_stddev", ops.square, False)
    stddev = _public("stddev", "The standard deviation of each entry.", "_variance", ops.sqrt, False)
    covariance = _public("covariance", "The covariance matrix of the entries of an event.", of_value=False)

    _batch_shape_tensor, _event_shape_tensor = _absent("batch_shape_tensor"), _absent("event_shape_tensor")
    _sample_n, _log_prob, _prob = _absent("sample_n"), _absent("log_prob"), _absent("prob")
    _log_cdf, _cdf, _quantile = _absent("log_cdf"), _absent("cdf"), _absent("quantile")
    _log_survival_function = _absent("log_survival_function")
    _survival_function = _absent("survival_function")
    _entropy, _mean, _mode = _absent("entropy"), _absent("mean"), _absent("mode")
    _variance, _stddev, _covariance = _absent("variance"), _absent("stddev"), _absent("covariance")

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """KL(self || other)."""
        with self._name_scope(name):
            return self._kl_divergence(other)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """The expected value, under this distribution, of `-other.log_prob`."""
        with self._name_scope(name):
            return self._cross_entropy(other)

    def _kl_divergence(self, other: Distribution) -> Tensor:
        return divergence.kl_divergence(self, other, self.allow_nan_stats)

    def _cross_entropy(self, other: Distribution) -> Tensor:
        return divergence.cross_entropy(self, other, self.allow_nan_stats)

    def __repr__(self) -> str:
        return (
            f"<tfp.distributions.{type(self).__name__} '{self.name}' batch_shape={self.batch_shape} "
            f"event_shape={self.event_shape} dtype={self.dtype.name}>"
        )


class _Rooted(ops.name_scope):
    """A new scope whose name starts from the root, wherever it is opened."""

    def __enter__(self) -> str:
        self._root = ops.name_scope("", None, self._values)
        self._root.__enter__()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._root.__exit__()


class Family(Distribution):
    """A distribution whose constructor hands its parameters to `_define`, which makes them attributes."""

    _sampling = FULLY_REPARAMETERIZED
    _vectors: Collection[str] = ()
    """The parameters whose last axis runs over classes, and is no part of the batch."""
    _positive: Collection[str] = ()
    """The parameters that `validate_args` holds to be positive."""
    _shaped: Collection[str] = ()
    """The parameters that `param_shapes` lists."""
    _arguments: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        self._arguments = args, kwargs
        return self

    def _begin(self, dtype: Any, validate_args: bool, allow_nan_stats: bool, name: Any, parents: Any) -> None:
        args, kwargs = self._arguments
        bound = inspect.signature(type(self).__init__).bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = dict(bound.arguments)
        for key, parameter in bound.signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given |= given.pop(key)
        dtype = dtypes.as_dtype(dtype).base_dtype
        Distribution.__init__(
            self, dtype, self._sampling, validate_args, allow_nan_stats, given, parents, name
        )

    def _define(
        self, validate_args: bool, allow_nan_stats: bool, name: str | None, dtype: Any = None, **given: Any
    ) -> None:
        with ops.name_scope(name, type(self).__name__, list(given.values())) as scope:
            self._tensors = {key: ops.tensor(value, name=key) for key, value in given.items()}
            common = ops.checks.assert_same_float_dtype(self._tensors.values())
            positive = [x for key, x in self._tensors.items() if validate_args and key in self._positive]
            with ops.control_dependencies([ops.checks.assert_positive(x) for x in positive]):
                self._tensors = {key: ops.identity(x, key) for key, x in self._tensors.items()}
        vars(self).update(self._tensors)
        self._begin(dtype or common, validate_args, allow_nan_stats, scope, list(self._tensors.values()))

    @classmethod
    def _param_shapes(cls, sample_shape: TensorLike) -> dict[str, Any]:
        if not cls._shaped:
            return super()._param_shapes(sample_shape)
        return dict.fromkeys(cls._shaped, ops.tensor(sample_shape, dtypes.int32))

    def _per_batch(self, shape_of: Callable[[Tensor], Any]) -> list[Any]:
        return [shape_of(x)[:-1] if key in self._vectors else shape_of(x) for key, x in self._tensors.items()]

    def _batch_shape(self) -> Any:
        return functools.reduce(ops.broadcast_static_shape, self._per_batch(Tensor.get_shape))

    def _batch_shape_tensor(self) -> Any:
        return functools.reduce(ops.broadcast_dynamic_shape, self._per_batch(ops.shape))

    def _event_shape(self) -> Any:
        vectors = [x for key, x in self._tensors.items() if key in self._vectors]
        return vectors[0].shape.with_rank_at_least(1)[-1:].with_rank(1) if vectors else []

    def _event_shape_tensor(self) -> Any:
        return next(ops.shape(x)[-1:] for key, x in self._tensors.items() if key in self._vectors)

    def _draws(self, n: Tensor) -> Tensor:
        """The shape of `n` samples."""
        return ops.sizes(n, self.batch_shape_tensor(), self.event_shape_tensor())

    def _spread(self, x: Tensor) -> Tensor:
        """`x`, for each distribution of the batch."""
        return x * ops.ones(ops.sizes(self.batch_shape_tensor(), self.event_shape_tensor()), x.dtype)

    def _valid(self, x: Tensor) -> Tensor:
        """`x`, which `validate_args` holds to lie in the support."""
        return ops.checked(x, self._support(x)) if self.validate_args else x

    def _support(self, x: Tensor) -> list[Any]:
        return []

    def _beyond(self, bound: float, parameter: Tensor, statistic: Tensor) -> Tensor:
        """A statistic that is defined only where `parameter` exceeds `bound`."""
        limit = ops.constant(bound, parameter.dtype)
        if self.allow_nan_stats:
            return ops.where_v2(parameter > limit, statistic, ops.constant(np.nan, statistic.dtype))
        message = f"The statistic is not defined for parameters <= {bound}"
        return ops.checked(statistic, [ops.checks.assert_less(limit, parameter, message=message)])
