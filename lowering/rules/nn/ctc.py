"""The rule of the CTC loss: the forward algorithm, over the labels with a blank before and after each."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.registry import Array, Check, rule

# It stands for log(0) and, unlike -inf, keeps derivatives free of NaN.
_NEVER = -1e30
# At this price TensorFlow's loss of dense labels lets an alignment end anywhere, and its gradient start so.
_PENALTY = math.log(1e-307)


def _log_likelihood(
    log_odds: Array, states: Array, ends: Array, frames: Array, merge_repeated: bool, astray: Sequence[float]
) -> Array:
    """`states` has the class of each state of each sequence, and `ends` the place of its last blank.

    `astray` has the log odds of starting, and of ending, in a wrong state.
    """
    places = jnp.arange(states.shape[1])

    def moved(x: Array, steps: int, fill: float) -> Array:
        return jnp.pad(x, [(0, 0), (steps, 0)], constant_values=fill)[:, :-steps]

    may_stay, may_skip = places % 2 == 0, places % 2 == 1
    if merge_repeated:
        may_stay, may_skip = jnp.ones_like(may_stay), may_skip & (states != moved(states, 2, -1))

    def advance(sums: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        time, emitted = frame
        ways = jnp.where(may_stay, sums, _NEVER), moved(sums, 1, _NEVER)
        skipping = jnp.where(may_skip, moved(sums, 2, _NEVER), _NEVER)
        reached = jax.nn.logsumexp(jnp.stack([*ways, skipping]), 0) + emitted
        return jnp.where((time < frames)[:, None], reached, sums), None

    emissions = jnp.take_along_axis(log_odds, states[None], 2, mode="clip")
    start = jnp.broadcast_to(jnp.where(places == 0, 0, astray[0]).astype(log_odds.dtype), states.shape)
    sums, _ = lax.scan(advance, start, (jnp.arange(log_odds.shape[0]), jnp.maximum(emissions, _NEVER)))
    is_final = (places == ends[:, None]) | (places == ends[:, None] - 1)
    return jax.nn.logsumexp(jnp.where(is_final, sums, sums + astray[1]), 1)


@rule("CTCRowsLoss")
def ctc_loss(
    logits: Array,
    labels: Array,
    lengths: Array,
    frames: Array,
    *,
    blank: int,
    merge_repeated: bool,
    too_long: str,
    check: Check,
) -> tuple[Array, Array]:
    steps, batch, classes = logits.shape
    if not -classes <= blank < classes:
        raise ValueError(f"blank_index {blank} is not one of the {classes} classes")
    width = labels.shape[1]
    check(jnp.all((frames >= 0) & (frames <= steps)), f"Each sequence_length must be in [0, {steps}]")
    check(jnp.all((lengths >= 0) & (lengths <= width)), f"Each label_length must be in [0, {width}]")
    is_label = jnp.arange(width) < lengths[:, None]
    check(~jnp.any(is_label & ((labels < 0) | (labels >= classes))), f"Each label must be in [0, {classes})")
    is_short = lengths > frames
    if too_long == "fail":
        check(
            ~jnp.any(is_short),
            "Not enough time for target transition sequence (required: {}, available: {}). "
            "ignore_longer_outputs_than_inputs gives such a sequence a loss of 0.",
            *(jnp.sum(jnp.where(is_short & (jnp.cumsum(is_short) == 1), x, 0)) for x in (lengths, frames)),
        )
    states = jnp.full((batch, 2 * width + 1), blank % classes).at[:, 1::2].set(labels)
    log_odds = jax.nn.log_softmax(logits)

    def likelihood_of(x: Array, *astray: float) -> Array:
        return _log_likelihood(x, states, 2 * lengths, frames, merge_repeated, astray)

    price = _PENALTY if too_long == "penalize" else _NEVER
    likelihood, pullback = jax.vjp(lambda x: likelihood_of(x, price, price), log_odds)
    impossible = likelihood < _NEVER / 2
    slope = jnp.exp(log_odds) - jnp.where(impossible[:, None], 0, pullback(jnp.ones_like(likelihood))[0])
    if (
        too_long == "penalize"
    ):  # As in TensorFlow 1.15, the frames past the end keep their softmax as a slope.
        return -likelihood_of(log_odds, _NEVER, price), slope
    is_read = ~is_short & (jnp.arange(steps)[:, None] < frames)
    loss = jnp.where(is_short, 0, jnp.where(impossible, np.inf, -likelihood))
    return loss, jnp.where(is_read[..., None], slope, 0)
