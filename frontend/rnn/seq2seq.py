"""Unrolled encoder-decoder models, and their losses."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math.elementwise import add_n
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.ops.nn.losses import sparse_softmax_cross_entropy_with_logits
from graphlift.frontend.rnn import decoders
from graphlift.frontend.rnn.base import Step
from graphlift.frontend.rnn.decoders import LoopFunction, rnn_decoder
from graphlift.frontend.rnn.static import static_rnn
from graphlift.frontend.rnn.wrappers import EmbeddingWrapper, OutputProjectionWrapper
from graphlift.frontend.variables.scope import get_variable, get_variable_scope, variable_scope

Steps = Sequence[Any]


def basic_rnn_seq2seq(
    encoder_inputs: Steps, decoder_inputs: Steps, cell: Any, dtype: Any = dtypes.float32, scope: Any = None
) -> Step:
    """Encode with a copy of `cell`, and decode with `cell` from the copy's last state."""
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, encoded = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, encoded, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    loop_function: LoopFunction | None = None,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Step:
    """Encode and decode with one cell and one set of variables."""
    scope = scope or "tied_rnn_seq2seq"
    with variable_scope("combined_tied_rnn_seq2seq") as both:
        _, encoded = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        both.reuse_variables()
        return rnn_decoder(decoder_inputs, encoded, cell, loop_function, scope)


def _either_way(feed_previous: Any, decode: Callable[..., Step]) -> Step:
    """`decode(feed_previous, update_embedding_for_previous)`, where the first may be a tensor."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)

    def branch(feeds: bool) -> Step:
        with variable_scope(get_variable_scope(), reuse=not feeds):  # The true branch makes the variables.
            return decode(feeds, False)

    outputs, state = cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)
    return outputs, state


def _encode_symbols(symbols: Steps, cell: Any, num_symbols: int, embedding_size: int) -> Step:
    encoder = EmbeddingWrapper(copy.deepcopy(cell), num_symbols, embedding_size)
    return static_rnn(encoder, symbols, dtype=get_variable_scope().dtype)


def _giving_logits(cell: Any, num_symbols: int, output_projection: Any) -> Any:
    """The decoder's cell. With an `output_projection`, the caller makes the logits itself."""
    return OutputProjectionWrapper(cell, num_symbols) if output_projection is None else cell


def embedding_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Step:
    """`basic_rnn_seq2seq` over symbols, with an embedding for each side."""
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, encoded = _encode_symbols(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        cell = _giving_logits(cell, num_decoder_symbols, output_projection)
        return _either_way(
            feed_previous,
            lambda *feeding: decoders.embedding_rnn_decoder(
                decoder_inputs,
                encoded,
                cell,
                num_decoder_symbols,
                embedding_size,
                output_projection,
                *feeding,
            ),
        )


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Step:
    """`tied_rnn_seq2seq` over symbols, with one embedding. Only the first `num_decoder_symbols` come out."""
    with variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as own:
        decoders.check_projection(output_projection, num_symbols)
        table = get_variable("embedding", [num_symbols, embedding_size])
        sources = [embedding_lookup(table, step) for step in encoder_inputs]
        targets = [embedding_lookup(table, step) for step in decoder_inputs]
        cell = _giving_logits(cell, num_decoder_symbols or num_symbols, output_projection)

        def decode(feeds: bool, update: bool) -> Step:
            loop = decoders.extract_argmax_and_embed(table, output_projection, update) if feeds else None
            return tied_rnn_seq2seq(sources, targets, cell, loop, own.dtype)

        return _either_way(feed_previous, decode)


def embedding_attention_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Step:
    """`embedding_rnn_seq2seq` whose decoder attends to the encoder's outputs."""
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, encoded = _encode_symbols(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        memory, cell = stack(outputs, 1), _giving_logits(cell, num_decoder_symbols, output_projection)

        def decode(feeds: bool, update: bool) -> Step:
            return decoders.embedding_attention_decoder(
                decoder_inputs,
                encoded,
                memory,
                cell,
                num_decoder_symbols,
                embedding_size,
                num_heads,
                output_projection=output_projection,
                feed_previous=feeds,
                update_embedding_for_previous=update,
                initial_state_attention=initial_state_attention,
            )

        return _either_way(feed_previous, decode)


def _cross_entropy(labels: Any, logits: Any) -> Tensor:
    return sparse_softmax_cross_entropy_with_logits(labels=reshape(labels, [-1]), logits=logits)


def sequence_loss_by_example(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """Each row's weighted cross-entropy, summed over the steps or divided by the row's total weight."""
    if not len(logits) == len(weights) == len(targets):
        raise ValueError(
            "Lengths of logits, weights, and targets must be the same "
            f"{len(logits)}, {len(weights)}, {len(targets)}."
        )
    loss = softmax_loss_function or _cross_entropy
    with name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        total = add_n([loss(labels=y, logits=x) * weight for x, y, weight in zip(logits, targets, weights)])
        # A row of padding has no weight, and its loss is 0 rather than NaN.
        return total / (add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """The sum or the mean of `sequence_loss_by_example` over the batch."""
    with name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        total = reduce_sum(
            sequence_loss_by_example(
                logits, targets, weights, average_across_timesteps, softmax_loss_function
            )
        )
        return total / cast(shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    targets: Steps,
    weights: Steps,
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Steps, Steps], Step],
    softmax_loss_function: Callable[..., Tensor] | None = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """The outputs and the loss of `seq2seq` for each pair of lengths in `buckets`, with shared variables."""
    for label, steps, side in (
        ("encoder_inputs", encoder_inputs, 0),
        ("targets", targets, 1),
        ("weights", weights, 1),
    ):
        if len(steps) < buckets[-1][side]:
            raise ValueError(
                f"Length of {label} ({len(steps)}) must be at least that of last bucket {buckets[-1]}."
            )
    loss: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs, *targets, *weights]):
        for read, written in buckets:
            with variable_scope(get_variable_scope(), reuse=bool(outputs)):
                outputs.append(seq2seq(encoder_inputs[:read], decoder_inputs[:written])[0])
                labels = targets[:written], weights[:written]
                losses.append(loss(outputs[-1], *labels, softmax_loss_function=softmax_loss_function))
    return outputs, losses
