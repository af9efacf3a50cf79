"""Samplers that draw a few classes to stand for all of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather_nd
from graphlift.frontend.ops.array.selection import where, where_v2
from graphlift.frontend.ops.array.shaping import ensure_shape, fill, ones, ones_like, shape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.math.reductions import reduce_max
from graphlift.frontend.ops.random import seed_attrs


class Candidates(NamedTuple):
    """The classes drawn, and how often each true and each drawn class is expected among them."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class AccidentalHits(NamedTuple):
    """Rows of the true classes, positions among the candidates, and what to add to the logits there."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _candidates_shape(
    true_classes: Operand, *, num_true: int, num_sampled: int, unique: bool, range_max: int
) -> list[Shape]:
    if min(num_true, num_sampled, range_max) < 1:
        raise ValueError("num_true, num_sampled and range_max must be at least 1")
    if unique and num_sampled > range_max:
        raise ValueError(f"Sampler's range is too small: {range_max} classes, for {num_sampled} unique ones")
    rows, columns = shapes.with_rank(true_classes.shape, 2, "true_classes must be a matrix")
    shapes.merge_size(columns, num_true, "true_classes must have num_true columns")
    return [(num_sampled,), (rows, num_true), (num_sampled,)]


def _define(kind: str, attributes: str = "", **fields: Any) -> OpBuilder:
    return define(
        f"{kind}CandidateSampler(true_classes: int64, *, num_true: int, num_sampled: int, unique: bool,"
        f" range_max: int, {attributes} seed: int = 0, seed2: int = 0) -> (int64, float32, float32)",
        shape=_candidates_shape,
        gradient=None,
        **fields,
    )


def _sampler(build: OpBuilder, doc: str) -> Callable[..., Candidates]:
    def function(
        true_classes: TensorLike,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Candidates:
        attrs = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
        return Candidates(*build(true_classes, name=name, **attrs, **seed_attrs(seed)))

    function.__doc__ = f"`num_sampled` classes below `range_max`, distinct if `unique`, {doc}."
    return function


uniform_candidate_sampler = _sampler(_define("Uniform"), "all equally likely")
log_uniform_candidate_sampler = _sampler(
    _define("LogUniform"), "where k has the weight log((k + 2) / (k + 1))"
)
learned_unigram_candidate_sampler = _sampler(
    _define("LearnedUnigram", host=True, stateful=True),
    "each weighted by 1 plus the times that it has been a true class",
)
FixedUnigramCandidateSampler = _define(
    "FixedUnigram",
    "vocab_file: str = '', distortion: float = 1.0, num_reserved_ids: int = 0, num_shards: int = 1,"
    " shard: int = 0, unigrams: list[float] = (),",
)


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Classes weighted by `unigrams`, or by the last column of a CSV file, to the power `distortion`.

    The first `num_reserved_ids` classes come before those, and are never drawn.
    """
    results = FixedUnigramCandidateSampler(
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=unigrams,
        name=name,
        **seed_attrs(seed),
    )
    return Candidates(*results)


def _true_matrix(true_classes: TensorLike, num_true: int) -> Tensor:
    return ensure_shape(convert_to_tensor(true_classes, dtypes.int64, "true_classes"), [None, num_true])


def all_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Each class below `num_sampled`, once. Nothing is random, so `unique` and `seed` change nothing."""
    with name_scope(name, "AllCandidateSampler", [true_classes]):
        counts = ones_like(_true_matrix(true_classes, num_true), dtypes.float32)
        return Candidates(sequences.range(num_sampled, dtype=dtypes.int64), counts, ones([num_sampled]))


def hit_positions(true_classes: Tensor, sampled: Tensor) -> Tensor:
    """Where each true class is among the candidates, or -1. Of repeats, TensorFlow finds only the last."""
    matches = equal(true_classes[..., None], sampled)
    return reduce_max(where_v2(matches, sequences.range(size(sampled)), -1), -1)


def compute_accidental_hits(
    true_classes: TensorLike,
    sampled_candidates: TensorLike,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> AccidentalHits:
    """The candidates that are also true classes, each with the lowest float32. `seed` changes nothing."""
    with name_scope(name, "ComputeAccidentalHits", [true_classes, sampled_candidates]):
        sampled = ensure_shape(convert_to_tensor(sampled_candidates, dtypes.int64), [None])
        positions = hit_positions(_true_matrix(true_classes, num_true), sampled)
        hits = where(positions >= 0)
        ids = cast(gather_nd(positions, hits), dtypes.int64)
        return AccidentalHits(cast(hits[:, 0], dtypes.int32), ids, fill(shape(ids), dtypes.float32.min))
