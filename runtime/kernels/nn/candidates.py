"""The kernel of the candidate sampler that learns its distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.nn.candidates import expected_counts, weighted


@rule("LearnedUnigramCandidateSampler")
def learned_unigram(
    true_classes: Array,
    *,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
    op: Operation,
    resources: dict[Any, Any],
) -> tuple[Array, ...]:
    for outside in true_classes[(true_classes < 0) | (true_classes >= range_max)]:
        raise ValueError(f"The true class {outside} is not in [0, {range_max})")
    if op not in resources:
        entropy = [abs(seed), abs(seed2)] if seed or seed2 else None
        resources.setdefault(op, (np.ones(range_max), np.random.default_rng(entropy)))
    weights, chance = resources[op]
    law = weighted(np, weights)
    draws, kept = law.quantile(chance.random(num_sampled)), np.arange(num_sampled)
    while unique and len(kept := np.sort(np.unique(draws, return_index=True)[1])[:num_sampled]) < num_sampled:
        draws = np.append(draws, law.quantile(chance.random(len(draws))))
    np.add.at(weights, true_classes, 1)
    sampled, tries = draws[kept], kept[-1] + 1
    return sampled, *(expected_counts(np, law, ids, num_sampled, tries) for ids in (true_classes, sampled))
