"""Rules for the candidate samplers. They compile, so that a sampled loss trains in one executable."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.formats import files
from graphlift.lowering import generator
from graphlift.lowering.registry import Array, Namespace, rule
from graphlift.lowering.rows import leaders_of


class Law(NamedTuple):
    """A distribution over classes."""

    quantile: Callable[[Array], Array]
    """The class for each float64 in [0, 1)."""
    probability: Callable[[Array], Array]


def weighted(xp: Namespace, weights: np.ndarray) -> Law:
    """The law with these relative frequencies."""
    totals = np.cumsum(weights)
    bounds, shares = totals / totals[-1], weights / totals[-1]
    return Law(
        lambda points: xp.searchsorted(bounds, points, side="right"),
        lambda ids: xp.where((ids >= 0) & (ids < len(shares)), xp.take(shares, ids, mode="clip"), 0),
    )


def expected_counts(xp: Namespace, law: Law, ids: Array, count: int, tries: Array) -> Array:
    """How often each class is expected in a sample of `count` for which `tries` draws were made."""
    share = law.probability(ids)
    return xp.where(tries == count, share * count, -xp.expm1(tries * xp.log1p(-share)))


def _distinct(draw: Callable[[Array], Array], count: int) -> tuple[Array, Array]:
    """The first `count` distinct classes of a stream, and the number of draws up to the last of them."""
    places = np.arange(count)

    def extend(state: tuple[Array, Array]) -> tuple[Array, Array]:
        found, tries = state
        pool = jnp.concatenate([found, draw(tries + np.arange(2 * count))])
        is_new = (leaders_of(pool) == np.arange(3 * count)) & (pool >= 0)
        ranks = jnp.cumsum(is_new, dtype=np.int32)
        found = found.at[jnp.where(is_new, ranks - 1, count)].set(pool, mode="drop")
        return found, tries + jnp.minimum((ranks[count:] < count).sum() + 1, 2 * count)

    # A negative number marks a free place.
    return lax.while_loop(lambda state: state[0][-1] < 0, extend, (-1 - places, np.int64(0)))


def _sample(law: Law, true_classes: Array, count: int, unique: bool, key: Array) -> tuple[Array, ...]:
    def draw(index: Array) -> Array:
        # 24 bits would be too coarse for the rare classes of a large vocabulary.
        points = generator.uniform(jnp.asarray(index, np.uint32), jnp.asarray(key), np.float64)
        return law.quantile(points).astype(np.int64)

    sampled, tries = _distinct(draw, count) if unique else (draw(np.arange(count)), count)
    return sampled, *(expected_counts(jnp, law, ids, count, tries) for ids in (true_classes, sampled))


@rule("UniformCandidateSampler")
def uniform(true_classes: Array, *, num_sampled: int, unique: bool, range_max: int, key: Array) -> Any:
    law = Law(lambda points: points * range_max, lambda ids: jnp.full(ids.shape, 1 / range_max))
    return _sample(law, true_classes, num_sampled, unique, key)


@rule("LogUniformCandidateSampler")
def log_uniform(true_classes: Array, *, num_sampled: int, unique: bool, range_max: int, key: Array) -> Any:
    span = math.log1p(range_max)
    law = Law(
        lambda points: jnp.minimum(jnp.expm1(points * span), range_max - 1),
        lambda ids: jnp.log1p(1 / (ids.astype(np.float64) + 1)) / span,
    )
    return _sample(law, true_classes, num_sampled, unique, key)


def _read_weights(path: str) -> list[float]:
    lines = files.read_file_to_string(path, binary_mode=True).removeprefix(b"\xef\xbb\xbf").splitlines()
    try:
        return [float(line.rpartition(b",")[2]) for line in lines if line.strip()]
    except ValueError as error:
        raise ValueError(f"Wrong vocabulary format in {path}: {error}") from None


@rule("FixedUnigramCandidateSampler")
def fixed_unigram(
    true_classes: Array,
    *,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str,
    distortion: float,
    num_reserved_ids: int,
    num_shards: int,
    shard: int,
    unigrams: Sequence[float],
    key: Array,
) -> Any:
    if bool(vocab_file) == bool(unigrams):
        raise ValueError("Must provide either vocab_file or unigrams, and not both")
    if not 0 <= shard < num_shards:
        raise ValueError(f"shard must be in [0, {num_shards}), but is {shard}")
    reserved, given = (
        np.zeros(num_reserved_ids)[shard::num_shards],
        np.array(unigrams or _read_weights(vocab_file)),
    )
    # TensorFlow numbers the words from the count of this shard's reserved ids, not of all of them.
    given = given[(shard - len(reserved)) % num_shards :: num_shards]
    if not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("The weights of the classes must be finite, and not negative")
    weights = np.concatenate([reserved, given**distortion])
    if len(weights) != range_max:
        raise ValueError(f"range_max is {range_max}, but must be the number of weights, {len(weights)}")
    if np.count_nonzero(weights) < (num_sampled if unique else 1):
        raise ValueError(f"Sampler's range is too small: {np.count_nonzero(weights)} classes have a weight")
    return _sample(weighted(jnp, weights), true_classes, num_sampled, unique, key)
