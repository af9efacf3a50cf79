"""Beam search. Its tensors are [batch, beam, ...], and the cell sees them as [batch * beam, ...]."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather, one_hot
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.padding import tile
from graphlift.frontend.ops.array.selection import where, where_v2
from graphlift.frontend.ops.array.shaping import expand_dims, ones_like, reshape, shape, size, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.functional import scan
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import add_n, equal, log, logical_not, logical_or, minimum
from graphlift.frontend.ops.math.reductions import cumsum, reduce_all, reduce_max, reduce_sum
from graphlift.frontend.ops.math.sorting import top_k
from graphlift.frontend.ops.nn.activations import log_softmax
from graphlift.frontend.rnn.decoding.attention import size_of
from graphlift.frontend.rnn.decoding.attention_wrapper import AttentionWrapperState
from graphlift.frontend.rnn.decoding.decoder import CellDecoder
from graphlift.frontend.rnn.decoding.helpers import checked_tokens, embedder
from graphlift.frontend.rnn.stepping import as_tensors, has_rows, regrouped, shaped_like


class BeamSearchDecoderState(NamedTuple):
    """What is known of each beam so far."""

    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    """One step's best continuations, and the beams that they continue."""

    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    """The whole sequences, best beam first, and the steps' own outputs."""

    predicted_ids: Any
    beam_search_decoder_output: Any


def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    """A nest of tensors, with each row repeated `multiplier` times on the spot."""

    def tiled(x: Any) -> Tensor:
        x = convert_to_tensor(x, name="t")
        if not x.shape.ndims:
            raise ValueError("t must have statically known rank, and a batch axis")
        copies = tile(expand_dims(x, 1), [1, multiplier] + [1] * (len(x.shape) - 1))
        return regrouped(copies, 2, [size_of(x, 0) * multiplier], [None])

    with name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(tiled, t)


def _ancestry(parent_ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The beam that each last beam was at each step, and whether the step lies within its row's length."""
    own = zeros_like(parent_ids[0]) + sequences.range(size_of(parent_ids, 2))
    within = sequences.range(size_of(parent_ids, 0))[:, None, None] < lengths[:, None]

    def back(later: Any, step: Any) -> Any:
        beams = later[1]
        return beams, where_v2(step[1], gather(step[0], beams, batch_dims=1), beams)

    return scan(back, (parent_ids, within), (own, own), reverse=True)[0], within


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: str | None = None
) -> Tensor:
    """Whole beams, [time, batch, beam], from each step's ids and parents. `end_token` fills their ends."""
    with name_scope(name, "GatherTree", [step_ids, parent_ids]):
        ids, parents, lengths, end = (
            convert_to_tensor(x, dtypes.int32)
            for x in (step_ids, parent_ids, max_sequence_lengths, end_token)
        )
        ids.shape.with_rank(3).assert_is_compatible_with(parents.shape)
        beams, within = _ancestry(parents, lengths)
        found = where_v2(within, gather(ids, beams, batch_dims=2), end)
        ended = cumsum(cast(equal(found, end), dtypes.int32)) > 0
        return shaped_like(where_v2(ended, end, found), ids)


def gather_tree_from_array(t: Tensor, parent_ids: Tensor, sequence_length: Any) -> Tensor:
    """Values of [time, batch, beam, ...] or [time, batch * beam, ...], in the order of the last beams."""
    lengths = cast(sequence_length, dtypes.int32)
    beams, _ = _ancestry(parent_ids, reduce_max(lengths, 1))
    within = sequences.range(shape(beams)[0])[:, None, None] < lengths
    beams = where_v2(within, beams, sequences.range(shape(beams)[2]))
    by_beam = reshape(t, concat([shape(beams), [-1]], 0))
    return shaped_like(reshape(gather(by_beam, beams, batch_dims=2), shape(t)), t)


def _mean_alignments(cell_state: Any) -> Tensor:
    def mean(parts: list[Tensor]) -> Tensor:
        return add_n(parts) / len(parts)

    states = [cell_state] if isinstance(cell_state, AttentionWrapperState) else cell_state
    found = [
        s
        for s in (states if isinstance(states, tuple | list) else ())
        if isinstance(s, AttentionWrapperState)
    ]
    if not found:
        raise ValueError("coverage_penalty_weight must be 0.0 if no cell is attentional.")
    return mean([mean(nest.flatten(state.alignments)) for state in found])


def _is_used(weight: Any) -> bool:
    known = constant_value(weight)
    return known is None or bool(known != 0)


class BeamSearchDecoder(CellDecoder):
    """Keeps the `beam_width` best sequences of each row. The state and any memory come from `tile_batch`.

    A score is the log probability over `((5 + length) / 6) ** length_penalty_weight`. A finished beam also
    pays `coverage_penalty_weight` for the steps of the memory that have had less than full attention.
    """

    tracks_own_finished = True

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: Any,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        super().__init__(cell, output_layer)
        self._embedding_fn, self._beam_width = embedder(embedding), beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._covers = _is_used(coverage_penalty_weight)
        self._reorder_tensor_arrays = reorder_tensor_arrays
        start, self._end_token = checked_tokens(start_tokens, end_token)
        self._batch_size = size(start)
        self._start_tokens = tile(expand_dims(start, 1), [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._initial_cell_state = self._split(as_tensors(initial_state))

    batch_size = property(lambda self: self._batch_size)

    @property
    def output_size(self) -> Any:
        return BeamSearchDecoderOutput(*[self._start_tokens.shape[1:]] * 3)

    @property
    def output_dtype(self) -> Any:
        dtype = nest.flatten(self._initial_cell_state)[0].dtype
        return BeamSearchDecoderOutput(dtype, dtypes.int32, dtypes.int32)

    def _regroup(self, values: Any, axes: int, sizes: list[Any]) -> Any:
        known = [None] * len(sizes)
        return nest.map_structure(lambda x: regrouped(x, axes, sizes, known) if has_rows(x) else x, values)

    def _split(self, values: Any) -> Any:
        return self._regroup(values, 1, [self._batch_size, self._beam_width])

    def _merged(self, values: Any) -> Any:
        return self._regroup(values, 2, [self._batch_size * self._beam_width])

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        # All beams start alike, so only the first counts.
        finished = zeros_like(self._start_tokens) < sequences.range(self._beam_width)
        nothing = zeros_like(finished, self.output_dtype.scores)
        state = BeamSearchDecoderState(
            self._initial_cell_state,
            where(finished, nothing - math.inf, nothing),
            finished,
            zeros_like(finished, dtypes.int64),
            _mean_alignments(self._initial_cell_state) if self._covers else (),
        )
        return finished, self._start_inputs, state

    def _scores(
        self, totals: Tensor, is_end: Tensor, state: BeamSearchDecoderState, attention: Any
    ) -> Tensor:
        scores, dtype = totals, totals.dtype
        if _is_used(self._length_penalty_weight):
            grows = cast(logical_not(logical_or(is_end, state.finished[..., None])), dtype)
            lengths, weight = (
                cast(state.lengths, dtype)[..., None] + grows,
                cast(self._length_penalty_weight, dtype),
            )
            scores /= (5 + lengths) ** weight / 6**weight
        if self._covers:
            seen = where(equal(attention, 0), ones_like(attention), minimum(attention, 1))
            penalty = reduce_sum(log(seen), 2) * cast(state.finished, dtype)
            scores += (penalty * self._coverage_penalty_weight)[..., None]
        return scores

    def _best(self, logits: Tensor, cell_state: Any, state: BeamSearchDecoderState) -> tuple[Any, Any]:
        """The output of a step and the next state."""
        words, dtype = size_of(logits, -1), logits.dtype
        is_end = one_hot(self._end_token, words, True, False, dtype=dtypes.bool)
        only_end = one_hot(self._end_token, words, 0.0, dtype.min, dtype=dtype)
        totals = state.log_probs[..., None] + where_v2(
            state.finished[..., None], only_end, log_softmax(logits)
        )
        attention = state.accumulated_attention_probs
        if self._covers:
            attention += _mean_alignments(cell_state) * cast(logical_not(state.finished), dtype)[..., None]
        flat = [self._batch_size, self._beam_width * words]
        scores, chosen = top_k(
            reshape(self._scores(totals, is_end, state, attention), flat), self._beam_width
        )
        ids, parents = chosen % words, chosen // words

        def inherited(x: Any) -> Any:
            return shaped_like(gather(x, parents, batch_dims=1), x) if has_rows(x) else x

        was_finished = inherited(state.finished)
        return BeamSearchDecoderOutput(scores, ids, parents), BeamSearchDecoderState(
            nest.map_structure(inherited, cell_state),
            gather(reshape(totals, flat), chosen, batch_dims=1),
            logical_or(was_finished, equal(ids, self._end_token)),
            inherited(state.lengths) + cast(logical_not(was_finished), dtypes.int64),
            nest.map_structure(inherited, attention),
        )

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        with name_scope(name, "BeamSearchDecoderStep"):
            logits, cell_state = self._split(self._cell(self._merged(inputs), self._merged(state.cell_state)))
            logits = logits if self._output_layer is None else self._output_layer(logits)
            output, state = self._best(logits, cell_state, state)
            ids = where(reduce_all(state.finished), self._start_tokens, output.predicted_ids)
            return output, state, self._embedding_fn(ids), state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The whole sequences. TensorArrays in the state become tensors in the order of the last beams."""
        lengths = final_state.lengths
        longest = cast(reduce_max(lengths, 1), dtypes.int32)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end_token)

        def reordered(x: Any) -> Any:
            if not (self._reorder_tensor_arrays and isinstance(x, TensorArray) and x.element_shape.ndims):
                return x
            return gather_tree_from_array(x.stack(), outputs.parent_ids, lengths)

        cell_state = nest.map_structure(reordered, final_state.cell_state)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state._replace(cell_state=cell_state)
