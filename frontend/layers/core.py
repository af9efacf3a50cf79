"""Dense, Dropout and Flatten."""

from __future__ import annotations

import math
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.layers.base import InputSpec, Layer, functional
from graphlift.frontend.layers.by_name import resolved
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.cond import smart_cond
from graphlift.frontend.ops.math.matmul import matmul, tensordot
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import arguments

ZEROS = Zeros()


def checked_data_format(data_format: str | None) -> str:
    """`data_format` in lower case, with its default."""
    found = (data_format or "channels_last").lower()
    if found not in ("channels_first", "channels_last"):
        raise ValueError(f"The `data_format` argument must be channels_first or channels_last, not {found}")
    return found


class Affine(Layer):
    """A layer with kernels, a bias and an activation. It keeps its arguments as attributes."""

    activation: Any
    use_bias: bool

    def _configure(self, given: dict[str, Any]) -> None:
        given = resolved(given)
        base = {key: given.pop(key) for key in ("trainable", "name", "activity_regularizer")}
        super().__init__(**base, **given.pop("kwargs"))
        vars(self).update(given)

    def _add_bias(self, size: int) -> None:
        self.bias, self.built = self._weight("bias", [size]) if self.use_bias else None, True

    def _finish(self, x: Any, layout: str | None = None) -> Any:
        x = activations.bias_add(x, self.bias, layout) if self.use_bias else x
        return x if self.activation is None else self.activation(x)


class Dense(Affine):
    """`activation(inputs @ kernel + bias)`, over the last axis."""

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(arguments(locals()))
        self.units, self.input_spec = int(units), InputSpec(min_ndim=2)

    def build(self, input_shape: Any) -> None:
        dtype = dtypes.as_dtype(self.dtype or "float32")
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(f"Unable to build `Dense` layer with non-floating point dtype {dtype}")
        self.kernel = self._weight("kernel", [self._channels(TensorShape(input_shape), -1), self.units])
        self._add_bias(self.units)

    def call(self, inputs: Any) -> Any:
        x = convert_to_tensor(inputs)
        if len(x.shape) == 2:
            return self._finish(matmul(cast(x, self.dtype), self.kernel))
        product = tensordot(x, self.kernel, [[len(x.shape) - 1], [0]])
        product.set_shape(self.compute_output_shape(x.shape))
        return self._finish(product)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape)[:-1].concatenate([self.units])


class Dropout(Layer):
    """While training, zeroes a share `rate` of the inputs and scales up the rest."""

    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Any, training: Any = False) -> Any:
        noise = self.noise_shape
        if isinstance(noise, list | tuple):
            noise = [shape(inputs)[axis] if size is None else size for axis, size in enumerate(noise)]
        return smart_cond(
            False if training is None else training,
            lambda: activations.dropout(inputs, noise_shape=noise, seed=self.seed, rate=self.rate),
            lambda: identity(inputs),
        )

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape)


class Flatten(Layer):
    """Merges all axes but the first, with the channels last."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format, self.input_spec = checked_data_format(data_format), InputSpec(min_ndim=1)

    def call(self, inputs: Any) -> Any:
        x = convert_to_tensor(inputs)
        if self.data_format == "channels_first" and len(x.shape) > 1:
            x = transpose(x, [0, *range(2, len(x.shape)), 1])
        width = shapes.product(x.static.shape and x.static.shape[1:])
        return reshape(x, [-1, width] if width else [shape(x)[0], -1])

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        batch, *rest = TensorShape(input_shape).as_list() or [1]
        return TensorShape([batch, None if None in rest else math.prod(rest)])


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Any:
    """`inputs` as a matrix with one row for each example."""
    return Flatten(data_format, name=name)(inputs)


dense, dropout = functional(Dense), functional(Dropout, training_before="name")
