"""Helpers: what a BasicDecoder asks for each step's sample and for the next step's input.

Subclasses in programs read the private attributes, so these have TensorFlow's names.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import fill, shape, size, zeros, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.ops.math.elementwise import equal, logical_and, logical_not, maximum
from graphlift.frontend.ops.math.reductions import argmax, reduce_all
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.ops.random import categorical, random_uniform
from graphlift.frontend.rnn.dynamic import transpose_batch_time
from graphlift.frontend.rnn.stepping import as_tensors, common_size, shaped_like
from graphlift.frontend.tensor_shape import TensorShape

Next = tuple[Any, Any, Any]
"""Which rows have finished, the next input, and the next state."""


def embedder(embedding: Any) -> Callable[[Any], Any]:
    """A function from ids to inputs, given as one or as a table."""
    return embedding if callable(embedding) else functools.partial(embedding_lookup, embedding)


def checked_tokens(start_tokens: Any, end_token: Any) -> tuple[Tensor, Tensor]:
    """A vector of first tokens and one last token, as int32."""
    start = convert_to_tensor(start_tokens, dtypes.int32, "start_tokens")
    end = convert_to_tensor(end_token, dtypes.int32, "end_token")
    if start.shape.ndims != 1:
        raise ValueError(f"start_tokens must be a vector, but has the shape {start.shape}")
    if end.shape.ndims != 0:
        raise ValueError(f"end_token must be a scalar, but has the shape {end.shape}")
    return start, end


def unstack_ta(inp: Tensor) -> TensorArray:
    """The rows of a tensor, in an array."""
    return TensorArray(inp.dtype, common_size([inp], 0, "Time"), element_shape=inp.shape[1:]).unstack(inp)


def _draw(logits: Tensor, seed: int | None) -> Tensor:
    return categorical(logits, 1, dtypes.int32, seed)[:, 0]


class Helper(abc.ABC):
    """The interface."""

    @property
    @abc.abstractmethod
    def batch_size(self) -> Any:
        """The number of rows, as a scalar tensor."""

    @property
    @abc.abstractmethod
    def sample_ids_shape(self) -> Any:
        """The shape of one row of what `sample` returns."""

    @property
    @abc.abstractmethod
    def sample_ids_dtype(self) -> Any:
        """The dtype of what `sample` returns."""

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        """Which rows have finished before the start, and the first input."""

    @abc.abstractmethod
    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        """What is chosen at this step."""

    @abc.abstractmethod
    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        """Which rows have finished, the next input, and the next state."""


class _Described(Helper):
    """A helper that keeps its sizes in attributes. By default it samples the largest output."""

    _batch_size: Any = None
    _sample_ids_shape = TensorShape([])
    _sample_ids_dtype: Any = dtypes.int32

    @property
    def batch_size(self) -> Any:
        if self._batch_size is None:
            raise ValueError("batch_size accessed before initialize was called")
        return self._batch_size

    sample_ids_shape = property(lambda self: self._sample_ids_shape)
    sample_ids_dtype = property(lambda self: self._sample_ids_dtype)

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        if not is_tensor(outputs):
            raise TypeError(f"Expected outputs to be a single Tensor, got: {type(outputs)}")
        return argmax(outputs, -1, name, output_type=dtypes.int32)


class CustomHelper(_Described):
    """A helper made of three functions."""

    def __init__(
        self,
        initialize_fn: Any,
        sample_fn: Any,
        next_inputs_fn: Any,
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = initialize_fn, sample_fn, next_inputs_fn
        self._sample_ids_shape = TensorShape(sample_ids_shape or [])
        self._sample_ids_dtype = sample_ids_dtype or dtypes.int32

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        with name_scope(name, "CustomHelperInitialize"):
            finished, inputs = self._initialize_fn()
            self._batch_size = size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        with name_scope(name, "CustomHelperSample"):
            return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        with name_scope(name, "CustomHelperNextInputs"):
            return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(_Described):
    """Reads the given inputs, each row up to its `sequence_length`."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: str | None = None
    ) -> None:
        with name_scope(name, "TrainingHelper"):
            self._inputs = inputs = (
                convert_to_tensor(inputs) if isinstance(inputs, list) else as_tensors(inputs)
            )
            by_time = inputs if time_major else nest.map_structure(transpose_batch_time, inputs)
            self._steps = common_size(nest.flatten(by_time), 0, "Time steps")
            self._input_tas = nest.map_structure(unstack_ta, by_time)
            self._zero_inputs = nest.map_structure(lambda x: zeros(shape(x)[1:], x.dtype), by_time)
            self._sequence_length = convert_to_tensor(sequence_length, name="sequence_length")
            if self._sequence_length.shape.ndims != 1:
                raise ValueError(
                    f"Expected sequence_length to be a vector, not {self._sequence_length.shape}"
                )
            self._batch_size = size(self._sequence_length)

    inputs = property(lambda self: self._inputs)
    sequence_length = property(lambda self: self._sequence_length)

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        with name_scope(name, "TrainingHelperInitialize"):
            finished = equal(self._sequence_length, 0)
            return finished, cond(
                reduce_all(finished),
                lambda: self._zero_inputs,
                lambda: nest.map_structure(lambda array: array.read(0), self._input_tas),
                strict=True,
            )

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Next:
        with name_scope(name, "TrainingHelperNextInputs"):
            finished = time + 1 >= cast(self._sequence_length, dtypes.int32)
            done = reduce_all(finished)
            # Selecting is far cheaper to differentiate than a branch that holds the whole array.
            read = nest.map_structure(lambda array: array.read(where(done, 0, time + 1)), self._input_tas)
            return finished, nest.map_structure(lambda x: where(done, zeros_like(x), x), read), state


class _Scheduled(TrainingHelper):
    """A TrainingHelper that replaces the input of some rows, each with `sampling_probability`."""

    def _schedule(self, sampling_probability: Any) -> None:
        self._sampling_probability = convert_to_tensor(sampling_probability, name="sampling_probability")
        if self._sampling_probability.shape.ndims not in (0, 1):
            raise ValueError(
                f"sampling_probability must be a scalar or a vector: {self._sampling_probability}"
            )

    def _chosen(self, seed: int | None) -> Tensor:
        chance = self._sampling_probability
        return random_uniform([self.batch_size], dtype=chance.dtype, seed=seed) < chance

    def _replacing(self, given: Next, rows: Tensor, replacements: Any) -> Next:
        finished, inputs, state = given
        rows = logical_and(rows, logical_not(reduce_all(finished)))
        return finished, shaped_like(where(rows, replacements, inputs), inputs), state


class ScheduledEmbeddingTrainingHelper(_Scheduled):
    """Feeds some rows the embedding of an id drawn from their output. The other rows' sample is -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._schedule(sampling_probability)
        self._embedding_fn, self._seed, self._scheduling_seed = embedder(embedding), seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        with name_scope(name, "ScheduledEmbeddingTrainingHelperSample"):
            drawn = _draw(outputs, self._seed)
            return where(self._chosen(self._scheduling_seed), drawn, fill(shape(drawn), -1))

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Next:
        given = super().next_inputs(time, outputs, state, sample_ids, name)
        return self._replacing(given, sample_ids > -1, self._embedding_fn(maximum(sample_ids, 0)))


class ScheduledOutputTrainingHelper(_Scheduled):
    """Feeds some rows their own output, or `next_inputs_fn` of it. The sample is 1 for those rows.

    `auxiliary_inputs` are appended to every input.
    """

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Any = None,
        auxiliary_inputs: Any = None,
        name: str | None = None,
    ) -> None:
        self._auxiliary = None if auxiliary_inputs is None else convert_to_tensor(auxiliary_inputs)
        inputs = inputs if self._auxiliary is None else concat([inputs, self._auxiliary], -1)
        super().__init__(inputs, sequence_length, time_major, name)
        self._schedule(sampling_probability)
        self._seed, self._next_inputs_fn = seed, next_inputs_fn

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return cast(self._chosen(self._seed), dtypes.int32, name)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Next:
        given = super().next_inputs(time, outputs, state, sample_ids, name)
        own = outputs if self._next_inputs_fn is None else self._next_inputs_fn(outputs)
        if self._auxiliary is not None:
            own = concat([own, given[1][..., -common_size([self._auxiliary], -1, "Depth") :]], -1)
        return self._replacing(given, cast(sample_ids, dtypes.bool), own)


class GreedyEmbeddingHelper(_Described):
    """Feeds each row the embedding of its largest output, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = embedder(embedding)
        self._start_tokens, self._end_token = checked_tokens(start_tokens, end_token)
        self._batch_size = size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return zeros_like(self._start_tokens, dtypes.bool, name), self._start_inputs

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        finished = equal(sample_ids, self._end_token, name=name)
        # The end token may have no embedding.
        return (
            finished,
            self._embedding_fn(where(reduce_all(finished), self._start_tokens, sample_ids)),
            state,
        )


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds each row the embedding of an id drawn from the softmax of its output over the temperature."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: Any = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        temperature = self._softmax_temperature
        with name_scope(name, "SampleEmbeddingHelperSample"):
            return _draw(outputs if temperature is None else outputs / temperature, self._seed)


class InferenceHelper(_Described):
    """Feeds back `sample_fn(outputs)`, or `next_inputs_fn` of that, until `end_fn` of it is true."""

    def __init__(
        self,
        sample_fn: Any,
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Any,
        next_inputs_fn: Any = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn
        self._sample_ids_shape, self._sample_ids_dtype = TensorShape(sample_shape), sample_dtype
        self._start_inputs = convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = shape(self._start_inputs)[0]

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return fill([self._batch_size], False, name), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        inputs = sample_ids if self._next_inputs_fn is None else self._next_inputs_fn(sample_ids)
        return self._end_fn(sample_ids), inputs, state


def most_steps(helper: Any) -> Any:
    """How many steps a helper can ask for at most; None if there is no telling, as with a subclass."""
    counted = TrainingHelper, ScheduledEmbeddingTrainingHelper, ScheduledOutputTrainingHelper
    return helper._steps if type(helper) in counted else None
