"""Rules for cross entropies. Each gives the loss, and its slope in the logits."""

from __future__ import annotations

from graphlift.lowering.registry import Array, Check, Namespace, rule
from graphlift.lowering.rules.nn.activations import log_softmax, softmax


@rule("SoftmaxCrossEntropyWithLogits", folds=True)
def dense_cross_entropy(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    logits, labels = xp.broadcast_arrays(logits, labels)
    return xp.sum(labels * -log_softmax(xp, logits), -1), softmax(xp, logits) - labels


@rule("SparseSoftmaxCrossEntropyWithLogits", folds=True)
def sparse_cross_entropy(xp: Namespace, logits: Array, labels: Array, *, check: Check) -> tuple[Array, Array]:
    classes = logits.shape[1]
    lowest, highest = xp.min(labels, initial=0), xp.max(labels, initial=0)
    check(
        (lowest >= 0) & (highest < classes),
        f"Received a label value of {{}} which is outside the valid range of [0, {classes})",
        xp.where(lowest < 0, lowest, highest),
    )
    chosen = labels[:, None] == xp.arange(classes, dtype=labels.dtype)
    return xp.sum(xp.where(chosen, -log_softmax(xp, logits), 0), -1), softmax(xp, logits) - chosen
