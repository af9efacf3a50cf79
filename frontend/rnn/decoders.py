"""Unrolled decoders, which can feed each output back as the next input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.shaping import zeros
from graphlift.frontend.ops.basic import stop_gradient
from graphlift.frontend.ops.math.reductions import argmax
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.rnn.base import Step, batched, input_depth
from graphlift.frontend.rnn.pieces import AttentionHead, affine, linear
from graphlift.frontend.rnn.stepping import common_size
from graphlift.frontend.variables.scope import get_variable, get_variable_scope, variable_scope

LoopFunction = Callable[[Tensor, int], Tensor]


def _decode(
    step: Callable[[Any, Any], Step], inputs: Sequence[Any], state: Any, loop_function: LoopFunction | None
) -> Step:
    outputs: list[Any] = []
    for time, given in enumerate(inputs):
        if time:
            get_variable_scope().reuse_variables()
        if time and loop_function is not None:
            with variable_scope("loop_function", reuse=True):
                given = loop_function(outputs[-1], time)
        output, state = step(given, state)
        outputs.append(output)
    return outputs, state


def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    loop_function: LoopFunction | None = None,
    scope: Any = None,
) -> Step:
    """A cell's outputs and last state. `loop_function(output, i)` replaces every input but the first."""
    with variable_scope(scope or "rnn_decoder"):
        return _decode(cell, decoder_inputs, initial_state, loop_function)


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: LoopFunction | None = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Step:
    """`rnn_decoder` with attention over `attention_states` of [batch, time, depth].

    What the heads read is mixed into each output and into the next input. The first input gets zeros, or
    with `initial_state_attention` what they read for the initial state.
    """
    if not decoder_inputs:
        raise ValueError("Must provide at least 1 input to attention decoder.")
    if num_heads < 1:
        raise ValueError("With less than 1 heads, use a non-attention decoder.")
    depth = input_depth(attention_states.shape)
    with variable_scope(scope or "attention_decoder", dtype=dtype) as own:
        heads = [AttentionHead(attention_states, depth, f"AttnW_{i}", f"AttnV_{i}") for i in range(num_heads)]

        def read_all(state: Any) -> list[Tensor]:
            found = []
            for index, head in enumerate(heads):
                with variable_scope(f"Attention_{index}"):
                    found.append(head.read(state))
            return found

        def step(given: Tensor, carried: Any) -> Step:
            state, contexts = carried
            output, state = cell(linear([given, *contexts], input_depth(given.shape), True), state)
            with variable_scope(get_variable_scope(), reuse=initial_state_attention):
                contexts = read_all(state)
            with variable_scope("AttnOutputProjection"):
                return linear([output, *contexts], output_size or cell.output_size, True), (state, contexts)

        if initial_state_attention:
            contexts = read_all(initial_state)
        else:
            rows = common_size(decoder_inputs[:1], 0, "Batch_size")
            contexts = [zeros(batched(rows, depth), own.dtype)] * num_heads
        outputs, (state, _) = _decode(step, decoder_inputs, (initial_state, contexts), loop_function)
    return outputs, state


def extract_argmax_and_embed(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> LoopFunction:
    """A `loop_function` that gives the embedding of each output's likeliest symbol."""

    def loop_function(output: Tensor, _: int) -> Tensor:
        logits = output if output_projection is None else affine(output, *output_projection)
        embedded = embedding_lookup(embedding, argmax(logits, 1))
        return embedded if update_embedding else stop_gradient(embedded)

    return loop_function


def check_projection(output_projection: Any, num_symbols: int) -> None:
    """Raise ValueError if a pair of weights and biases does not give one logit for each symbol."""
    for part, expected in zip(output_projection or (), ([None, num_symbols], [num_symbols])):
        convert_to_tensor(part).shape.assert_is_compatible_with(expected)


def _embedded(
    symbols: Sequence[Any], table_shape: list[int], output_projection: Any, feed_previous: bool, update: bool
) -> tuple[list[Tensor], LoopFunction | None]:
    """A decoder's inputs and its `loop_function`, from a new variable `embedding`."""
    check_projection(output_projection, table_shape[0])
    table = get_variable("embedding", table_shape)
    loop_function = extract_argmax_and_embed(table, output_projection, update) if feed_previous else None
    return [embedding_lookup(table, step) for step in symbols], loop_function


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Step:
    """`rnn_decoder` over symbols. With `feed_previous` it decodes greedily from the first one."""
    with variable_scope(scope or "embedding_rnn_decoder"):
        shape, update = [num_symbols, embedding_size], update_embedding_for_previous
        inputs, loop_function = _embedded(decoder_inputs, shape, output_projection, feed_previous, update)
        return rnn_decoder(inputs, initial_state, cell, loop_function)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Step:
    """`attention_decoder` over symbols. With `feed_previous` it decodes greedily from the first one."""
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        shape, update = [num_symbols, embedding_size], update_embedding_for_previous
        inputs, loop_function = _embedded(decoder_inputs, shape, output_projection, feed_previous, update)
        return attention_decoder(
            inputs,
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            loop_function,
            initial_state_attention=initial_state_attention,
        )
