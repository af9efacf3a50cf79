"""Bijector: an invertible map that knows how it changes volumes."""

from __future__ import annotations

import abc
import re
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions.tensors import last_axes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.tensor_shape import TensorShape

_OPPOSITE = {"forward": "inverse", "inverse": "forward"}


def _absent(method: str) -> Any:
    def hook(self: Any, *_: Any) -> Any:
        raise NotImplementedError(f"{method} not implemented.")

    return hook


class Bijector(abc.ABC):
    """A subclass defines `_forward`, `_inverse`, and either `_..._log_det_jacobian`.

    Each result remembers its argument, so undoing a map is exact and free, even where it saturates.
    """

    @abc.abstractmethod
    def __init__(
        self,
        graph_parents: list[Any] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: Any = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        ranks = [rank for rank in (forward_min_event_ndims, inverse_min_event_ndims) if rank is not None]
        if not ranks or not all(isinstance(rank, int) and rank >= 0 for rank in ranks):
            raise ValueError(
                "`forward_min_event_ndims` or `inverse_min_event_ndims` must be a non-negative integer."
            )
        self.forward_min_event_ndims, self.inverse_min_event_ndims = ranks[0], ranks[-1]
        self.graph_parents, self.dtype = graph_parents or [], dtype
        self.is_constant_jacobian, self.validate_args = is_constant_jacobian, validate_args
        self.name = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__.lstrip("_")).lower()
        self._images: dict[tuple[str, Tensor], Tensor] = {}
        self._volumes: dict[tuple[str, Tensor, Any], Tensor] = {}

    _forward, _inverse = _absent("forward"), _absent("inverse")
    _forward_log_det_jacobian = _absent("forward_log_det_jacobian")
    _inverse_log_det_jacobian = _absent("inverse_log_det_jacobian")

    def _scope(self, name: str, x: Any) -> ops.name_scope:
        return ops.name_scope(f"{self.name}/{name}", None, [x, *self.graph_parents])

    def _operand(self, x: TensorLike) -> Tensor:
        x = ops.tensor(x, name="x")
        if self.dtype is not None and self.dtype.base_dtype != x.dtype.base_dtype:
            raise TypeError(f"Input had dtype {x.dtype} but expected {self.dtype}.")
        return x

    def _map(self, way: str, x: TensorLike, name: str) -> Tensor:
        with self._scope(name, x):
            x = self._operand(x)
            if (way, x) not in self._images:
                self._images[way, x] = y = ops.tensor(getattr(self, f"_{way}")(x))
                self._images.setdefault((_OPPOSITE[way], y), x)
            return self._images[way, x]

    def _event_rank(self, event_ndims: TensorLike, least: int) -> Any:
        rank = ops.tensor(event_ndims, name="event_ndims")
        if not rank.dtype.is_integer:
            raise ValueError(f"Expected integer dtype, got dtype {rank.dtype}")
        if rank.static.rank:
            raise ValueError(f"Expected scalar event_ndims, got shape {rank.shape}")
        known = ops.constant_value(rank)
        if known is None:
            ranked = [checks.assert_rank(rank, 0, message="Expected scalar")] if self.validate_args else []
            return ops.checked(rank, ranked)
        if known < least:
            raise ValueError(f"event_ndims ({known}) must be larger than min_event_ndims ({least})")
        return int(known)

    def _volume(self, way: str, x: TensorLike, event_ndims: TensorLike, name: str) -> Tensor:
        with self._scope(name, x):
            back, least = _OPPOSITE[way], getattr(self, f"{way}_min_event_ndims")
            x, extra = self._operand(x), self._event_rank(event_ndims, least) - least
            if (way, x, extra) in self._volumes:
                return self._volumes[way, x, extra]
            if (undone := (back, self._images.get((way, x)), extra)) in self._volumes:
                return -self._volumes[undone]
            try:
                each = getattr(self, f"_{way}_log_det_jacobian")(x)
            except NotImplementedError as missing:
                try:
                    each = -getattr(self, f"_{back}_log_det_jacobian")(self._map(way, x, way))
                except NotImplementedError:
                    raise missing from None
            total = ops.tensor(each, dtype_hint=x.dtype)
            if isinstance(extra, Tensor) or extra:
                summed = ops.shape(x)[ops.rank(x) - least - extra : ops.rank(x) - least]
                total = ops.reduce_sum(total * ops.ones(summed, total.dtype), last_axes(extra))
            return self._volumes.setdefault((way, x, extra), total)

    def forward(self, x: TensorLike, name: str = "forward") -> Tensor:
        """The image of `x`."""
        return self._map("forward", x, name)

    def inverse(self, y: TensorLike, name: str = "inverse") -> Tensor:
        """The point whose image is `y`."""
        return self._map("inverse", y, name)

    def forward_log_det_jacobian(
        self, x: TensorLike, event_ndims: TensorLike, name: str = "forward_log_det_jacobian"
    ) -> Tensor:
        """log|det(dy/dx)|, where the last `event_ndims` axes of `x` make one point."""
        return self._volume("forward", x, event_ndims, name)

    def inverse_log_det_jacobian(
        self, y: TensorLike, event_ndims: TensorLike, name: str = "inverse_log_det_jacobian"
    ) -> Tensor:
        """log|det(dx/dy)|, where the last `event_ndims` axes of `y` make one point."""
        return self._volume("inverse", y, event_ndims, name)

    def _forward_event_shape(self, shape: Any) -> Any:
        return shape

    _inverse_event_shape = _forward_event_shape_tensor = _inverse_event_shape_tensor = _forward_event_shape

    def forward_event_shape(self, input_shape: Any) -> TensorShape:
        """The shape of the image of a point of `input_shape`."""
        return self._forward_event_shape(TensorShape(input_shape))

    def inverse_event_shape(self, output_shape: Any) -> TensorShape:
        """The shape of a point whose image has `output_shape`."""
        return self._inverse_event_shape(TensorShape(output_shape))

    def forward_event_shape_tensor(
        self, input_shape: TensorLike, name: str = "forward_event_shape_tensor"
    ) -> Tensor:
        """`forward_event_shape` when the graph runs."""
        with self._scope(name, input_shape):
            return self._forward_event_shape_tensor(ops.tensor(input_shape, dtypes.int32))

    def inverse_event_shape_tensor(
        self, output_shape: TensorLike, name: str = "inverse_event_shape_tensor"
    ) -> Tensor:
        """`inverse_event_shape` when the graph runs."""
        with self._scope(name, output_shape):
            return self._inverse_event_shape_tensor(ops.tensor(output_shape, dtypes.int32))
