"""The CTC functions of `tf.keras.backend`, which take probabilities with the batch first."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.keras.state import epsilon
from graphlift.frontend.ops.array.gathering import gather_nd
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import sequence_mask, where
from graphlift.frontend.ops.array.shaping import shape, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import log
from graphlift.frontend.ops.nn import ctc
from graphlift.frontend.ops.sparse.conversion import sparse_tensor_to_dense


def _logits(y_pred: Any) -> Tensor:
    return log(transpose(y_pred, [1, 0, 2]) + epsilon())


def ctc_label_dense_to_sparse(labels: Any, label_lengths: Any) -> SparseTensor:
    """The first `label_lengths` entries of each row."""
    labels = convert_to_tensor(labels)
    places = where(sequence_mask(label_lengths, shape(labels)[1]))
    return SparseTensor(places, gather_nd(labels, places), shape(labels, out_type=dtypes.int64))


def ctc_batch_cost(y_true: Any, y_pred: Any, input_length: Any, label_length: Any) -> Tensor:
    """The loss of each example. The lengths and the result are columns."""
    frames, lengths = (cast(squeeze(x, -1), dtypes.int32) for x in (input_length, label_length))
    labels = cast(ctc_label_dense_to_sparse(y_true, lengths), dtypes.int32)
    return ctc.ctc_loss(labels, _logits(y_pred), frames)[:, None]


def ctc_decode(
    y_pred: Any, input_length: Any, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Tensor], Tensor]:
    """The best labels, padded with -1, for each of `top_paths`; and their scores."""
    logits, frames = _logits(y_pred), cast(input_length, dtypes.int32)
    if greedy:
        paths, scores = ctc.ctc_greedy_decoder(logits, frames)
    else:
        paths, scores = ctc.ctc_beam_search_decoder(logits, frames, beam_width, top_paths)
    return [sparse_tensor_to_dense(path, -1) for path in paths], scores
