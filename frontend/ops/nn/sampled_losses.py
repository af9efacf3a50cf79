"""Losses over very many classes that compute the logits of only the true ones and of a sample."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.older_calls import inputs_first
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import one_hot
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones_like, reshape, shape, size, zeros_like
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.math.elementwise import log
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_sum
from graphlift.frontend.ops.nn.candidates import hit_positions, log_uniform_candidate_sampler
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.ops.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
)


def sampled_logits(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    subtract_log_q: bool = True,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Logits and targets, with a column for each true class and then one for each candidate."""
    with name_scope(name, "compute_sampled_logits", [labels, inputs]):
        inputs, labels = convert_to_tensor(inputs), cast(labels, dtypes.int64)
        if sampled_values is None:
            sampled_values = log_uniform_candidate_sampler(
                labels, num_true, num_sampled, True, num_classes, seed
            )
        sampled, true_counts, sampled_counts = map(stop_gradient, sampled_values)
        sampled, labels = cast(sampled, dtypes.int64), reshape(labels, [-1, num_true])

        # One lookup for both kinds of class gives each table one sparse gradient.
        ids, parts = concat([reshape(labels, [-1]), sampled], 0), [size(labels), size(sampled)]
        (true_rows, sampled_rows), (true_biases, sampled_biases) = (
            split(cast(embedding_lookup(table, ids, partition_strategy), inputs.dtype), parts, num=2)
            for table in (weights, biases)
        )
        true_rows = reshape(true_rows, [-1, num_true, shape(true_rows)[1]])
        true = reduce_sum(inputs[:, None] * true_rows, 2) + reshape(true_biases, [-1, num_true])
        others = matmul(inputs, sampled_rows, transpose_b=True) + sampled_biases

        if remove_accidental_hits:
            hits = reduce_max(one_hot(hit_positions(labels, sampled), size(sampled)), 1)
            others += cast(hits * dtypes.float32.min, inputs.dtype)
        if subtract_log_q:
            true -= cast(log(true_counts), inputs.dtype)
            others -= cast(log(sampled_counts), inputs.dtype)
        return concat([true, others], 1), concat([ones_like(true) / num_true, zeros_like(others)], 1)


@inputs_first
def nce_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """For each example, the logistic loss of telling its true classes from the candidates.

    These are `sampled_values`, or else log-uniform: classes should be in order of falling frequency.
    """
    given = weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values
    logits, targets = sampled_logits(*given, True, remove_accidental_hits, partition_strategy, name)
    return reduce_sum(
        sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses"), 1
    )


@inputs_first
def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """For each example, the cross entropy of a softmax over its true classes and `nce_loss`'s candidates."""
    given = weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values
    logits, targets = sampled_logits(*given, True, remove_accidental_hits, partition_strategy, name, seed)
    return softmax_cross_entropy_with_logits_v2(stop_gradient(targets, "labels_stop_gradient"), logits)


nce_loss_v2 = functools.partial(nce_loss, partition_strategy="div")
sampled_softmax_loss_v2 = functools.partial(sampled_softmax_loss, partition_strategy="div")
