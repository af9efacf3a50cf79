"""Random numbers that are a function of a seed of two integers. They are TensorFlow's own numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INDEX, REAL
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops import random


def _seeded(infer: Callable[..., Shape], position: int) -> Callable[..., Shape]:
    """The shape function of an op that is like another, but for its seed at this position."""

    def shape(*operands: Operand) -> Shape:
        shapes.merge(operands[position].shape, (2,), problem="seed must have shape [2]")
        return infer(*operands[:position], *operands[position + 1 :])

    return shape


StatelessRandomUniform, StatelessRandomNormal, StatelessTruncatedNormal = (
    define(
        f"{op_type}(shape: T, seed: Tseed, *, dtype: dtype = float32) -> dtype",
        shape=_seeded(random.drawn_shape, 1),
        types={"T": INDEX, "Tseed": INDEX, "dtype": FLOAT},
        constant=["shape"],
        gradient=None,
    )
    for op_type in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal")
)
StatelessRandomUniformInt = define(
    "StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> dtype",
    shape=_seeded(random.integers_shape, 1),
    types={"T": INDEX, "Tseed": INDEX, "dtype": INDEX},
    constant=["shape"],
    gradient=None,
)
StatelessMultinomial = define(
    "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed, *, output_dtype: dtype = int64) "
    "-> output_dtype",
    shape=_seeded(random.multinomial_shape, 2),
    types={"T": REAL, "Tseed": INDEX, "output_dtype": INDEX},
    constant=["num_samples"],
    gradient=None,
)


def stateless_random_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """`random_uniform`, which gives the same numbers whenever `seed` is the same."""
    with name_scope(name, "stateless_random_uniform", [shape, seed, minval, maxval]) as scope:
        floats, integers = (
            functools.partial(build, seed=seed)
            for build in (StatelessRandomUniform, StatelessRandomUniformInt)
        )
        return random.spread(floats, integers, shape, minval, maxval, dtype, scope)


def _normal(standard: OpBuilder, default_name: str, like: str) -> Callable[..., Tensor]:
    def function(
        shape: TensorLike,
        seed: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        with name_scope(name, default_name, [shape, seed, mean, stddev]) as scope:
            return random.shifted(functools.partial(standard, seed=seed), shape, mean, stddev, dtype, scope)

    function.__doc__ = f"`{like}`, which gives the same numbers whenever `seed` is the same."
    return function


stateless_random_normal = _normal(StatelessRandomNormal, "stateless_random_normal", "random_normal")
stateless_truncated_normal = _normal(
    StatelessTruncatedNormal, "stateless_truncated_normal", "truncated_normal"
)


def stateless_categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """`categorical`, which gives the same numbers whenever `seed` is the same."""
    with name_scope(name, "stateless_categorical", [logits, seed]):
        return StatelessMultinomial(logits, num_samples, seed, output_dtype=dtype)


def stateless_multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    output_dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """`stateless_categorical`, with the older name of an argument."""
    return stateless_categorical(logits, num_samples, seed, output_dtype, name or "stateless_multinomial")
