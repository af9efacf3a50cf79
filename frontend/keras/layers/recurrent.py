"""Layers that run over time: RNN and its ready-made forms, Bidirectional and TimeDistributed."""

from __future__ import annotations

import copy
import inspect
import operator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.keras import backend, state
from graphlift.frontend.keras.layer import Layer, accepts, handing_on
from graphlift.frontend.keras.layers import cells
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import reshape, shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.state import assign
from graphlift.frontend.rnn.dynamic import run_over_time, transpose_batch_time
from graphlift.frontend.rnn.stepping import as_tensors, regrouped, shaped_like
from graphlift.frontend.tensor_shape import TensorShape, as_shape
from graphlift.frontend.variables.scope import arguments


def rnn(
    step_function: Any,
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> tuple[Any, Any, Any]:
    """The last output, all outputs and the last states of `step_function(input, states + constants)`.

    A masked step repeats the last output and keeps the states. `unroll` and `input_length` are hints.
    """

    def by_time(x: Any) -> Any:
        x = x if time_major else transpose_batch_time(x)
        return x[::-1] if go_backwards else x

    def step(x: Any, states: Any) -> Any:
        output, after = step_function(x, (*states, *(constants or ())))
        return output, nest.pack_sequence_as(states, nest.flatten(after))

    def advance(given: Any, before: Any) -> Any:
        def chosen(new: Any, old: Any) -> Any:
            if mask is not None:
                new = where_v2(reshape(given[1], [-1] + [1] * (len(new.shape) - 1)), new, old)
            return shaped_like(new, old)

        last = nest.map_structure(zeros_like, before[0]) if zero_output_for_mask else before[0]
        after = nest.map_structure(chosen, step(given[0], before[1]), (last, before[1]))
        return after[0], after

    steps, states = nest.map_structure(by_time, as_tensors(inputs)), list(as_tensors(initial_states))
    masks = (
        () if mask is None else by_time(cast(mask if len(mask.shape) > 2 else mask[..., None], dtypes.bool))
    )
    # This step is never run. It tells the outputs' shapes, and draws the dropout masks that all steps share.
    sample = nest.map_structure(zeros_like, step(nest.map_structure(lambda x: x[0], steps), states)[0])
    sizes, dtype = nest.map_structure(lambda x: x.shape[1:], sample), nest.flatten(sample)[0].dtype
    outputs, (last, states) = run_over_time(advance, (steps, masks), (sample, states), sizes, dtype, None)
    return last, outputs if time_major else nest.map_structure(transpose_batch_time, outputs), states


class RNN(Layer):
    """Runs a cell, or a list of cells, over sequences. A `stateful` layer's `updates` keep its last state."""

    cell: Any
    return_sequences: bool
    return_state: bool
    go_backwards: bool
    time_major: bool

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        time_major: bool = False,
        **kwargs: Any,
    ) -> None:
        cell = cells.StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell
        if not hasattr(cell, "state_size"):
            raise ValueError("The RNN cell should have an attribute `state_size`.")
        self.zero_output_for_mask = kwargs.pop("zero_output_for_mask", False)
        if "input_shape" not in kwargs and kwargs.keys() & {"input_dim", "input_length"}:
            kwargs["input_shape"] = kwargs.pop("input_length", None), kwargs.pop("input_dim", None)
        self._keep(arguments(locals()))
        self.states: Any = None

    def _own_weights(self, trainable: bool) -> list[Any]:
        return [weight for weight in super()._own_weights(trainable) if weight not in (self.states or ())]

    def _step_shape(self, input_shape: Any) -> TensorShape:
        sizes = TensorShape(input_shape).with_rank_at_least(3)
        return sizes[1:] if self.time_major else sizes[:1].concatenate(sizes[2:])

    def build(self, input_shape: Any) -> None:
        sizes = self._step_shape(
            input_shape[0] if isinstance(input_shape, list) and input_shape[0] else input_shape
        )
        if getattr(self.cell, "dtype", "") is None:
            self.cell.dtype = self.dtype
        cells.build_cell(self.cell, sizes)
        if self.stateful:
            if (rows := sizes.as_list()[0]) is None:
                raise ValueError("If a RNN is stateful, it needs to know its batch size.")
            each = nest.flatten(self.cell.state_size)
            self.states = [backend.zeros([rows, *as_shape(size).as_list()], self.dtype) for size in each]
        self.built = True

    def get_initial_state(self, inputs: Any) -> list[Any]:
        """The cell's first state, for a batch of sequences."""
        given = {"inputs": None, "batch_size": shape(inputs)[int(self.time_major)], "dtype": inputs.dtype}
        has_own = hasattr(self.cell, "get_initial_state")
        start = self.cell.get_initial_state(**given) if has_own else cells.start_of(self.cell, **given)
        return list(start) if nest.is_sequence(start) else [start]

    def reset_states(self, states: Any = None) -> None:
        """Set a stateful layer's states in Keras's session, by default to zeros."""
        if not self.states:
            raise AttributeError("Layer must be stateful, and have been called.")
        values = (
            [np.zeros(x.shape.as_list()) for x in self.states] if states is None else nest.flatten(states)
        )
        state.batch_set_value(zip(self.states, values, strict=True))

    def call(
        self,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        if isinstance(inputs, list):
            inputs, initial_state = inputs[0], inputs[1:] or initial_state
        if initial_state is None:
            initial_state = self.states or self.get_initial_state(inputs)
        start = list(initial_state) if nest.is_sequence(initial_state) else [initial_state]
        if len(nest.flatten(start)) != (count := len(nest.flatten(self.cell.state_size))):
            raise ValueError(
                f"Layer has {count} states but was passed {len(nest.flatten(start))} initial states."
            )
        for cell in self._family():
            getattr(cell, "reset_dropout_mask", lambda: None)()
        constants = None if constants is None else nest.flatten(constants)
        last, outputs, states = rnn(
            lambda x, before: cells.run_cell(self.cell, x, before, training=training, constants=constants),
            inputs,
            start,
            self.go_backwards,
            nest.flatten(mask)[0],
            time_major=self.time_major,
            zero_output_for_mask=self.zero_output_for_mask,
        )
        self.add_update([assign(kept, new) for kept, new in zip(self.states or (), nest.flatten(states))])
        output = outputs if self.return_sequences else last
        return [output, *states] if self.return_state else output

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return nest.flatten(mask)[0] if self.return_sequences else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        rows = self._step_shape(input_shape)[:1]
        lead = TensorShape(input_shape)[:2] if self.return_sequences else rows
        output = lead.concatenate(as_shape(cells.output_size_of(self.cell)))
        states = [rows.concatenate(as_shape(size)) for size in nest.flatten(self.cell.state_size)]
        return [output, *states] if self.return_state else output


def ready_made(name: str, cell: Any, **fixed: Any) -> Any:
    """The RNN that takes a cell's arguments, among which its own stand where Keras has them."""
    of_cell = {
        key: p for key, p in inspect.signature(cell).parameters.items() if key not in (*fixed, "kwargs")
    }
    _, *own, _, rest = inspect.signature(RNN).parameters.values()
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for key, parameter in of_cell.items():
        parameters += [parameter] * (key != "reset_after")
        parameters += [parameter.replace(name="activity_regularizer")] * (key == "bias_regularizer")
    signature = inspect.Signature(
        [*parameters, *own, *(p for k, p in of_cell.items() if k == "reset_after"), rest]
    )

    def __init__(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs).arguments
        self, given = given.pop("self"), given.pop("kwargs", {}) | given
        settings = {key: given.pop(key) for key in of_cell if key in given}
        common = {key: given[key] for key in ("dtype", "trainable") if key in given}
        RNN.__init__(self, cell(**settings, **fixed, **common), **given)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    fields = {key: property(operator.attrgetter(f"cell.{key}")) for key in of_cell}
    doc = f"An RNN of a `{cell.__name__}`."
    return type(name, (RNN,), {**fields, "__init__": __init__, "__doc__": doc, "__module__": __name__})


SimpleRNN = ready_made("SimpleRNN", cells.SimpleRNNCell)
GRU, LSTM = ready_made("GRU", cells.GRUCell), ready_made("LSTM", cells.LSTMCell)


class Wrapper(Layer):
    """A layer around another."""

    def __init__(self, layer: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer


class TimeDistributed(Wrapper):
    """Applies a layer to every step, as one large batch."""

    supports_masking = True

    def build(self, input_shape: Any) -> None:
        sizes = TensorShape(input_shape).with_rank_at_least(3)
        if not self.layer.built and not hasattr(self.layer, "layers"):
            self.layer.dtype = self.layer.dtype or self.dtype
            cells.build_cell(self.layer, TensorShape([None]).concatenate(sizes[2:]))
        self.built = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        inner = mask is not None and len(mask.shape) > 2 and accepts(self.layer.call, "mask")
        options = {"mask": regrouped(mask, 2, [-1], [None])} if inner else {}
        outputs = self.layer(regrouped(inputs, 2, [-1], [None]), **options)
        return regrouped(outputs, 1, shape(inputs)[:2], inputs.shape[:2])

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        mask = self.layer.compute_mask(inputs, mask) if getattr(self.layer, "mask_zero", False) else mask
        return (
            backend.any(mask, -1)
            if mask is not None
            and isinstance(self.layer, RNN)
            and len(mask.shape) > 2
            and not self.layer.return_sequences
            else mask
        )

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = TensorShape(input_shape)
        return sizes[:2].concatenate(self.layer.compute_output_shape(sizes[:1].concatenate(sizes[2:]))[1:])


_MERGES: dict[Any, Any] = {
    "concat": lambda x, y: concat([x, y], -1),
    "sum": lambda x, y: x + y,
    "mul": lambda x, y: x * y,
    "ave": lambda x, y: (x + y) / 2,
    None: lambda x, y: [x, y],
}


def _unbuilt_copy(layer: Any) -> Any:
    """A layer with the same settings, which will make weights of its own."""
    twin = copy.copy(layer)
    vars(twin).update(built=False, _scope=None, _own={}, _calls=[], _penalties=[], _losses=[], _updates=[])
    for key, value in vars(layer).items():
        if key in ("cell", "cells", "_cells", "_cell"):
            setattr(twin, key, nest.map_structure(_unbuilt_copy, value))
    if isinstance(layer, SimpleRNN | GRU | LSTM):
        # TensorFlow makes a new cell here, which the names of later cells count.
        twin.cell.name = type(layer.cell)(layer.units).name
    return twin


class Bidirectional(Wrapper):
    """Runs one copy of an RNN forward and another backward, and merges their outputs."""

    def __init__(
        self,
        layer: Any,
        merge_mode: Any = "concat",
        weights: Any = None,
        backward_layer: Any = None,
        **kwargs: Any,
    ) -> None:
        if merge_mode not in _MERGES:
            raise ValueError(f"Invalid merge mode. Merge mode should be one of {list(_MERGES)}")
        super().__init__(layer, weights=weights, **kwargs)
        self.forward_layer, self.backward_layer = _unbuilt_copy(layer), backward_layer or _unbuilt_copy(layer)
        if backward_layer is None:
            self.backward_layer.go_backwards = not layer.go_backwards
        elif backward_layer.go_backwards == layer.go_backwards:
            raise ValueError("Forward layer and backward layer should have different `go_backwards` value.")
        self.merge_mode, self.stateful = merge_mode, layer.stateful
        self.return_sequences, self.return_state = layer.return_sequences, layer.return_state
        for prefix, side in zip(("forward_", "backward_"), self._children()):
            side.name, side.zero_output_for_mask = prefix + side.name, side.return_sequences

    def _children(self) -> list[Any]:
        return [vars(self)[key] for key in ("forward_layer", "backward_layer") if key in vars(self)]

    def build(self, input_shape: Any) -> None:
        for side in self._children():
            with name_scope(side.name):
                side.dtype = side.dtype or self.dtype
                side.build(input_shape)
        self.built = True

    def reset_states(self) -> None:
        """Zero the states of both directions."""
        for side in self._children():
            side.reset_states()

    def call(
        self,
        inputs: Any,
        training: Any = None,
        mask: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        if isinstance(inputs, list):
            inputs, initial_state = inputs[0], inputs[1:] or initial_state
        half = len(initial_state or ()) // 2
        starts = (initial_state[:half], initial_state[half:]) if half else (None, None)
        with handing_on(training):
            (ahead, *first), (behind, *second) = (
                nest.flatten(
                    side(inputs, mask=nest.flatten(mask)[0], initial_state=start, constants=constants)
                )
                for side, start in zip(self._children(), starts)
            )
        # The axis is 1 even for a time-major layer, as in TensorFlow 1.15.
        merged = _MERGES[self.merge_mode](ahead, behind[:, ::-1] if self.return_sequences else behind)
        return [*nest.flatten(merged), *first, *second] if self.return_state else merged

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return [nest.flatten(mask)[0] if self.return_sequences else None] * (1 if self.merge_mode else 2)

    def compute_output_shape(self, input_shape: Any) -> Any:
        output, *states = nest.flatten(self.forward_layer.compute_output_shape(input_shape))
        output = output[:-1].concatenate([output[-1] * 2]) if self.merge_mode == "concat" else output
        shapes = [output] * (1 if self.merge_mode else 2) + states * 2
        return shapes if len(shapes) > 1 else output
