"""Seeds, and the ops that draw random numbers."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INDEX, REAL
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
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


def drawn_shape(shape: Operand) -> Shape:
    """The shape function of an op that draws numbers."""
    sizes = shapes.sizes_from(shape)
    count = shapes.product(sizes)
    if isinstance(count, int) and count >= _COUNTERS:
        raise ValueError(f"One random op draws fewer than 2**32 numbers, not {shapes.describe(sizes)}")
    return sizes


def integers_shape(shape: Operand, minval: Operand, maxval: Operand) -> Shape:
    """The shape function of an op that draws integers between bounds."""
    minval.scalar("minval")
    maxval.scalar("maxval")
    return drawn_shape(shape)


def multinomial_shape(logits: Operand, num_samples: Operand) -> Shape:
    """The shape function of an op that draws classes."""
    batch, classes = shapes.with_rank(logits.shape, 2, "logits should be a matrix")
    count = num_samples.scalar("num_samples")
    if isinstance(count, int) and count < 0:
        raise ValueError(f"num_samples should be nonnegative, got {count}")
    if classes == 0:
        raise ValueError("num_classes should be positive, got 0")
    return batch, count


def _samples_shape(shape: Operand, parameter: Operand) -> Shape:
    return shapes.join(drawn_shape(shape), parameter.shape)


def _parameterized_shape(shape: Operand, *parameters: Operand) -> Shape:
    sizes = shapes.with_rank_at_least(drawn_shape(shape), 1)
    for parameter in parameters:
        if parameter.shape not in ((), (1,)):
            problem = "A parameter must be a scalar, or have an entry for each row"
            shapes.merge(parameter.shape, sizes[:1] if sizes else (None,), problem=problem)
    return sizes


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
        shape=drawn_shape,
        types={"T": INDEX, "dtype": FLOAT},
        constant=["shape"],
        gradient=None,
    )
    for op_type in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
)
RandomUniformInt = define(
    f"RandomUniformInt(shape: T, minval: Tout, maxval: Tout, *, {_SEEDS}) -> Tout",
    shape=integers_shape,
    types={"T": INDEX, "Tout": INDEX},
    constant=["shape"],
    gradient=None,
)
ParameterizedTruncatedNormal = define(
    "ParameterizedTruncatedNormal(shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype, "
    f"*, {_SEEDS}) -> dtype",
    shape=_parameterized_shape,
    types={"T": INDEX, "dtype": FLOAT},
    constant=["shape"],
    gradient=None,
)
Multinomial = define(
    f"Multinomial(logits: T, num_samples: int32, *, output_dtype: dtype = int64, {_SEEDS}) -> output_dtype",
    shape=multinomial_shape,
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


Draw = Callable[..., Tensor]
"""Builds an op that draws numbers, and supplies its seed."""


def _seeded(build: OpBuilder, seed: int | None) -> Draw:
    return lambda *operands, **given: build(*operands, **given, **seed_attrs(seed))


def spread(
    floats: Draw, integers: Draw, shape: TensorLike, minval: Any, maxval: Any, dtype: Any, scope: str
) -> Tensor:
    """Numbers between bounds, by the op that suits `dtype`."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if dtype not in FLOAT + INDEX:
        raise ValueError(f"Invalid dtype {dtype!r}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    sizes = _as_sizes(shape)
    low = convert_to_tensor(minval, dtype, "min")
    high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
    if dtype.is_integer:
        return integers(sizes, minval=low, maxval=high, name=scope)
    return add(floats(sizes, dtype=dtype) * (high - low), low, scope)


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers spread evenly over `[minval, maxval)`. For floats, `maxval` is 1 by default."""
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        floats, integers = _seeded(RandomUniform, seed), _seeded(RandomUniformInt, seed)
        return spread(floats, integers, shape, minval, maxval, dtype, scope)


def shifted(standard: Draw, shape: TensorLike, mean: Any, stddev: Any, dtype: Any, scope: str) -> Tensor:
    """Standard numbers, scaled and moved."""
    sizes = _as_sizes(shape)
    mean, stddev = convert_to_tensor(mean, dtype, "mean"), convert_to_tensor(stddev, dtype, "stddev")
    return add(standard(sizes, dtype=dtype) * stddev, mean, scope)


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
        return shifted(_seeded(RandomStandardNormal, seed), shape, mean, stddev, dtype, scope)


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
        return shifted(_seeded(TruncatedNormal, seed), shape, mean, stddev, dtype, scope)


def parameterized_truncated_normal(
    shape: TensorLike,
    means: TensorLike = 0.0,
    stddevs: TensorLike = 1.0,
    minvals: TensorLike = -2.0,
    maxvals: TensorLike = 2.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers from the part of a normal distribution between two bounds. Each row may have its own."""
    parameters = means, stddevs, minvals, maxvals
    with name_scope(name, "parameterized_truncated_normal", [shape, *parameters]):
        return ParameterizedTruncatedNormal(_as_sizes(shape), *parameters, dtype=dtype, **seed_attrs(seed))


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
