"""AttentionWrapper: a cell that reads one or more memories at each step."""

from __future__ import annotations

import collections
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.layers.core import Dense
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze, zeros
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.checks import assert_equal
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.rnn.base import RNNCell, Step, assert_like_rnncell, input_depth, zero_state_tensors
from graphlift.frontend.rnn.decoding.attention import AttentionMechanism, size_of
from graphlift.frontend.rnn.stepping import first_state, shaped_like
from graphlift.frontend.tensor_shape import TensorShape


class AttentionWrapperState(
    collections.namedtuple(
        "AttentionWrapperState", "cell_state attention time alignments alignment_history attention_state"
    )
):
    """The state of an AttentionWrapper. With several mechanisms, the last three fields are tuples."""

    def clone(self, **kwargs: Any) -> AttentionWrapperState:
        """This state with some fields replaced by values of the same structure and shapes."""
        return nest.map_structure(shaped_like, self._replace(**kwargs), self)


def compute_attention(
    attention_mechanism: Any, cell_output: Tensor, attention_state: Any, attention_layer: Any
) -> tuple[Tensor, Tensor, Any]:
    """The attention, the alignments that made it, and the mechanism's next state."""
    alignments, state = attention_mechanism(cell_output, state=attention_state)
    context = squeeze(matmul(expand_dims(alignments, 1), attention_mechanism.values), [1])
    if attention_layer is not None:
        context = attention_layer(concat([cell_output, context], 1))
    return context, alignments, state


def _one_each(given: Any, mechanisms: tuple[Any, ...], role: str) -> tuple[Any, ...]:
    entries = tuple(given) if isinstance(given, list | tuple) else (given,)
    if len(entries) != len(mechanisms):
        raise ValueError(
            f"If provided, {role} must contain exactly one entry per attention_mechanism, "
            f"saw: {len(entries)} vs {len(mechanisms)}"
        )
    return entries


class AttentionWrapper(RNNCell):
    """Feeds `cell` its input and the last attention, and queries the mechanisms with its output.

    The attention is the weighted memory, or a layer's map of that beside the cell's output.
    """

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Any = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        assert_like_rnncell("cell", cell)
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        mechanisms = tuple(attention_mechanism) if self._is_multi else (attention_mechanism,)
        for mechanism in mechanisms:
            if not isinstance(mechanism, AttentionMechanism):
                raise TypeError(f"attention_mechanism must hold AttentionMechanisms, saw: {type(mechanism)}")
        if cell_input_fn is not None and not callable(cell_input_fn):
            raise TypeError(f"cell_input_fn must be callable, saw type: {type(cell_input_fn).__name__}")
        if attention_layer_size is not None and attention_layer is not None:
            raise ValueError("Only one of attention_layer_size and attention_layer should be set")
        self._attention_layers: Any = None
        if attention_layer_size is not None:
            sizes = _one_each(attention_layer_size, mechanisms, "attention_layer_size")
            self._attention_layers = tuple(
                Dense(size, name="attention_layer", use_bias=False, dtype=mechanisms[0].dtype)
                for size in sizes
            )
        else:
            sizes = tuple(input_depth(mechanism.values.shape) for mechanism in mechanisms)
        if attention_layer is not None:
            self._attention_layers = _one_each(attention_layer, mechanisms, "attention_layer")
            sizes = tuple(
                input_depth(layer.compute_output_shape([None, cell.output_size + size]))
                for layer, size in zip(self._attention_layers, sizes)
            )
        self._cell, self._attention_mechanisms, self._attention_layer_size = cell, mechanisms, sum(sizes)
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: concat([inputs, attention], -1))
        self._attention_fn = attention_fn or compute_attention
        self._output_attention, self._alignment_history = output_attention, alignment_history
        self._initial_cell_state = initial_cell_state
        if initial_cell_state is not None:
            rows = size_of(nest.flatten(initial_cell_state)[-1], 0)
            self._initial_cell_state = self._checked(initial_cell_state, rows, "initial_cell_state")

    def _batch_size_checks(self, batch_size: Any, error_message: str) -> list[Any]:
        return [
            assert_equal(batch_size, m.batch_size, message=error_message) for m in self._attention_mechanisms
        ]

    def _checked(self, values: Any, batch_size: Any, role: str) -> Any:
        message = (
            f"Non-matching batch sizes between the memory and the {role} of {self.name}. "
            "For a BeamSearchDecoder, pass both through tile_batch."
        )
        with control_dependencies(self._batch_size_checks(batch_size, message)):
            return nest.map_structure(identity, values)

    def _item_or_tuple(self, seq: Any) -> Any:
        return tuple(seq) if self._is_multi else next(iter(seq))

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [mechanism.alignments_size for mechanism in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            self._item_or_tuple(mechanism.state_size for mechanism in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        """The first state. Under beam search, `batch_size` counts every beam."""
        with name_scope(f"{type(self).__name__}ZeroState"):
            cell_state = first_state(self._cell, self._initial_cell_state, batch_size, dtype)
            alignments = [m.initial_alignments(batch_size, dtype) for m in self._attention_mechanisms]
            return AttentionWrapperState(
                self._checked(cell_state, batch_size, "requested batch size"),
                zero_state_tensors(self._attention_layer_size, batch_size, dtype),
                zeros([], dtypes.int32),
                self._item_or_tuple(alignments),
                self._item_or_tuple(
                    TensorArray(dtype, 0, True, element_shape=x.shape) if self._alignment_history else ()
                    for x in alignments
                ),
                self._item_or_tuple(m.initial_state(batch_size, dtype) for m in self._attention_mechanisms),
            )

    def call(self, inputs: Any, state: Any) -> Step:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(f"Expected state to be instance of AttentionWrapperState, not {type(state)}.")
        output, cell_state = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        output = self._checked(output, size_of(output, 0), "query")
        befores, histories = (
            x if self._is_multi else [x] for x in (state.attention_state, state.alignment_history)
        )
        layers = self._attention_layers or [None] * len(self._attention_mechanisms)
        attentions, alignments, afters = zip(
            *(
                self._attention_fn(mechanism, output, before, layer)
                for mechanism, before, layer in zip(self._attention_mechanisms, befores, layers)
            )
        )
        histories = [
            history.write(state.time, x) if self._alignment_history else ()
            for history, x in zip(histories, alignments)
        ]
        attention = concat(attentions, 1)
        after = AttentionWrapperState(
            cell_state, attention, state.time + 1, *map(self._item_or_tuple, (alignments, histories, afters))
        )
        return attention if self._output_attention else output, after
