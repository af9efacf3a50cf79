"""Initializers: callables that build a variable's first value from its shape."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.matrices import diag_part, eye
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import fill, ones, reshape, zeros
from graphlift.frontend.ops.linalg.solving import qr
from graphlift.frontend.ops.math.elementwise import sign
from graphlift.frontend.ops.random import random_normal, random_uniform, truncated_normal

_TRUNCATED_STDDEV = 0.87962566103423978  # Of a standard normal that is cut off at -2 and 2.


class PartitionInfo(NamedTuple):
    """Where the part that is being initialized lies in its whole variable."""

    full_shape: Sequence[int]
    var_offset: Sequence[int]

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        """The one axis along which a part of this shape is cut, if it is."""
        if len(shape) != len(self.full_shape):
            raise ValueError(f"Expected equal length, but got {shape} for the whole {self.full_shape}")
        cut = [axis for axis, (size, full) in enumerate(zip(shape, self.full_shape)) if size != full]
        if len(cut) > 1 or any(a + n > full for a, n, full in zip(self.var_offset, shape, self.full_shape)):
            raise ValueError(f"{shape} at {self.var_offset} is no slice along one axis of {self.full_shape}")
        return cut[0] if cut else None

    def single_offset(self, shape: Sequence[int]) -> int:
        """The part's offset along that axis."""
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]


def float_dtype(dtype: Any) -> DType:
    """`dtype`, which must be a floating-point type."""
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return dtype


class Initializer:
    """The base of initializers. A subclass defines `__call__`."""

    def __call__(self, shape: Any, dtype: Any = None, partition_info: PartitionInfo | None = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal initializer."""
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        """The initializer that `get_config` described."""
        return cls(**config)


class Builtin(Initializer):
    """An initializer that keeps its arguments under their own names, and has a default dtype."""

    dtype: DType

    def __call__(self, shape: Any, dtype: Any = None, partition_info: PartitionInfo | None = None) -> Tensor:
        whole = shape if partition_info is None else partition_info.full_shape
        return self._build(shape, self.dtype if dtype is None else dtypes.as_dtype(dtype), whole)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)} | {
            "dtype": self.dtype.name
        }


class Zeros(Builtin):
    """Fills with 0."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return zeros(shape, dtype)


class Ones(Builtin):
    """Fills with 1."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return ones(shape, dtype)


class Constant(Builtin):
    """Fills with `value` in row-major order, repeating its last entry if it is too short."""

    def __init__(self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(
                f"Invalid type for initial value: {type(value)}. Give a number, a list or a NumPy array."
            )
        self.value, self.dtype, self._verify_shape = value, dtypes.as_dtype(dtype), verify_shape

    def __call__(
        self, shape: Any, dtype: Any = None, partition_info: Any = None, verify_shape: bool | None = None
    ) -> Tensor:
        verify = self._verify_shape if verify_shape is None else verify_shape
        dtype = self.dtype if dtype is None else dtype
        if np.isscalar(self.value) and not verify and isinstance(shape, Sized) and len(shape) > 1:
            return fill(shape, constant(self.value, dtype, name="value"), "Const")  # Keeps the graph small.
        return constant(self.value, dtype, shape, verify_shape=verify)


class RandomUniform(Builtin):
    """Draws evenly from `[minval, maxval)`."""

    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.minval, self.maxval, self.seed, self.dtype = minval, maxval, seed, dtypes.as_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class _Bell(Builtin):
    _draw: Callable[..., Tensor]

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, float_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return self._draw(shape, self.mean, self.stddev, dtype, self.seed)


class RandomNormal(_Bell):
    """Draws from a normal distribution."""

    _draw = staticmethod(random_normal)


class TruncatedNormal(_Bell):
    """Draws from a normal distribution, within two `stddev` of the mean."""

    _draw = staticmethod(truncated_normal)


class UniformUnitScaling(Builtin):
    """Draws evenly, so that a product with the variable scales its input's deviation by `factor`."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        self.factor, self.seed, self.dtype = factor, seed, float_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        limit = self.factor * math.sqrt(3 / max(1, math.prod(map(int, whole[:-1]))))
        return random_uniform(shape, -limit, limit, dtype, self.seed)


class Orthogonal(Builtin):
    """`gain` times a random matrix with orthonormal rows or columns. Leading axes count as rows."""

    def __init__(self, gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        self.gain, self.seed, self.dtype = gain, seed, float_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        if len(shape) < 2:
            raise ValueError("The tensor to initialize must be at least two-dimensional")
        rows, columns = math.prod(map(int, shape[:-1])), int(shape[-1])
        q, r = qr(random_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed))
        q *= sign(diag_part(r))  # Otherwise the factorization's choice of signs biases the draw.
        return self.gain * reshape(transpose(q) if rows < columns else q, shape)


class Identity(Builtin):
    """`gain` times the identity matrix."""

    def __init__(self, gain: float = 1.0, dtype: Any = dtypes.float32) -> None:
        self.gain, self.dtype = gain, float_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: PartitionInfo | None = None) -> Tensor:
        whole, (top, left) = partition_info or (shape, (0, 0))
        if len(whole) != 2:
            raise ValueError("Identity matrix initializer can only be used for 2D matrices.")
        matrix = eye(int(whole[0]), int(whole[1]), dtype=self.dtype if dtype is None else dtype)
        return self.gain * matrix[top : top + int(shape[0]), left : left + int(shape[1])]


def compute_fans(shape: Any) -> tuple[int, int]:
    """How many inputs and outputs a unit has, if the variable is a kernel of this shape."""
    sizes = [int(size) for size in shape] or [1]
    *window, inputs, outputs = sizes * 2 if len(sizes) == 1 else sizes
    return inputs * math.prod(window), outputs * math.prod(window)


def _fans(shape: Any) -> dict[str, float]:
    inputs, outputs = compute_fans(shape)
    fans = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}
    return {mode: max(1, fan) for mode, fan in fans.items()}


class VarianceScaling(Builtin):
    """Draws with the variance `scale / fan`, where `mode` picks the inputs, the outputs or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError("`scale` must be positive float.")
        if mode not in _fans(()):
            raise ValueError(f"Invalid `mode` argument: {mode}")
        if distribution.lower() not in ("normal", "uniform", "truncated_normal", "untruncated_normal"):
            raise ValueError(f"Invalid `distribution` argument: {distribution}")
        self.scale, self.mode, self.distribution = scale, mode, distribution.lower()
        self.seed, self.dtype = seed, float_dtype(dtype)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        stddev = math.sqrt(self.scale / _fans(whole)[self.mode])
        if self.distribution == "uniform":
            return random_uniform(shape, -stddev * math.sqrt(3), stddev * math.sqrt(3), dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random_normal(shape, 0.0, stddev, dtype, self.seed)
        return truncated_normal(shape, 0.0, stddev / _TRUNCATED_STDDEV, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    """Draws evenly, with the variance `2 / (fan_in + fan_out)`."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Draws from a truncated normal distribution, with the variance `2 / (fan_in + fan_out)`."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def _by_fan_in(scale: float, distribution: str) -> Callable[..., VarianceScaling]:
    def make(seed: int | None = None) -> VarianceScaling:
        return VarianceScaling(scale, "fan_in", distribution, seed)

    make.__doc__ = f"A {distribution} initializer with the variance `{scale} / fan_in`."
    return make


he_normal, he_uniform = _by_fan_in(2.0, "truncated_normal"), _by_fan_in(2.0, "uniform")
lecun_normal, lecun_uniform = _by_fan_in(1.0, "truncated_normal"), _by_fan_in(1.0, "uniform")


def contrib_variance_scaling(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Callable[..., Tensor]:
    """Like VarianceScaling, but a normal's variance is widened by 1.3, and parts go by their own shape."""
    if not dtypes.as_dtype(dtype).is_floating:
        raise TypeError("Cannot create initializer for non-floating point type.")
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode} [FAN_IN, FAN_OUT, FAN_AVG]")

    def initializer(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Tensor:
        variance = factor / _fans(shape)[mode.lower()]
        if uniform:
            return random_uniform(shape, -math.sqrt(3 * variance), math.sqrt(3 * variance), dtype, seed)
        return truncated_normal(shape, 0.0, math.sqrt(1.3 * variance), dtype, seed)

    return initializer


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> Callable[..., Tensor]:
    """Draws with a variance of about `2 / (fan_in + fan_out)`."""
    return contrib_variance_scaling(1.0, "FAN_AVG", uniform, seed, dtype)


zeros_initializer, ones_initializer, constant_initializer = Zeros, Ones, Constant
