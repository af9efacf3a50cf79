"""Maximum and average pooling over one to three spatial axes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze
from graphlift.frontend.ops.math.elementwise import add_n, maximum
from graphlift.frontend.ops.nn import windows
from graphlift.frontend.ops.nn.windows import Window


def pool_window(ksize: Sequence[int], strides: Sequence[int], padding: str) -> Window:
    """The window of a pool. It spans all axes, so that the layout does not matter."""
    return Window(ksize, strides, [1] * len(ksize), padding)


def _pool_shape(
    input: Operand, *, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = "NHWC"
) -> Shape:
    for name, values in (("ksize", ksize), ("strides", strides)):
        windows.check_positive(values, len(data_format), name)
    if (ksize[0], strides[0]) != (1, 1):
        raise ValueError("Pooling is not supported on the batch dimension")
    return pool_window(ksize, strides, padding).positions(shapes.with_rank(input.shape, len(data_format)))


def _max_pool_v2_shape(
    input: Operand, ksize: Operand, strides: Operand, *, padding: str, data_format: str
) -> Shape:
    sizes: Any = shapes.sizes_from(ksize)
    steps: Any = shapes.sizes_from(strides)
    if ksize.value is None or strides.value is None:
        return shapes.unknown_sizes(4)
    return _pool_shape(input, ksize=sizes, strides=steps, padding=padding, data_format=data_format)


def _argmax_shape(
    input: Operand, *, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> list[Shape]:
    return [_pool_shape(input, ksize=ksize, strides=strides, padding=padding)] * 2


_PADDING = "padding: {'SAME', 'VALID'}"
_WINDOW = f"*, ksize: list[int], strides: list[int], {_PADDING}"
_2D, _3D = (f"data_format: {{'N{axes}C', 'NC{axes}'}} = 'N{axes}C'" for axes in ("HW", "DHW"))
_MAX: dict[str, Any] = {"types": {"T": dtypes.REAL}, "hints": ["data_format"]}
_AVG: dict[str, Any] = {"types": {"T": dtypes.FLOAT}, "hints": ["data_format"], "linear": True}

MaxPool = define(f"MaxPool(input: T, {_WINDOW}, {_2D}) -> T", shape=_pool_shape, **_MAX)
MaxPool3D = define(f"MaxPool3D(input: T, {_WINDOW}, {_3D}) -> T", shape=_pool_shape, **_MAX)
AvgPool = define(f"AvgPool(value: T, {_WINDOW}, {_2D}) -> T", shape=_pool_shape, **_AVG)
AvgPool3D = define(f"AvgPool3D(input: T, {_WINDOW}, {_3D}) -> T", shape=_pool_shape, rule="AvgPool", **_AVG)
MaxPoolV2 = define(
    f"MaxPoolV2(input: T, ksize: int32, strides: int32, *, {_PADDING}, {_2D}) -> T",
    shape=_max_pool_v2_shape,
    constant=["ksize", "strides"],
    **_MAX,
)
MaxPoolWithArgmax = define(
    f"MaxPoolWithArgmax(input: T, {_WINDOW}, Targmax: dtype = int64, "
    "include_batch_in_index: bool = False) -> (T, Targmax)",
    shape=_argmax_shape,
    types={"T": dtypes.REAL, "Targmax": dtypes.INDEX},
)
_POOLS = {"MAX": (MaxPool, MaxPool3D), "AVG": (AvgPool, AvgPool3D)}


def _pool(
    kind: str,
    count: int,
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    build: OpBuilder = _POOLS[kind][count == 3]
    attrs = {"padding": padding, "data_format": windows.layout(count, data_format)}
    ksize = windows.per_axis(ksize, count, data_format, "ksize")
    strides = windows.per_axis(strides, count, data_format, "strides")
    if count > 1:
        return build(input, ksize=ksize, strides=strides, name=name, **attrs)
    with name_scope(name, f"{build.__name__}1d", [input]) as scope:
        axis = 2 if windows.is_channels_first(data_format) else 1
        ksize, strides = (windows.with_unit_height(values, data_format) for values in (ksize, strides))
        return squeeze(
            build(expand_dims(input, axis), ksize=ksize, strides=strides, name=scope, **attrs), [axis]
        )


def max_pool(
    value: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The maximum of each window of a batch of images. A window's gradient goes to its first maximum."""
    return _pool(
        "MAX", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name
    )


def avg_pool(
    value: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count."""
    return _pool(
        "AVG", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name
    )


def max_pool_with_fed_window(
    input: TensorLike,
    ksize: TensorLike,
    strides: TensorLike,
    padding: Any,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """`max_pool`, whose sizes and strides may be tensors."""
    return MaxPoolV2(input, ksize, strides, padding=padding, data_format=data_format, name=name)


def _of_rank(kind: str, count: int | None, default_format: str | None, default_name: str | None) -> Any:
    def function(
        input: TensorLike,
        ksize: Any,
        strides: Any,
        padding: Any,
        data_format: str | None = default_format,
        name: str | None = None,
    ) -> Tensor:
        axes = count or (len(data_format) - 2 if data_format else windows.spatial_count(input))
        return _pool(kind, axes, input, ksize, strides, padding, data_format, name or default_name)

    function.__doc__ = f"`{kind.lower()}_pool` with {count or 'any number of'} spatial axes."
    return function


max_pool1d, avg_pool1d = _of_rank("MAX", 1, "NWC", None), _of_rank("AVG", 1, "NWC", "AvgPool1D")
max_pool2d = _of_rank("MAX", 2, "NHWC", "MaxPool2d")
max_pool3d, avg_pool3d = _of_rank("MAX", 3, "NDHWC", None), _of_rank("AVG", 3, "NDHWC", None)
max_pool_v2, avg_pool_v2 = _of_rank("MAX", None, None, None), _of_rank("AVG", None, None, None)


def _dilated_pool(kind: str, input: Tensor, window: Window) -> Tensor:
    """A pool with holes, which has neither strides nor padding, from one slice for each of its cells."""
    cuts = [
        [slice(start, start + 1 - extent or None) for start in range(0, extent, rate)]
        for extent, rate in zip(window.extents, window.dilations)
    ]
    window.positions(shapes.with_rank(input.static.shape, len(cuts)))
    cells = [input[index] for index in itertools.product(*cuts)]
    return functools.reduce(maximum, cells) if kind == "MAX" else add_n(cells) / len(cells)


def pool(
    input: TensorLike,
    window_shape: Any,
    pooling_type: Any,
    padding: Any,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """MAX or AVG pooling with a window of any rank, which may have holes."""
    if pooling_type not in _POOLS:
        raise ValueError(f"pooling_type must be MAX or AVG, not {pooling_type!r}")
    count = len(window_shape)
    windows.layout(count, data_format)
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    sizes, steps, rates = (
        windows.per_axis(values, count, data_format, key)
        for key, values in (("window_shape", window_shape), ("strides", strides), ("dilation_rate", rates))
    )
    windows.check_positive(rates, count + 2, "dilation_rate")
    windows.refuse_strided_dilation(steps, rates)
    if any(step > size for step, size in zip(steps, sizes)):
        raise ValueError("strides > window_shape not supported")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        if max(rates) == 1:
            return _pool(pooling_type, count, input, sizes, steps, padding, data_format, scope)
        if padding != "VALID":
            raise ValueError(f"pooling with {padding} padding is not implemented for dilation_rate > 1")
        return _dilated_pool(pooling_type, convert_to_tensor(input), Window(sizes, steps, rates, padding))


class PooledWithArgmax(NamedTuple):
    """What `max_pool_with_argmax` returns."""

    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: Any = False,
) -> PooledWithArgmax:
    """`max_pool`, and where each maximum is in its flattened image, or in the flattened batch."""
    if data_format != "NHWC":
        raise ValueError("Data formats other than 'NHWC' are not supported")
    return PooledWithArgmax(
        *MaxPoolWithArgmax(
            input,
            ksize=ksize,
            strides=strides,
            padding=padding,
            Targmax=renamed("output_dtype", output_dtype, "Targmax", Targmax),
            include_batch_in_index=include_batch_in_index,
            name=name,
        )
    )
