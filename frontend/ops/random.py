"""Seeds, and the ops that draw random numbers."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INDEX, REAL
from graphlift.frontend.graph import shapes
from graphlift.frontend.graph.builder import OpBuilder, define
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.graph.shapes import Operand, Shape
from graphlift.frontend.ops.array.shaping import size, zeros_like
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import add, maximum
from graphlift.frontend.ops.math.reductions import reduce_sum

DEFAULT_GRAPH_SEED = 87654321
_SEED_MODULUS = 2**31 - 1
_COUNTERS = 2**32


def set_random_seed(seed: int | None) -> None:
    """Make the random ops that are added to the default graph from now on repeatable."""
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """The two seeds for an op, from the graph's seed and its own; a pair of None if neither is set."""
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = (DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed) % _SEED_MODULUS
    if op_seed is None:
        # Counting random ops, and not all ops, keeps the draws when other ops are added or built differently.
        # The count runs down from the top, away from the seeds that people choose.
        op_seed = next(graph.attachments.setdefault(get_seed, itertools.count(_SEED_MODULUS - 1, -1)))
    second = op_seed % _SEED_MODULUS
    return (first, second) if first or second else (0, _SEED_MODULUS)  # Two zeros would mean unseeded.


def seed_attrs(op_seed: int | None) -> dict[str, Any]:
    """The `seed` and `seed2` attributes of a random op."""
    return dict(zip(("seed", "seed2"), get_seed(op_seed)))


def _drawn_shape(shape: Operand) -> Shape:
    sizes = shapes.sizes_from(shape)
    count = shapes.product(sizes)
    if isinstance(count, int) and count >= _COUNTERS:
        raise ValueError(f"One random op draws fewer than 2**32 numbers, not {shapes.describe(sizes)}")
    return sizes


def _integers_shape(shape: Operand, minval: Operand, maxval: Operand) -> Shape:
    minval.scalar("minval")
    maxval.scalar("maxval")
    return _drawn_shape(shape)


def _multinomial_shape(logits: Operand, num_samples: Operand) -> Shape:
    batch, classes = shapes.with_rank(logits.shape, 2, "logits should be a matrix")
    count = num_samples.scalar("num_samples")
    if isinstance(count, int) and count < 0:
        raise ValueError(f"num_samples should be nonnegative, got {count}")
    if classes == 0:
        raise ValueError("num_classes should be positive, got 0")
    return batch, count


def _samples_shape(shape: Operand, parameter: Operand) -> Shape:
    return shapes.join(_drawn_shape(shape), parameter.shape)


def _gamma_gradient(op: Operation, gradient: Tensor) -> tuple[None, Tensor]:
    sizes, alpha = op.inputs
    slopes = gradient * RandomGammaGrad(alpha, op.outputs[0])
    return None, reduce_sum(slopes, sequences.range(size(sizes)))


def _no_gradient(op: Operation, gradient: Tensor) -> None:
    raise LookupError(f"No gradient defined for operation '{op.name}' (op type: {op.type})")


_SEEDS = "seed: int = 0, seed2: int = 0"
RandomUniform, RandomStandardNormal, TruncatedNormal = (
    define(
        f"{op_type}(shape: T, *, dtype: dtype, {_SEEDS}) -> dtype",
        shape=_drawn_shape,
        types={"T": INDEX, "dtype": FLOAT},
        constant=["shape"],
        gradient=None,
    )
    for op_type in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
)
RandomUniformInt = define(
    f"RandomUniformInt(shape: T, minval: Tout, maxval: Tout, *, {_SEEDS}) -> Tout",
    shape=_integers_shape,
    types={"T": INDEX, "Tout": INDEX},
    constant=["shape"],
    gradient=None,
)
Multinomial = define(
    f"Multinomial(logits: T, num_samples: int32, *, output_dtype: dtype = int64, {_SEEDS}) -> output_dtype",
    shape=_multinomial_shape,
    types={"T": REAL, "output_dtype": INDEX},
    constant=["num_samples"],
    gradient=None,
    hints=["output_dtype"],
)
RandomShuffle = define(
    f"RandomShuffle(value: T, *, {_SEEDS}) -> T", shape=shapes.same_shape, gradient=_no_gradient
)
RandomGamma = define(
    f"RandomGamma(shape: S, alpha: T, *, {_SEEDS}) -> T",
    shape=_samples_shape,
    types={"S": INDEX, "T": FLOAT},
    constant=["shape"],
    gradient=_gamma_gradient,
)
RandomGammaGrad = define(
    "RandomGammaGrad(alpha: T, sample: T) -> T",
    shape=shapes.broadcast_shape,
    types={"T": FLOAT},
    gradient=_no_gradient,
)
RandomPoissonV2 = define(
    f"RandomPoissonV2(shape: S, rate: R, *, dtype: dtype = int64, {_SEEDS}) -> dtype",
    shape=_samples_shape,
    types={"S": INDEX, "R": FLOAT + INDEX, "dtype": FLOAT + INDEX},
    constant=["shape"],
    gradient=None,
    hints=["dtype"],
)


def _as_sizes(shape: TensorLike) -> Tensor:
    empty = isinstance(shape, list | tuple) and not shape
    return convert_to_tensor(shape, dtypes.int32 if empty else None, "shape")


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers spread evenly over `[minval, maxval)`. For floats, `maxval` is 1 by default."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if dtype not in FLOAT + INDEX:
        raise ValueError(f"Invalid dtype {dtype!r}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        sizes = _as_sizes(shape)
        low = convert_to_tensor(minval, dtype, "min")
        high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if dtype.is_integer:
            return RandomUniformInt(sizes, low, high, name=scope, **seed_attrs(seed))
        return add(RandomUniform(sizes, dtype=dtype, **seed_attrs(seed)) * (high - low), low, scope)


def _shifted(
    standard: OpBuilder, shape: TensorLike, mean: Any, stddev: Any, dtype: Any, seed: int | None, scope: str
) -> Tensor:
    sizes = _as_sizes(shape)
    mean, stddev = convert_to_tensor(mean, dtype, "mean"), convert_to_tensor(stddev, dtype, "stddev")
    return add(standard(sizes, dtype=dtype, **seed_attrs(seed)) * stddev, mean, scope)


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed numbers."""
    with name_scope(name, "random_normal", [shape, mean, stddev]) as scope:
        return _shifted(RandomStandardNormal, shape, mean, stddev, dtype, seed, scope)


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers from the part of a normal distribution that lies within two `stddev` of its mean."""
    with name_scope(name, "truncated_normal", [shape, mean, stddev]) as scope:
        return _shifted(TruncatedNormal, shape, mean, stddev, dtype, seed, scope)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalized log-probabilities, `num_samples` independent class indices."""
    with name_scope(name, "categorical", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return Multinomial(logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """`categorical`, with the older names and order of arguments."""
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows of `value` in a random order."""
    return RandomShuffle(value, name=name, **seed_attrs(seed))


def random_gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` draws from each gamma distribution of concentration `alpha` and rate `beta`."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        sizes = _as_sizes(shape)
        alpha = convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        draws = RandomGamma(sizes, alpha + zeros_like(beta), **seed_attrs(seed))
        return maximum(np.finfo(alpha.dtype.as_numpy_dtype).tiny, draws / beta)


def random_poisson(
    lam: TensorLike,
    shape: TensorLike,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` draws from each Poisson distribution of rate `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        return RandomPoissonV2(_as_sizes(shape), lam, dtype=dtype, **seed_attrs(seed))
