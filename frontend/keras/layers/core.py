"""Dense layers, embeddings, activations, noise and normalization."""

from __future__ import annotations

import inspect
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.defining.shapes import wrap_axis
from graphlift.frontend.keras import activations, backend, state
from graphlift.frontend.keras.layer import Layer, accepts
from graphlift.frontend.layers import core, normalization
from graphlift.frontend.layers.base import InputSpec
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import not_equal
from graphlift.frontend.ops.nn.activations import alpha_dropout
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.ops.nn.normalization import batch_normalization, moments
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.keras_forms import L1L2
from graphlift.frontend.variables.scope import arguments


class Dense(core.Dense, Layer):
    """`activation(inputs @ kernel + bias)`, over the last axis."""

    supports_masking = True


class _SameShape(Layer):
    supports_masking = True

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape)


def _of_each_entry(name: str, doc: str, function: Any, noise: bool = False, **defaults: Any) -> Any:
    """The layer `function(x, **settings)`. One that adds `noise` does so only in training."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    settings = [inspect.Parameter(key, kind, default=value) for key, value in defaults.items()]
    signature = inspect.Signature([*settings, inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)])

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        self._keep(dict(bound.arguments))

    def call(self: Any, inputs: Any, training: Any = None) -> Any:
        def changed() -> Any:
            return function(inputs, *(getattr(self, key) for key in defaults))

        return state.in_train_phase(changed, inputs, training) if noise else changed()

    own = inspect.Parameter("self", kind)
    __init__.__signature__ = signature.replace(parameters=[own, *signature.parameters.values()])  # type: ignore
    return type(
        name, (_SameShape,), {"__init__": __init__, "call": call, "__doc__": doc, "__module__": __name__}
    )


_REQUIRED = inspect.Parameter.empty
Activation = _of_each_entry(
    "Activation", "Applies a function.", lambda x, f: activations.get(f)(x), activation=_REQUIRED
)
ReLU = _of_each_entry(
    "ReLU",
    "`activations.relu`.",
    lambda x, most, slope, start: activations.relu(x, slope, most, start),
    max_value=None,
    negative_slope=0,
    threshold=0,
)
LeakyReLU = _of_each_entry("LeakyReLU", "Scales negative inputs by `alpha`.", activations.relu, alpha=0.3)
ELU = _of_each_entry("ELU", "`activations.elu`.", activations.elu, alpha=1.0)
Softmax = _of_each_entry("Softmax", "Probabilities along `axis`.", activations.softmax, axis=-1)
ThresholdedReLU = _of_each_entry(
    "ThresholdedReLU",
    "Zeroes inputs up to `theta`.",
    lambda x, theta: x * cast(x > theta, x.dtype),
    theta=1.0,
)
GaussianNoise = _of_each_entry(
    "GaussianNoise",
    "Adds normal noise while training.",
    lambda x, stddev: x + backend.random_normal(shape(x), 0.0, stddev, x.dtype),
    noise=True,
    stddev=_REQUIRED,
)
GaussianDropout = _of_each_entry(
    "GaussianDropout",
    "Multiplies by normal noise of mean 1 and of dropout's variance while training.",
    lambda x, rate: (
        x * backend.random_normal(shape(x), 1.0, (rate / (1 - rate)) ** 0.5, x.dtype) if 0 < rate < 1 else x
    ),
    noise=True,
    rate=_REQUIRED,
)
AlphaDropout = _of_each_entry(
    "AlphaDropout",
    "While training, the dropout that keeps the mean and the variance of `selu`'s results.",
    lambda x, rate, noise_shape, seed: alpha_dropout(x, 1 - rate, noise_shape, seed) if 0 < rate < 1 else x,
    noise=True,
    rate=_REQUIRED,
    noise_shape=None,
    seed=None,
)


class PReLU(_SameShape):
    """Scales negative inputs by a learned slope for each entry, which is shared along `shared_axes`."""

    shared_axes: Any

    def __init__(
        self,
        alpha_initializer: Any = "zeros",
        alpha_regularizer: Any = None,
        alpha_constraint: Any = None,
        shared_axes: Any = None,
        **kwargs: Any,
    ) -> None:
        self._keep(arguments(locals()))

    def build(self, input_shape: Any) -> None:
        sizes = enumerate(TensorShape(input_shape).as_list())
        self.alpha = self._weight(
            "alpha", [1 if i in nest.flatten(self.shared_axes) else n for i, n in sizes][1:]
        )

    def call(self, inputs: Any) -> Any:
        return activations.relu(inputs) - self.alpha * activations.relu(-inputs)


class ActivityRegularization(_SameShape):
    """Adds a penalty on its inputs to `losses`."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(activity_regularizer=L1L2(l1, l2), **kwargs)
        self.l1, self.l2 = l1, l2


class Dropout(core.Dropout, _SameShape):
    """While training, zeroes a share `rate` of the inputs and scales up the rest."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        return super().call(inputs, state.is_training(training))


class _SpatialDropout(Dropout):
    """Dropout of whole channels."""

    rank: int

    def __init__(self, rate: Any, data_format: str | None = None, **kwargs: Any) -> None:
        default = "channels_last" if self.rank == 1 else state.image_data_format()
        self.data_format, spread = core.checked_data_format(data_format or default), [1] * self.rank
        noise = [None, None, *spread] if self.data_format == "channels_first" else [None, *spread, None]
        super().__init__(rate, noise, **kwargs)
        self.input_spec = InputSpec(ndim=self.rank + 2)


SpatialDropout1D, SpatialDropout2D, SpatialDropout3D = (
    type(f"SpatialDropout{rank}D", (_SpatialDropout,), {"rank": rank}) for rank in (1, 2, 3)
)


class Masking(_SameShape):
    """Masks and zeroes the steps whose features all equal `mask_value`."""

    def __init__(self, mask_value: Any = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_value = mask_value

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return backend.any(not_equal(inputs, self.mask_value), -1)

    def call(self, inputs: Any) -> Any:
        return inputs * cast(self.compute_mask(inputs), inputs.dtype)[..., None]


class Lambda(Layer):
    """Applies `function`. `mask` is the outputs' mask, or a function of the inputs and theirs."""

    def __init__(
        self, function: Any, output_shape: Any = None, mask: Any = None, arguments: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.function, self._output_shape, self.mask, self.arguments = (
            function,
            output_shape,
            mask,
            arguments or {},
        )

    def call(self, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        offered = {"mask": mask, "training": training}
        return self.function(
            inputs, **self.arguments | {k: v for k, v in offered.items() if accepts(self.function, k)}
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self._output_shape is None:
            return super().compute_output_shape(input_shape)
        if callable(self._output_shape):
            return TensorShape(self._output_shape(input_shape))
        return TensorShape(input_shape)[:1].concatenate(self._output_shape)


class Embedding(Layer):
    """Looks up a learned vector for each id. With `mask_zero`, the id 0 is masked."""

    input_dim: int
    output_dim: int
    mask_zero: bool

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        activity_regularizer: Any = None,
        embeddings_constraint: Any = None,
        mask_zero: bool = False,
        input_length: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs = {"input_shape": nest.flatten(input_length), "dtype": state.floatx()} | kwargs
        self._keep(arguments(locals()))

    def build(self, input_shape: Any) -> None:
        self.embeddings, self.built = self._weight("embeddings", [self.input_dim, self.output_dim]), True

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return not_equal(inputs, 0) if self.mask_zero else None

    def call(self, inputs: Any) -> Any:
        return embedding_lookup(
            self.embeddings, inputs if inputs.dtype in dtypes.INDEX else cast(inputs, dtypes.int32)
        )

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape).concatenate([self.output_dim])


class BatchNormalization(normalization.BatchNormalization, _SameShape):
    """Normalizes by the batch's statistics in training, else by moving averages that `updates` keep."""

    def _statistic(self, name: str, initializer: Any) -> Any:
        return self.add_weight(name, self._sizes, self._real, initializer, trainable=False, aggregation=2)

    def call(self, inputs: Any, training: Any = None) -> Any:
        return super().call(inputs, state.is_training(training))


class LayerNormalization(_SameShape):
    """Normalizes each example along `axis`, with a learned scale and offset."""

    axis: Any
    epsilon: float
    center: bool
    scale: bool

    def __init__(
        self,
        axis: Any = -1,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._keep(arguments(locals()))

    def build(self, input_shape: Any) -> None:
        input_shape = TensorShape(input_shape)
        self.axis = [wrap_axis(axis, len(input_shape)) for axis in nest.flatten(self.axis)]
        sizes = {axis: self._channels(input_shape, axis) for axis in self.axis}
        self._spread = [sizes.get(axis, 1) for axis in range(len(input_shape))]
        self.gamma = self._weight("gamma", list(sizes.values())) if self.scale else None
        self.beta = self._weight("beta", list(sizes.values())) if self.center else None

    def call(self, inputs: Any) -> Any:
        offset, scale = (None if x is None else reshape(x, self._spread) for x in (self.beta, self.gamma))
        return batch_normalization(
            inputs, *moments(inputs, self.axis, keep_dims=True), offset, scale, self.epsilon
        )
