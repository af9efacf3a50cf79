"""Attention over a sequence of values, by dot products or by sums."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.keras.layer import Layer
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import tanh
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.nn.activations import softmax
from graphlift.frontend.tensor_shape import TensorShape


class BaseDenseAttention(Layer):
    """Takes `[query, value]` or `[query, value, key]`, each `[batch, steps, depth]`.

    The mask is a list for the query and the value. If `causal`, no step attends to a later one.
    """

    def __init__(self, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.causal, self.supports_masking = causal, True

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _calculate_scores")

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if not isinstance(inputs, list) or len(inputs) not in (2, 3):
            raise ValueError(f"{type(self).__name__} takes a list, [query, value] or [query, value, key].")
        query_mask, allowed = mask[:2] if mask else (None, None)
        scores = self._calculate_scores(inputs[0], inputs[-1])
        allowed = None if allowed is None else convert_to_tensor(allowed)[..., None, :]
        if self.causal:
            is_past = sequences.range(shape(scores)[-2])[:, None] >= sequences.range(shape(scores)[-1])
            allowed = is_past if allowed is None else allowed & is_past
        if allowed is not None:
            scores -= 1e9 * cast(~allowed, scores.dtype)
        result = matmul(softmax(scores), inputs[1])
        return result if query_mask is None else result * cast(query_mask, result.dtype)[..., None]

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return None if not mask or mask[0] is None else convert_to_tensor(mask[0])


class Attention(BaseDenseAttention):
    """Scores are dot products; with `use_scale`, times a learned number."""

    def __init__(self, use_scale: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_scale = use_scale

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight("scale", (), initializer="ones") if self.use_scale else None

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        scores = matmul(query, key, transpose_b=True)
        return scores * self.scale if self.use_scale else scores


class AdditiveAttention(BaseDenseAttention):
    """Scores are sums of `tanh(query + key)`; with `use_scale`, under learned weights."""

    def __init__(self, use_scale: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_scale = use_scale

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight("scale", TensorShape(input_shape[1])[-1:]) if self.use_scale else None

    def _calculate_scores(self, query: Any, key: Any) -> Any:
        terms = tanh(query[..., None, :] + key[..., None, :, :])
        return reduce_sum(terms * self.scale if self.use_scale else terms, -1)
