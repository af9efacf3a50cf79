"""What convolution and pooling layers share: arguments for each spatial axis, layouts and output sizes."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from graphlift.frontend.layers import arguments
from graphlift.frontend.layers.base import InputSpec, Layer
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.tensor_shape import TensorShape


class Windowed(Layer):
    """Slides a window over `rank` spatial axes."""

    rank: int
    padding: str
    data_format: str
    strides: Any

    def _normalize(self, *per_axis: str, causal: bool = False) -> None:
        """Check the arguments, and turn those named into tuples."""
        for key in per_axis:
            setattr(self, key, arguments.normalize_tuple(getattr(self, key), self.rank, key))
        is_causal = causal and self.padding.lower() == "causal"
        self.padding = "causal" if is_causal else arguments.normalize_padding(self.padding)
        self.data_format = checked_data_format(self.data_format)
        self._channel_axis = 1 if self.data_format == "channels_first" else self.rank + 1
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _layout(self, rank: int) -> str:
        """The `data_format` of an op with `rank` spatial axes."""
        return arguments.convert_data_format(self.data_format, rank + 2)

    def _joined(self, batch: Any, lengths: Sequence[Any], channels: Any) -> list[Any]:
        return [batch, channels, *lengths] if self._channel_axis == 1 else [batch, *lengths, channels]

    def _split(self, sizes: Sequence[Any]) -> tuple[Any, list[Any], Any]:
        rest = list(sizes)
        channels = rest.pop(self._channel_axis)
        return rest[0], rest[1:], channels

    def _spans(self) -> Sequence[int]:
        """How far the window reaches along each axis."""
        raise NotImplementedError

    def _output_length(self, length: Any, span: int, stride: int) -> Any:
        return arguments.conv_output_length(length, span, self.padding.replace("causal", "same"), stride)

    def _output_sizes(self, sizes: Sequence[Any]) -> list[Any]:
        batch, lengths, channels = self._split(sizes)
        lengths = [
            None if length is None else self._output_length(length, span, stride)
            for length, span, stride in zip(lengths, self._spans(), self.strides)
        ]
        return self._joined(batch, lengths, getattr(self, "filters", channels))

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(self._output_sizes(TensorShape(input_shape).as_list()))


def of_rank(rank: int, name: str, base: type[Layer], **fields: Any) -> Any:
    """The subclass of `base` for `rank` axes. Its signature shows a default stride or dilation for each."""

    def __init__(self: Layer, *args: Any, **kwargs: Any) -> None:
        base.__init__(self, *args, **kwargs)

    signature = inspect.signature(base.__init__)
    parameters = [
        p.replace(default=(1,) * rank)
        if p.name in ("strides", "dilation_rate") and p.default == 1 and rank > 1
        else p
        for p in signature.parameters.values()
    ]
    __init__.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    fields |= {"__init__": __init__, "__doc__": base.__doc__, "__module__": base.__module__, "rank": rank}
    return type(name.format(rank), (base,), fields)
