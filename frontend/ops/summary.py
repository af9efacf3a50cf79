"""Ops that make serialized Summary protos, for TensorBoard."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

from tensorboard.compat.proto.summary_pb2 import SummaryMetadata

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import add_to_collections, get_collection, name_scope

_define = functools.partial(define, shape=shapes.scalar_shape, host=True, gradient=None)
_REAL = {"T": dtypes.REAL}
ScalarSummary = _define("ScalarSummary(tags: string, values: T) -> string", types=_REAL)
HistogramSummary = _define("HistogramSummary(tag: string, values: T) -> string", types=_REAL)
ImageSummary = _define(
    "ImageSummary(tag: string, tensor: T, *, max_images: int = 3) -> string",
    types={"T": (dtypes.uint8, *dtypes.FLOAT)},
)
AudioSummaryV2 = _define(
    "AudioSummaryV2(tag: string, tensor: float32, sample_rate: float32, *, max_outputs: int = 3) -> string"
)
TensorSummaryV2 = _define(
    "TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string) -> string"
)
MergeSummary = _define("MergeSummary(inputs: N * string) -> string")


def _clean(name: str | None) -> str | None:
    return name and re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")


def _summary(
    op: OpBuilder, name: str, collections: Any, family: str | None, *operands: Any, **attrs: Any
) -> Tensor:
    """Tagged with its unique scope. The family leads the tag too, as TensorBoard groups by the first part."""
    prefix = "" if family is None else f"{_clean(family)}/"
    with name_scope(f"{prefix}{_clean(name)}", values=operands) as scope:
        result = op(prefix + scope.rstrip("/"), *operands, name=scope, **attrs)
        add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, result)
    return result


def scalar(name: str, tensor: TensorLike, collections: Any = None, family: str | None = None) -> Tensor:
    """A summary of one number."""
    return _summary(ScalarSummary, name, collections, family, tensor)


def histogram(name: str, values: TensorLike, collections: Any = None, family: str | None = None) -> Tensor:
    """A summary of the distribution of finite values."""
    return _summary(HistogramSummary, name, collections, family, values)


def image(
    name: str, tensor: TensorLike, max_outputs: int = 3, collections: Any = None, family: str | None = None
) -> Tensor:
    """A summary of the first images of a batch. Each floating-point image is scaled to fill the range."""
    return _summary(ImageSummary, name, collections, family, tensor, max_images=max_outputs)


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int = 3,
    collections: Any = None,
    family: str | None = None,
) -> Tensor:
    """A summary of the first clips of a batch, whose samples lie between -1 and 1."""
    return _summary(AudioSummaryV2, name, collections, family, tensor, sample_rate, max_outputs=max_outputs)


def tensor_summary(
    name: str,
    tensor: TensorLike,
    summary_description: str | None = None,
    collections: Any = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A summary that holds a whole tensor."""
    metadata = SummaryMetadata()
    metadata.MergeFrom(summary_metadata or SummaryMetadata())
    metadata.MergeFrom(SummaryMetadata(summary_description=summary_description, display_name=display_name))
    return _summary(TensorSummaryV2, name, collections, family, tensor, metadata.SerializeToString())


def text(name: str, tensor: TensorLike, collections: Any = None) -> Tensor:
    """A summary of strings, which TensorBoard shows as Markdown."""
    tensor = convert_to_tensor(tensor)
    if tensor.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"Expected tensor {tensor.name} to have dtype string, got {tensor.dtype}")
    metadata = SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def merge(inputs: Sequence[TensorLike], collections: Any = None, name: str | None = None) -> Tensor:
    """One summary with the values of several, whose tags must differ."""
    with name_scope(_clean(name), "Merge", inputs):
        result = MergeSummary(inputs, name=_clean(name))
        add_to_collections(collections or [], result)
    return result


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """The summaries of a collection, merged; None if there are none."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None
