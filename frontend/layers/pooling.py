"""Pooling layers, for one to three spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.layers.base import functional
from graphlift.frontend.layers.windowed import Windowed, of_rank
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze
from graphlift.frontend.ops.nn import pooling as nn


class _Pooling(Windowed):
    """Reduces each window to its maximum or its mean."""

    _ops: dict[int, Any]

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        if strides is None:
            raise ValueError("Argument `strides` must not be None.")
        super().__init__(name=name, **kwargs)
        self.pool_size, self.strides = pool_size, strides
        self.padding, self.data_format = padding, data_format
        self._normalize("pool_size", "strides")

    def _spans(self) -> Sequence[int]:
        return self.pool_size

    def _pool(self, x: Any, window: Sequence[int], strides: Sequence[int]) -> Any:
        rank, sizes = len(window), (self._joined(1, window, 1), self._joined(1, strides, 1))
        return self._ops[rank](x, *sizes, self.padding.upper(), self._layout(rank))

    def call(self, inputs: Any) -> Any:
        if self.rank > 1:
            return self._pool(inputs, self.pool_size, self.strides)
        axis = 3 if self._channel_axis == 1 else 2
        return squeeze(self._pool(expand_dims(inputs, axis), (*self.pool_size, 1), (*self.strides, 1)), axis)


MaxPooling1D, MaxPooling2D, MaxPooling3D = (
    of_rank(rank, "MaxPooling{}D", _Pooling, _ops={2: nn.max_pool, 3: nn.max_pool3d}) for rank in (1, 2, 3)
)
AveragePooling1D, AveragePooling2D, AveragePooling3D = (
    of_rank(rank, "AveragePooling{}D", _Pooling, _ops={2: nn.avg_pool, 3: nn.avg_pool3d})
    for rank in (1, 2, 3)
)
max_pooling1d, max_pooling2d, max_pooling3d = map(functional, (MaxPooling1D, MaxPooling2D, MaxPooling3D))
average_pooling1d, average_pooling2d, average_pooling3d = map(
    functional, (AveragePooling1D, AveragePooling2D, AveragePooling3D)
)
