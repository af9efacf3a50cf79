"""Attention mechanisms: each turns a query into weights over the steps of a memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.layers.core import Dense
from graphlift.frontend.ops.array.gathering import one_hot
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import sequence_mask, where_v2
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, shape, squeeze, zeros, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.checks import assert_positive
from graphlift.frontend.ops.control.functional import scan
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.math.elementwise import exp, log, rsqrt, sigmoid, square, tanh
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import argmax, cumprod, cumsum, reduce_sum
from graphlift.frontend.ops.nn.activations import softmax
from graphlift.frontend.ops.random import random_normal
from graphlift.frontend.rnn.base import zero_state_tensors
from graphlift.frontend.rnn.stepping import common_size
from graphlift.frontend.variables.initializers import Constant, Ones, Zeros
from graphlift.frontend.variables.scope import get_variable, variable_scope


def size_of(x: Tensor, axis: int) -> Any:
    """A size of `x`: a number if it is known, or else a tensor."""
    return common_size([x], axis, "A size")


def hardmax(logits: Any, name: str | None = None) -> Tensor:
    """One at the first largest entry of the last axis, and zero elsewhere."""
    with name_scope(name, "Hardmax", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return one_hot(argmax(logits, -1), size_of(logits, -1), dtype=logits.dtype)


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> Tensor:
    """`cumprod` of values between 0 and 1, through logarithms, so that its gradient is finite at 0."""
    x = convert_to_tensor(x, name="x")
    tiny = 2.0 ** {"float16": -14, "float64": -1022}.get(x.dtype.base_dtype.name, -126)
    return exp(cumsum(log(clip_by_value(x, tiny, 1)), *args, **kwargs))


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> Tensor:
    """The chance of attending to each step, for a reader that moves on from where it last stopped.

    "recursive" is exact, "parallel" is quicker and less stable, and "hard" takes choices of 0 or 1.
    """
    stop, before = convert_to_tensor(p_choose_i), convert_to_tensor(previous_attention)
    if mode == "recursive":

        def arrive(last: Any, step: Any) -> Any:
            reached = last[0] + step[1]
            return reached * (1 - step[0]), reached * step[0]

        start = zeros_like(stop[:, 0] * before[:, 0])
        return transpose(scan(arrive, (transpose(stop), transpose(before)), (start, start))[1])
    if mode == "parallel":
        passed = safe_cumprod(1 - stop, axis=1, exclusive=True)
        return stop * passed * cumsum(before / clip_by_value(passed, 1e-10, 1.0), axis=1)
    if mode == "hard":
        stop *= cumsum(before, axis=1)
        return stop * cumprod(1 - stop, axis=1, exclusive=True)
    raise ValueError(f"mode must be 'recursive', 'parallel', or 'hard', not {mode!r}.")


def monotonic_probability_fn(
    score: Any, previous_alignments: Any, sigmoid_noise: float, mode: str, seed: int | None = None
) -> Tensor:
    """`monotonic_attention` from scores, to which normal noise of deviation `sigmoid_noise` is added."""
    if sigmoid_noise > 0:
        score += sigmoid_noise * random_normal(shape(score), dtype=score.dtype, seed=seed)
    stop = cast(score > 0, score.dtype) if mode == "hard" else sigmoid(score)
    return monotonic_attention(stop, previous_alignments, mode)


def prepare_memory(
    memory: Any,
    memory_sequence_length: Any = None,
    memory_mask: Any = None,
    check_inner_dims_defined: bool = True,
) -> Any:
    """A nest of [batch, time, ...] tensors, with zeros after each row's end."""
    if memory_sequence_length is not None and memory_mask is not None:
        raise ValueError("memory_sequence_length and memory_mask can't be provided at same time.")

    def masked(part: Any) -> Tensor:
        part, mask = convert_to_tensor(part, name="memory"), memory_mask
        if check_inner_dims_defined and not part.shape[2:].is_fully_defined():
            raise ValueError(f"Expected memory {part.name} to have fully defined inner dims: {part.shape}")
        if memory_sequence_length is not None:
            mask = sequence_mask(memory_sequence_length, size_of(part, 1))
        for _ in () if mask is None else part.shape[2:]:
            mask = expand_dims(mask, -1)
        return part if mask is None else part * cast(mask, part.dtype)

    return nest.map_structure(masked, memory)


def maybe_mask_score(
    score: Tensor, memory_sequence_length: Any = None, memory_mask: Any = None, score_mask_value: Any = None
) -> Tensor:
    """`score`, with `score_mask_value` after each row's end."""
    if memory_sequence_length is not None:
        message = "All values in memory_sequence_length must be greater than zero."
        with control_dependencies([assert_positive(memory_sequence_length, message=message)]):
            memory_mask = sequence_mask(memory_sequence_length, size_of(score, 1))
    if memory_mask is None:
        return score
    masked = where_v2(memory_mask, score, convert_to_tensor(score_mask_value, score.dtype))
    masked.set_shape(score.shape)
    return masked


def luong_score(query: Tensor, keys: Tensor, scale: Any) -> Tensor:
    """The product of the query with each key, times `scale` unless that is None."""
    if not query.shape[-1].is_compatible_with(keys.shape[-1]):
        raise ValueError(
            f"Incompatible or unknown inner dimensions between query ({query}) and keys ({keys}). "
            "Perhaps you need to set num_units to the size of the cell's output?"
        )
    score = squeeze(matmul(expand_dims(query, 1), keys, transpose_b=True), [1])
    return score if scale is None else scale * score


def bahdanau_score(
    processed_query: Tensor, keys: Tensor, attention_v: Any, attention_g: Any = None, attention_b: Any = None
) -> Tensor:
    """`v . tanh(key + query)` for each key. Given `attention_g` and `attention_b`, `v` has length `g`."""
    total = keys + expand_dims(processed_query, 1)
    if attention_g is not None and attention_b is not None:
        attention_v = attention_g * attention_v * rsqrt(reduce_sum(square(attention_v)))
        total += attention_b
    return reduce_sum(attention_v * tanh(total), 2)


class AttentionMechanism:
    """Maps a query and a state to alignments and the next state."""

    @property
    def alignments_size(self) -> Any:
        raise NotImplementedError

    @property
    def state_size(self) -> Any:
        raise NotImplementedError


class BaseAttentionMechanism(AttentionMechanism):
    """Holds a masked memory as `values`, and its projection as `keys`.

    Subclasses in programs read its private attributes, so these have TensorFlow's names.
    """

    def __init__(
        self,
        query_layer: Any,
        memory: Any,
        probability_fn: Callable[..., Tensor],
        memory_sequence_length: Any = None,
        memory_layer: Any = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Any = None,
        custom_key_value_fn: Any = None,
        name: str | None = None,
    ) -> None:
        for role, layer in (("query_layer", query_layer), ("memory_layer", memory_layer)):
            if layer is not None and not isinstance(layer, Layer):
                raise TypeError(f"{role} is not a Layer: {type(layer).__name__}")
        if not callable(probability_fn):
            raise TypeError(f"probability_fn must be callable, saw type: {type(probability_fn).__name__}")
        self._query_layer, self._memory_layer, self._name = query_layer, memory_layer, name
        outside = -math.inf if score_mask_value is None else score_mask_value
        self._probability_fn = lambda score, previous: probability_fn(
            maybe_mask_score(score, memory_sequence_length, None, outside), previous
        )
        with name_scope(name, "BaseAttentionMechanismInit", nest.flatten(memory)):
            self._values = prepare_memory(memory, memory_sequence_length, None, check_inner_dims_defined)
            self._keys = memory_layer(self._values) if memory_layer else self._values
            if custom_key_value_fn is not None:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)
            self._batch_size, self._alignments_size = size_of(self._keys, 0), size_of(self._keys, 1)
        self.dtype = self._keys.dtype.name

    memory_layer = property(lambda self: self._memory_layer)
    query_layer = property(lambda self: self._query_layer)
    values, keys = property(lambda self: self._values), property(lambda self: self._keys)
    batch_size = property(lambda self: self._batch_size)
    alignments_size = state_size = property(lambda self: self._alignments_size)

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        """The alignments before the first step."""
        return zero_state_tensors(self._alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> Any:
        """The state before the first step."""
        return self.initial_alignments(batch_size, dtype)


class BaseMonotonicAttentionMechanism(BaseAttentionMechanism):
    """A mechanism whose attention only moves forward, from the memory's first step."""

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        """All the weight on the first step."""
        return one_hot(zeros(reshape(batch_size, [1]), dtypes.int32), self._alignments_size, dtype=dtype)


def _projection(num_units: int, name: str, dtype: Any) -> Dense:
    return Dense(num_units, name=name, use_bias=False, dtype=dtype or dtypes.float32)


def _of_scores_alone(probability_fn: Any) -> Callable[..., Tensor]:
    return lambda score, _: (probability_fn or softmax)(score)


def _multiplicative(mechanism: Any, query: Tensor) -> Tensor:
    scale = get_variable("attention_g", (), query.dtype, Ones()) if mechanism._scale else None
    return luong_score(query, mechanism._keys, scale)


def _additive(mechanism: Any, query: Tensor) -> Tensor:
    processed, units = mechanism.query_layer(query) if mechanism.query_layer else query, mechanism._num_units
    weights = [get_variable("attention_v", [units], query.dtype)]
    if mechanism._normalize:
        weights.append(get_variable("attention_g", (), query.dtype, Constant(math.sqrt(1 / units))))
        weights.append(get_variable("attention_b", [units], query.dtype, Zeros()))
    return bahdanau_score(processed, mechanism._keys, *weights)


def _aligning(scope: str, score: Callable[[Any, Tensor], Tensor], biased: bool = False) -> Any:
    def __call__(self: Any, query: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        """The alignments, [batch, time], which are also the next state."""
        with variable_scope(None, scope, [query]):
            scores = score(self, query)
            if biased:
                scores += get_variable(
                    "attention_score_bias", (), query.dtype, Constant(self._score_bias_init)
                )
        alignments = self._probability_fn(scores, state)
        return alignments, alignments

    return __call__


class LuongAttention(BaseAttentionMechanism):
    """Scores each step by the product of its key with the query, times a learned scalar if `scale`."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "LuongAttention",
    ) -> None:
        self._num_units, self._scale = num_units, scale
        keys, weigh = _projection(num_units, "memory_layer", dtype), _of_scores_alone(probability_fn)
        super().__init__(
            None,
            memory,
            weigh,
            memory_sequence_length,
            keys,
            True,
            score_mask_value,
            custom_key_value_fn,
            name,
        )

    __call__ = _aligning("luong_attention", _multiplicative)


class BahdanauAttention(BaseAttentionMechanism):
    """Scores each step by a small network over the sum of its key and a projection of the query."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "BahdanauAttention",
    ) -> None:
        self._num_units, self._normalize = num_units, normalize
        query, keys = (_projection(num_units, role, dtype) for role in ("query_layer", "memory_layer"))
        weigh = _of_scores_alone(probability_fn)
        super().__init__(
            query,
            memory,
            weigh,
            memory_sequence_length,
            keys,
            True,
            score_mask_value,
            custom_key_value_fn,
            name,
        )

    __call__ = _aligning("bahdanau_attention", _additive)


def _monotonic(noise: float, seed: int | None, mode: str) -> Callable[..., Tensor]:
    return functools.partial(monotonic_probability_fn, sigmoid_noise=noise, mode=mode, seed=seed)


class LuongMonotonicAttention(BaseMonotonicAttentionMechanism):
    """`LuongAttention`'s scores, plus a learned bias, as the chances of stopping at each step."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        self._num_units, self._scale, self._score_bias_init = num_units, scale, score_bias_init
        keys = _projection(num_units, "memory_layer", dtype)
        weigh = _monotonic(sigmoid_noise, sigmoid_noise_seed, mode)
        super().__init__(None, memory, weigh, memory_sequence_length, keys, True, score_mask_value, name=name)

    __call__ = _aligning("luong_monotonic_attention", _multiplicative, biased=True)


class BahdanauMonotonicAttention(BaseMonotonicAttentionMechanism):
    """`BahdanauAttention`'s scores, plus a learned bias, as the chances of stopping at each step."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        self._num_units, self._normalize, self._score_bias_init = num_units, normalize, score_bias_init
        query, keys = (_projection(num_units, role, dtype) for role in ("query_layer", "memory_layer"))
        weigh = _monotonic(sigmoid_noise, sigmoid_noise_seed, mode)
        super().__init__(
            query, memory, weigh, memory_sequence_length, keys, True, score_mask_value, name=name
        )

    __call__ = _aligning("bahdanau_monotonic_attention", _additive, biased=True)
