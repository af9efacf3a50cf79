"""Functions that TensorFlow 0.12 had, and that 1.15 has only with other arguments or not at all."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collections
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.rnn import seq2seq


def batch_matmul(x: Any, y: Any, adj_x: bool = False, adj_y: bool = False, name: str | None = None) -> Tensor:
    """The products of two batches of matrices."""
    return matmul(x, y, adjoint_a=adj_x, adjoint_b=adj_y, name=name)


def split_v(
    value: Any, size_splits: Any = None, split_dim: Any = 0, num: Any = None, name: str = "split_v"
) -> Any:
    """`split`."""
    return split(value, size_splits, split_dim, num, name)


def _collected(result: Tensor, collections: Any) -> Tensor:
    add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, result)
    return result


def scalar_summary(tags: Any, values: Any, collections: Any = None, name: str | None = None) -> Tensor:
    """A summary of numbers, under exactly these tags."""
    return _collected(summary.ScalarSummary(tags, values, name=name), collections)


def histogram_summary(tag: Any, values: Any, collections: Any = None, name: str | None = None) -> Tensor:
    """A summary of a distribution, under exactly this tag."""
    return _collected(summary.HistogramSummary(tag, values, name=name), collections)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: Any = None, name: Any = None
) -> Tensor:
    """A summary of the first images of a batch."""
    return _collected(summary.ImageSummary(tag, tensor, max_images=max_images, name=name), collections)


def audio_summary(
    tag: Any, tensor: Any, sample_rate: Any, max_outputs: int = 3, collections: Any = None, name: Any = None
) -> Tensor:
    """A summary of the first clips of a batch."""
    return _collected(
        summary.AudioSummaryV2(tag, tensor, sample_rate, max_outputs=max_outputs, name=name), collections
    )


def _with_logits_first(function: Any) -> Any:
    """`function`, whose `softmax_loss_function` is now called as `(logits, labels)`."""

    @functools.wraps(function)
    def older(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        if loss := given.get("softmax_loss_function"):
            given["softmax_loss_function"] = lambda labels, logits: loss(logits, labels)
        return function(**given)

    return older


sequence_loss_by_example, sequence_loss, model_with_buckets = map(
    _with_logits_first, (seq2seq.sequence_loss_by_example, seq2seq.sequence_loss, seq2seq.model_with_buckets)
)
