"""The geometry of sliding windows, which convolutions and pools share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.shapes import Sizes
from graphlift.frontend.graph.nodes import Tensor, TensorLike


def is_channels_first(data_format: str | None) -> bool:
    """Whether the channels come right after the batch axis."""
    return data_format is not None and data_format.startswith("NC")


def split_axes(values: Sequence[Any], data_format: str | None) -> tuple[Any, tuple[Any, ...], Any]:
    """One value for each axis, as those of the batch, the spatial axes and the channels."""
    if is_channels_first(data_format):
        return values[0], tuple(values[2:]), values[1]
    return values[0], tuple(values[1:-1]), values[-1]


def join_axes(batch: Any, spatial: Sequence[Any], channels: Any, data_format: str | None) -> tuple[Any, ...]:
    """The reverse of `split_axes`."""
    return (batch, channels, *spatial) if is_channels_first(data_format) else (batch, *spatial, channels)


def check_positive(values: Sequence[int], rank: int, name: str) -> None:
    """An attribute must have a positive entry for each axis."""
    if len(values) != rank or min(values) < 1:
        raise ValueError(f"The {name} attribute must contain {rank} positive values, but is {list(values)}")


def spatial_only(values: Sequence[int], data_format: str, name: str) -> tuple[int, ...]:
    """The spatial entries of an attribute whose others must be 1."""
    check_positive(values, len(data_format), name)
    batch, spatial, channels = split_axes(values, data_format)
    if (batch, channels) != (1, 1):
        raise ValueError(
            f"{name} in the batch and depth dimensions are not supported, but are {list(values)}"
        )
    return spatial


class Window(NamedTuple):
    """A window that slides along some axes. `padding` is SAME, VALID, or a pair of widths for each axis."""

    sizes: Sequence[Any]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: str | Sequence[tuple[int, int]]

    @property
    def extents(self) -> list[Any]:
        """How far the window reaches, with its holes."""
        return [None if n is None else (n - 1) * rate + 1 for n, rate in zip(self.sizes, self.dilations)]

    def pads(self, lengths: Sequence[Any]) -> list[tuple[Any, Any]]:
        """The padding before and after each axis. SAME puts an odd cell at the end."""
        if self.padding == "SAME":
            axes = zip(lengths, self.extents, self.strides)
            totals = [e - 1 and max(e - 1 - (n - 1) % s, 0) for n, e, s in axes]
            return [(total // 2, total - total // 2) for total in totals]
        return [(0, 0)] * len(lengths) if isinstance(self.padding, str) else list(self.padding)

    def positions(self, lengths: Sequence[Any]) -> Sizes:
        """How many places the window takes along each axis."""
        if self.padding == "SAME":
            return tuple(None if n is None else (n + s - 1) // s for n, s in zip(lengths, self.strides))
        counts = []
        for length, extent, stride, pad in zip(lengths, self.extents, self.strides, self.pads(lengths)):
            room = None if length is None or extent is None else length + sum(pad) - extent
            if isinstance(room, int) and room < 0:
                raise ValueError(
                    f"Negative dimension size caused by subtracting {extent} from {length + sum(pad)}: "
                    "the window is larger than the input"
                )
            counts.append(None if room is None else room // stride + 1)
        return tuple(counts)


def per_axis(value: Any, count: int, data_format: str | None, name: str) -> tuple[int, ...]:
    """An argument given once, for each of `count` spatial axes, or for all axes, as one for all axes."""
    values = [1] if value is None else list(value) if hasattr(value, "__iter__") else [value]
    if len(values) == count + 2:
        return tuple(values)
    if len(values) not in (1, count):
        raise ValueError(f"{name} should be of length 1, {count} or {count + 2} but was {len(values)}")
    return join_axes(1, values * (count // len(values)), 1, data_format)


def with_unit_height(values: Sequence[Any], data_format: str | None) -> tuple[Any, ...]:
    """The values of the axes of a 1-D op, for the 2-D op that stands in for it."""
    batch, spatial, channels = split_axes(values, data_format)
    return join_axes(batch, (1, *spatial), channels, data_format)


def layout(count: int, data_format: str | None) -> str:
    """The `data_format` of the op that serves `count` spatial axes; a 2-D op serves one."""
    if count not in (1, 2, 3):
        raise ValueError(f"Input tensor must be of rank 3, 4 or 5 but was {count + 2}.")
    axes = "DHW" if count == 3 else "HW"
    allowed = [f"N{axes}C", f"NC{axes}"] + (["NWC", "NCW"] if count == 1 else [])
    if data_format is not None and data_format not in allowed:
        raise ValueError(f"data_format must be one of {allowed} for rank {count + 2}, not {data_format!r}")
    return allowed[is_channels_first(data_format)]


def spatial_count(*tensors: TensorLike) -> int:
    """The number of spatial axes of tensors that have two more."""
    converted: list[Tensor] = [convert_to_tensor(tensor) for tensor in tensors]
    shape = shapes.merge(*(shapes.unknown_sizes(tensor.static.rank) for tensor in converted))
    if shape is None:
        raise ValueError("The rank of the input must be known")
    return len(shape) - 2


def refuse_strided_dilation(strides: Sequence[int], dilations: Sequence[int]) -> None:
    """The functions that take a dilation rate for any rank do not combine it with strides."""
    if max(strides) > 1 and max(dilations) > 1:
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
