"""Convolution and pooling: the layers of `tf.layers` with Keras's arguments, and those that they lack."""

from __future__ import annotations

import inspect
from typing import Any

from graphlift.frontend.keras.layer import Layer
from graphlift.frontend.keras.state import image_data_format
from graphlift.frontend.layers import convolutional, pooling
from graphlift.frontend.layers.base import InputSpec
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from graphlift.frontend.ops.nn import convolution as nn

_KIND = inspect.Parameter.POSITIONAL_OR_KEYWORD


def _adapted(base: Any, name: str = "", order: str = "", **defaults: Any) -> Any:
    """`base` as a Keras layer, whose parameters start with those in `order` and have other `defaults`."""
    theirs = dict(inspect.signature(base.__init__).parameters)
    defaults = {"data_format": None} | defaults
    own = theirs | {key: inspect.Parameter(key, _KIND, default=value) for key, value in defaults.items()}
    keys = dict.fromkeys(["self", *order.split(), *theirs])
    signature = inspect.Signature([own[key] for key in keys if key != "filters" or "Depthwise" not in name])

    def __init__(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = dict(bound.arguments)
        self, extra = given.pop("self"), {key: given.pop(key) for key in own.keys() - theirs.keys()}
        given["data_format"] = given["data_format"] or image_data_format()
        if "pool_size" in given and given["strides"] is None:
            given["strides"] = given["pool_size"]
        vars(self).update(extra)
        base.__init__(self, **given.pop("kwargs"), **given | ({"filters": 0} if "Depthwise" in name else {}))

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    fields = {"__init__": __init__, "__doc__": base.__doc__, "__module__": __name__}
    return type(name or base.__name__, (base, Layer), fields)


class _Transposed:
    """Adds dilation, and `output_padding`, which chooses among the sizes that a stride makes alike."""

    output_padding: Any

    def _output_sizes(self: Any, sizes: Any) -> list[Any]:
        if self.output_padding is None:
            return super()._output_sizes(sizes)  # type: ignore[misc]
        self._normalize("output_padding")
        if any(more >= stride for more, stride in zip(self.output_padding, self.strides)):
            raise ValueError(
                f"Stride {self.strides} must be greater than output padding {self.output_padding}"
            )
        batch, lengths, _ = self._split(sizes)
        lengths = [
            None if n is None else (n - 1) * stride + (span % 2 if self.padding == "same" else span) + more
            for n, span, stride, more in zip(lengths, self._spans(), self.strides, self.output_padding)
        ]
        return self._joined(batch, lengths, self.filters)

    def _convolve(self: Any, x: Any, padding: str) -> Any:
        if max(self.dilation_rate) == 1:
            return super()._convolve(x, padding)  # type: ignore[misc]
        sizes = self._output_sizes([shape(x)[i] if n is None else n for i, n in enumerate(x.shape.as_list())])
        strides, rates = (self._joined(1, each, 1) for each in (self.strides, self.dilation_rate))
        return nn.conv2d_transpose(x, self.kernel, sizes, strides, padding, self._layout(2), dilations=rates)


class _Depthwise(convolutional.SeparableConv2D):
    """Convolves each channel by itself with `depth_multiplier` kernels."""

    def _add_kernels(self, channels: int) -> None:
        self.filters = channels * self.depth_multiplier
        sizes = [*self.kernel_size, channels, self.depth_multiplier]
        self.depthwise_kernel = self._weight("depthwise", sizes, "depthwise_kernel")

    def _output_sizes(self, sizes: Any) -> list[Any]:
        self.filters = self._split(sizes)[2] * self.depth_multiplier
        return super()._output_sizes(sizes)

    def _convolve(self, x: Any, padding: str) -> Any:
        strides = self._joined(1, self.strides, 1)
        return nn.depthwise_conv2d(
            x, self.depthwise_kernel, strides, padding, self.dilation_rate, None, self._layout(2)
        )


def _transposed(base: Any, order: str, **defaults: Any) -> Any:
    order = f"filters kernel_size strides padding output_padding data_format {order}"
    return _adapted(type(base.__name__, (_Transposed, base), {}), "", order, output_padding=None, **defaults)


Conv1D = _adapted(convolutional.Conv1D, data_format="channels_last")
Conv2D, Conv3D = _adapted(convolutional.Conv2D), _adapted(convolutional.Conv3D)
SeparableConv1D, SeparableConv2D = (
    _adapted(convolutional.SeparableConv1D),
    _adapted(convolutional.SeparableConv2D),
)
Conv2DTranspose = _transposed(convolutional.Conv2DTranspose, "dilation_rate", dilation_rate=(1, 1))
Conv3DTranspose = _transposed(convolutional.Conv3DTranspose, "")
DepthwiseConv2D = _adapted(
    _Depthwise,
    "DepthwiseConv2D",
    """kernel_size strides padding depth_multiplier data_format activation use_bias depthwise_initializer
    bias_initializer depthwise_regularizer bias_regularizer activity_regularizer depthwise_constraint
    bias_constraint""",
)
MaxPooling1D, AveragePooling1D = (
    _adapted(base, pool_size=2, strides=None, data_format="channels_last")
    for base in (pooling.MaxPooling1D, pooling.AveragePooling1D)
)
MaxPooling2D, MaxPooling3D, AveragePooling2D, AveragePooling3D = (
    _adapted(base, pool_size=(2,) * base.rank, strides=None)
    for base in (
        pooling.MaxPooling2D,
        pooling.MaxPooling3D,
        pooling.AveragePooling2D,
        pooling.AveragePooling3D,
    )
)


class Spatial(Layer):
    """A layer over `rank` spatial axes."""

    rank: int

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = checked_data_format(
            data_format or (image_data_format() if self.rank > 1 else None)
        )
        start = 2 if self.data_format == "channels_first" else 1
        self._axes, self.input_spec = list(range(start, start + self.rank)), InputSpec(ndim=self.rank + 2)


def for_each_rank(name: str, base: type) -> list[Any]:
    """The subclasses of `base` for one, two and three axes."""
    return [type(name.format(rank), (base,), {"rank": rank, "__doc__": base.__doc__}) for rank in (1, 2, 3)]


class _GlobalMax(Spatial):
    """The maximum of each channel."""

    def call(self, inputs: Any) -> Any:
        return reduce_max(inputs, self._axes)


class _GlobalAverage(Spatial):
    """The mean of each channel. For sequences, masked steps do not count."""

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if mask is None or self.rank > 1:
            return reduce_mean(inputs, self._axes)
        weights = cast(mask[:, None] if self._axes == [2] else mask[..., None], inputs.dtype)
        return reduce_sum(inputs * weights, self._axes) / reduce_sum(weights, self._axes)


GlobalMaxPooling1D, GlobalMaxPooling2D, GlobalMaxPooling3D = for_each_rank("GlobalMaxPooling{}D", _GlobalMax)
GlobalAveragePooling1D, GlobalAveragePooling2D, GlobalAveragePooling3D = for_each_rank(
    "GlobalAveragePooling{}D", _GlobalAverage
)
