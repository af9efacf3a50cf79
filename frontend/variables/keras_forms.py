"""Keras's regularizers, and its random initializers, whose defaults are narrower than TensorFlow's own."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.variables import initializers


class RandomUniform(initializers.RandomUniform):
    """Draws evenly from `[minval, maxval)`."""

    def __init__(
        self, minval: Any = -0.05, maxval: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(minval, maxval, seed, dtype)


class RandomNormal(initializers.RandomNormal):
    """Draws from a normal distribution."""

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class TruncatedNormal(initializers.TruncatedNormal):
    """Draws from a normal distribution, within two `stddev` of the mean."""

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class Regularizer:
    """The base of regularizers. A subclass defines `__call__`."""

    def __call__(self, x: Any) -> Any:
        return 0.0

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Regularizer:
        """The regularizer that `get_config` described."""
        return cls(**config)


class L1L2(Regularizer):
    """`l1` times the sum of magnitudes, plus `l2` times the sum of squares (which is not halved)."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = np.asarray(l1, np.float32), np.asarray(l2, np.float32)

    def __call__(self, x: Any) -> Tensor:
        measures = ((self.l1, elementwise.abs), (self.l2, elementwise.square))
        terms = [float(factor) * reduce_sum(measure(x)) for factor, measure in measures if factor]
        return sum(terms, constant(0.0))

    def get_config(self) -> dict[str, float]:
        """The arguments that make an equal regularizer."""
        return {"l1": float(self.l1), "l2": float(self.l2)}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    """`l` times the sum of magnitudes."""
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    """`l` times the sum of squares."""
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    """Both penalties together."""
    return L1L2(l1, l2)
