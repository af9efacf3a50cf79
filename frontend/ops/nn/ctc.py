"""Connectionist temporal classification: the loss of a label sequence over all alignments, and decoders."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Sizes
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather, gather_nd, one_hot
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import sequence_mask, where
from graphlift.frontend.ops.array.shaping import ones_like, reshape, shape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal, not_equal
from graphlift.frontend.ops.math.reductions import argmax, cumsum, reduce_max, reduce_sum


def _frames_shape(inputs: Operand, sequence_length: Operand) -> Sizes:
    steps, batch, classes = shapes.with_rank(inputs.shape, 3, "inputs is not a 3-Tensor")
    (count,) = shapes.with_rank(sequence_length.shape, 1, "sequence_length is not a vector")
    if 0 in (steps, classes):
        raise ValueError("max_time is 0, or there are no classes")
    return steps, shapes.merge_size(batch, count, "len(sequence_length) != batch_size"), classes


def _rows_shape(indices: Operand, values: Operand, batch: Operand, classes: Operand) -> list[Shape]:
    shapes.merge(indices.shape, (values.size, 2), problem="labels must be a sparse matrix")
    count = batch.scalar("the batch size")
    return [(count, None), (count,)]


def _loss_shape(
    logits: Operand, labels: Operand, label_length: Operand, logit_length: Operand
) -> list[Shape]:
    steps, batch, classes = _frames_shape(logits, logit_length)
    problem = "There must be a row of labels, and its length, for each sequence"
    shapes.merge(labels.shape, (batch, None), problem=problem)
    shapes.merge(label_length.shape, (batch,), problem=problem)
    return [(batch,), (steps, batch, classes)]


def _loss_gradient(op: Operation, for_loss: Tensor, for_slope: Tensor | None) -> list[Tensor | None]:
    if for_slope is not None:
        raise LookupError("The second derivative of the CTC loss is explicitly disabled")
    return [reshape(for_loss, [1, -1, 1]) * op.outputs[1], None, None, None]


def _greedy_shape(inputs: Operand, sequence_length: Operand) -> list[Shape]:
    return [(None, 2), (None,), (2,), (_frames_shape(inputs, sequence_length)[1], 1)]


def _beam_shape(inputs: Operand, sequence_length: Operand, *, beam_width: int, top_paths: int) -> list[Shape]:
    if min(beam_width, top_paths) < 1:
        raise ValueError("beam_width and top_paths must be at least 1")
    *parts, _ = _greedy_shape(inputs, sequence_length)
    scores = _frames_shape(inputs, sequence_length)[1], top_paths
    return [*(part for part in parts for _ in range(top_paths)), scores]


# TensorFlow's one op is two here. The first needs only the labels, so a training step stays in one piece, and
# it rounds the width of its rows up, so that the step is not compiled anew for each number of labels.
CTCLabelRows = define(
    "CTCLabelRows(indices: int64, values: int32, batch: int32, classes: int32, *, collapse: bool)"
    " -> (int32, int32)",
    shape=_rows_shape,
    gradient=None,
    host=True,
)
_FRAMES: dict[str, Any] = {"types": {"T": (dtypes.float32, dtypes.float64)}}
CTCRowsLoss = define(
    "CTCRowsLoss(logits: T, labels: int32, label_length: int32, logit_length: int32, *, blank: int = -1,"
    " merge_repeated: bool = True, too_long: {'fail', 'skip', 'penalize'} = 'fail') -> (T, T)",
    shape=_loss_shape,
    gradient=_loss_gradient,
    **_FRAMES,
)
CTCGreedyDecoder = define(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32, *, merge_repeated: bool = False)"
    " -> (int64, int64, int64, T)",
    shape=_greedy_shape,
    gradient=None,
    host=True,
    **_FRAMES,
)
CTCBeamSearchDecoder = define(
    "CTCBeamSearchDecoder(inputs: T, sequence_length: int32, *, beam_width: int, top_paths: int,"
    " merge_repeated: bool = True) -> (top_paths * int64, top_paths * int64, top_paths * int64, T)",
    shape=_beam_shape,
    gradient=None,
    host=True,
    **_FRAMES,
)


def loss_and_slope(
    inputs: TensorLike,
    labels_indices: TensorLike,
    labels_values: TensorLike,
    sequence_length: TensorLike,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """What TensorFlow's op CTCLoss gives: `ctc_loss`, and its gradient for the inputs."""
    with name_scope(name, "CTCLoss", [inputs, labels_values]) as scope:
        inputs, frames = convert_to_tensor(inputs), convert_to_tensor(sequence_length, dtypes.int32)
        classes = _frames_shape(inputs.static, frames.static)[2] or shape(inputs)[2]
        rows = CTCLabelRows(
            labels_indices, labels_values, size(frames), classes, collapse=preprocess_collapse_repeated
        )
        too_long = "skip" if ignore_longer_outputs_than_inputs else "fail"
        return CTCRowsLoss(
            inputs, *rows, frames, merge_repeated=ctc_merge_repeated, too_long=too_long, name=scope
        )


def _time_major(logits: TensorLike, time_major: bool) -> Tensor:
    return convert_to_tensor(logits) if time_major else transpose(logits, [1, 0, 2])


def ctc_loss(
    labels: SparseTensor,
    inputs: TensorLike = None,
    sequence_length: TensorLike = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike = None,
) -> Tensor:
    """For each sequence of logits, the negative log probability of its labels. The last class is the blank.

    The loss is infinite if repeats, which need a blank between them, leave too few frames. More labels than
    frames fail the run, or have a loss of 0 with `ignore_longer_outputs_than_inputs`.
    """
    if not isinstance(labels, SparseTensor):
        raise TypeError("Expected labels (first argument) to be a SparseTensor")
    inputs = _time_major(renamed("logits", logits, "inputs", inputs), time_major)
    options = preprocess_collapse_repeated, ctc_merge_repeated, ignore_longer_outputs_than_inputs
    return loss_and_slope(inputs, labels.indices, labels.values, sequence_length, *options)[0]


def ctc_loss_v2(
    labels: Any,
    logits: TensorLike,
    label_length: TensorLike,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`ctc_loss` with any class as the blank, for sparse labels or padded rows of `label_length` labels.

    With rows the blank is 0 by default, and labels that do not fit cost about 707 rather than infinity.
    `unique` is a hint with no effect on results.
    """
    with name_scope(name, "ctc_loss_dense", [logits]):
        logits = _time_major(logits, logits_time_major)
        if not isinstance(labels, SparseTensor):
            given = (cast(x, dtypes.int32) for x in (labels, label_length, logit_length))
            return CTCRowsLoss(logits, *given, blank=blank_index or 0, too_long="penalize")[0]
        if blank_index is None:
            raise ValueError("blank_index must be given when using SparseTensor labels.")
        blank = blank_index + shape(logits)[2] if blank_index < 0 else blank_index
        parts = [logits[:, :, :blank], logits[:, :, blank + 1 :], logits[:, :, blank : blank + 1]]
        values = where(labels.values < blank, labels.values, labels.values - 1)
        return loss_and_slope(concat(parts, 2), labels.indices, values, logit_length)[0]


def ctc_greedy_decoder(
    inputs: TensorLike, sequence_length: TensorLike, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """The best class of each frame, less blanks and repeats, and the negated sum of those classes' logits."""
    *parts, scores = CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*parts)], scores


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest label sequences that a beam search finds, best first, and their log probabilities.

    `merge_repeated` joins even the repeated labels that a blank separates.
    """
    *parts, scores = CTCBeamSearchDecoder(
        inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=merge_repeated
    )
    return [SparseTensor(*parts[path::top_paths]) for path in range(top_paths)], scores


def ctc_beam_search_decoder_v2(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """`ctc_beam_search_decoder` without `merge_repeated`."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, False)


def dense_labels_to_sparse(dense: TensorLike, length: TensorLike) -> SparseTensor:
    """The first `length` labels of each row."""
    places = where(sequence_mask(length, shape(dense)[1]))
    sizes = [cast(x, dtypes.int64) for x in (shape(dense)[0], reduce_max(length))]
    return SparseTensor(places, cast(gather_nd(dense, places), dtypes.int32), sizes)


def _packed(labels: Tensor, kept: Tensor, width: TensorLike) -> Tensor:
    """The kept labels of each row, moved to its front, and then zeros."""
    places = one_hot(cumsum(cast(kept, dtypes.int32), 1) - 1, width, dtype=labels.dtype)
    return reduce_sum(places * (labels * cast(kept, labels.dtype))[..., None], 1)


def collapse_repeated(
    labels: TensorLike, seq_length: TensorLike, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Padded rows with each run of equal labels as one label, and their new lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, seq_length = convert_to_tensor(labels), convert_to_tensor(seq_length)
        starts = concat([ones_like(labels[:, :1], dtypes.bool), not_equal(labels[:, 1:], labels[:, :-1])], 1)
        kept = starts & sequence_mask(seq_length, shape(labels)[1])
        lengths = reduce_sum(cast(kept, dtypes.int32), 1)
        return _packed(labels, kept, reduce_max(lengths)), cast(lengths, seq_length.dtype)


def ctc_unique_labels(labels: TensorLike, name: str | None = None) -> list[Tensor]:
    """The distinct labels of each row in order of appearance, padded with 0, and each label's place there."""
    with name_scope(name, "ctc_unique_labels", [labels]):
        labels = cast(labels, dtypes.int64)
        width = shape(labels)[1]
        first = argmax(
            cast(equal(labels[:, :, None], labels[:, None]), dtypes.int32), 2, output_type=dtypes.int32
        )
        kept = equal(first, sequences.range(width))
        places = gather(cumsum(cast(kept, dtypes.int32), 1) - 1, first, batch_dims=1)
        return [_packed(labels, kept, width), places]
