"""Initializers for convolutions that keep the norm of their input, times `gain`."""

from __future__ import annotations

import itertools
from typing import Any

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.random import random_normal
from graphlift.frontend.variables.initializers import Orthogonal


class DeltaOrthogonal(Orthogonal):
    """A kernel that is zero but for an orthogonal matrix at its centre."""

    _ranks: tuple[int, ...] = (3, 4, 5)

    def _build(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        if len(shape) not in self._ranks:
            raise ValueError(f"The tensor to initialize must have a rank in {self._ranks}, but is {shape}")
        *window, inputs, outputs = map(int, shape)
        if inputs > outputs:
            raise ValueError("In_filters cannot be greater than out_filters.")
        matrix = super()._build([inputs, outputs], dtype, whole)
        return self._spread(reshape(matrix, [1] * len(window) + [inputs, outputs]), window)

    def _spread(self, kernel: Tensor, window: list[int]) -> Tensor:
        return pad(kernel, [[(size - 1) // 2, size // 2] for size in window] + [[0, 0]] * 2)


class _Paraunitary(DeltaOrthogonal):
    """Grows the kernel a step at a time, shifting a random subspace of the channels and leaving the rest."""

    def _spread(self, kernel: Tensor, window: list[int]) -> Tensor:
        if len(set(window)) > 1:
            raise ValueError("Kernel sizes must be equal.")
        channels, dtype = int(kernel.shape[-1]), kernel.dtype
        seeds = itertools.repeat(None) if self.seed is None else itertools.count(self.seed + 1)
        for _, axis in itertools.product(range(window[0] - 1), range(len(window))):
            basis = Orthogonal(seed=next(seeds))([channels, channels], dtype)
            basis *= cast(random_normal([channels], seed=next(seeds)) > 0, dtype)
            moved = reshape(matmul(reshape(kernel, [-1, channels]) @ basis, basis, False, True), kernel.shape)
            before = [[int(other == axis), 0] for other in range(len(window) + 2)]
            kernel = pad(moved, before) + pad(kernel - moved, [pair[::-1] for pair in before])
        return kernel


class Orthogonal1D(_Paraunitary):
    """The kernel of a 1-D convolution that is orthogonal under circular padding."""

    _ranks = (3,)


class Orthogonal2D(_Paraunitary):
    """The kernel of a 2-D convolution that is orthogonal under circular padding."""

    _ranks = (4,)


class Orthogonal3D(_Paraunitary):
    """The kernel of a 3-D convolution that is orthogonal under circular padding."""

    _ranks = (5,)
