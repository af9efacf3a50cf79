"""Linear-chain conditional random fields, over unary scores of [batch, time, tags].

`transition_params[i, j]` scores tag `j` after tag `i`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.gathering import gather, gather_nd
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import sequence_mask, where, where_v2
from graphlift.frontend.ops.array.shaping import shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.functional import foldl, scan
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import logical_and, maximum
from graphlift.frontend.ops.math.reductions import argmax, reduce_logsumexp, reduce_max, reduce_sum
from graphlift.frontend.rnn.base import OneVector, RNNCell, Step, input_depth
from graphlift.frontend.rnn.stepping import shaped_like
from graphlift.frontend.variables.scope import get_variable


class _Transitions(OneVector, RNNCell):
    def __init__(self, transition_params: Any) -> None:
        super().__init__()
        self._transition_params = convert_to_tensor(transition_params)
        self._num_units = self._transition_params.shape.with_rank(2).as_list()[0]


class CrfForwardRnnCell(_Transitions):
    """One step of the forward algorithm. The state is the log of each tag's total score."""

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        totals = inputs + reduce_logsumexp(state[:, :, None] + self._transition_params, 1)
        return totals, totals


class CrfDecodeForwardRnnCell(_Transitions):
    """One step of Viterbi's algorithm. It emits each tag's best predecessor, and keeps its best score."""

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        scores = state[:, :, None] + self._transition_params
        return argmax(scores, 1, output_type=dtypes.int32), inputs + reduce_max(scores, 1)


class CrfDecodeBackwardRnnCell(OneVector, RNNCell):
    """Follows one step of predecessors. The state is a column of tags."""

    _num_units = 1

    def __init__(self, num_tags: int) -> None:
        super().__init__()
        self._num_tags = num_tags

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        tags = gather(inputs, state, batch_dims=1)
        return tags, tags


def _masked_tags(tag_indices: Any, sequence_lengths: Any) -> tuple[Tensor, Tensor]:
    """The tags, with 0 after each row's end, and which of them count."""
    tags = cast(tag_indices, dtypes.int32)
    within = sequence_mask(sequence_lengths, shape(tags)[1])
    return where(within, tags, zeros_like(tags)), within


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Tensor:
    """Each row's sum of the unary scores of its tags."""
    tags, within = _masked_tags(tag_indices, sequence_lengths)
    scores = gather(inputs, tags[..., None], batch_dims=2)[..., 0]
    return reduce_sum(scores * cast(within, scores.dtype), 1)


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    """Each row's sum of the scores of its transitions."""
    tags, within = _masked_tags(tag_indices, sequence_lengths)
    scores = gather_nd(convert_to_tensor(transition_params), stack([tags[:, :-1], tags[:, 1:]], 2))
    return reduce_sum(scores * cast(within[:, 1:], scores.dtype), 1)


def crf_sequence_score(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    """The unnormalized score of each row's tags."""
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def _by_time(inputs: Any, lengths: Any) -> tuple[Tensor, Tensor]:
    """Time-major scores, and whether each step of each row has a transition into it."""
    steps = transpose(inputs, [1, 0, 2])
    time = sequences.range(shape(steps)[0])[:, None]
    return steps, logical_and(time > 0, time < cast(lengths, dtypes.int32))


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    """The log of the total score of all tag sequences; 0 for an empty row."""
    cell, (steps, moves) = CrfForwardRnnCell(transition_params), _by_time(inputs, sequence_lengths)
    totals = foldl(
        lambda last, step: shaped_like(where(step[1], cell(step[0], last)[1], last), last),
        (steps, moves),
        steps[0],
    )
    norm = reduce_logsumexp(totals, 1)
    return where(convert_to_tensor(sequence_lengths) > 0, norm, zeros_like(norm))


def crf_multitag_sequence_score(
    inputs: Any, tag_bitmap: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    """The log of the total score of the sequences that use only the tags marked in `tag_bitmap`."""
    inputs = convert_to_tensor(inputs)
    allowed = where_v2(tag_bitmap, inputs, convert_to_tensor(-math.inf, inputs.dtype))
    return crf_log_norm(allowed, sequence_lengths, transition_params)


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Tensor, Any]:
    """The log probability of each row's tags, and the transitions: by default a variable `transitions`."""
    inputs = convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = get_variable("transitions", [input_depth(inputs.shape)] * 2)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(potentials: Any, transition_params: Any, sequence_length: Any) -> tuple[Tensor, Tensor]:
    """Each row's best tags, with zeros after its end, and their score."""
    cell, (steps, moves) = CrfDecodeForwardRnnCell(transition_params), _by_time(potentials, sequence_length)
    same = zeros_like(steps[0], dtypes.int32) + sequences.range(shape(steps)[2])

    def forward(last: Any, step: Any) -> Any:
        sources, best = cell(step[0], last[1])
        return shaped_like(where(step[1], sources, same), same), shaped_like(
            where(step[1], best, last[1]), same
        )

    def backward(later: Any, sources: Tensor) -> Any:
        return later[1], shaped_like(gather(sources, later[1], batch_dims=1), later[1])

    predecessors, scores = scan(forward, (steps, moves), (same, steps[0]))
    last = argmax(scores[-1], 1, output_type=dtypes.int32)[:, None]
    tags = transpose(scan(backward, predecessors, (last, last), reverse=True)[0][..., 0])
    return _masked_tags(tags, maximum(sequence_length, 1))[0], reduce_max(scores[-1], 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[int], Any]:
    """The best tags of one sequence and their score, computed in NumPy from an array of [time, tags]."""
    best, predecessors = np.asarray(score[0]), []
    for row in score[1:]:
        candidates = best[:, None] + transition_params
        predecessors.append(candidates.argmax(0))
        best = (row + candidates.max(0)).astype(best.dtype)
    tags = [int(best.argmax())]
    for sources in reversed(predecessors):
        tags.append(int(sources[tags[-1]]))
    return tags[::-1], best.max()
