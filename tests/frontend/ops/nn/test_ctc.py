"""The CTC loss and decoders, against a sum over all alignments."""

import collections
import itertools

import numpy as np
import pytest
import scipy.special

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run

LOGITS = floats(4, 2, 3, low=-2, high=2)
PLACES, LABELS = np.array([[0, 0], [0, 1], [1, 0]]), np.array([1, 1, 0], np.int32)


def spellings(frames, blank=2):
    """The log probability of each label sequence."""
    odds, totals = scipy.special.softmax(frames, 1), collections.Counter()
    for path in itertools.product(range(3), repeat=len(frames)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        totals[labels] += odds[range(len(path)), path].prod()
    return {labels: np.log(total) for labels, total in totals.most_common()}


def test_the_loss_of_sparse_labels():
    want = [-spellings(LOGITS[:, 0])[1, 1], -spellings(LOGITS[:3, 1])[0,]]
    loss = lambda x, labels: tf.nn.ctc_loss(tf.SparseTensor(PLACES, labels, [2, 2]), x, [4, 3])
    check_op(loss, np.array(want), LOGITS, LABELS, batch=[])


def test_the_loss_of_rows_has_its_blank_first():
    check_op(
        lambda x, labels, n: tf.nn.ctc_loss_v2(labels, x, n, n * 0 + 4, logits_time_major=False),
        np.array([-spellings(LOGITS[:, 0], 0)[2, 1], -spellings(LOGITS[:, 1], 0)[()]]),
        LOGITS.swapaxes(0, 1),
        np.array([[2, 1], [1, 1]]),
        np.array([2, 0]),
        gradient=False,
    )


def test_labels_that_do_not_fit():
    labels, frames = tf.SparseTensor(PLACES, LABELS, [2, 2]), tf.placeholder(tf.int32, [2])
    skipping = tf.nn.ctc_loss(labels, LOGITS, frames, ignore_longer_outputs_than_inputs=True)
    assert run(skipping, {frames: [2, 0]}).tolist() == [np.inf, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"required: 2, available: 1"):
        run(tf.nn.ctc_loss(labels, LOGITS, [1, 4]))


def test_a_wide_beam_finds_the_likeliest_labels():
    def search(x):
        paths, scores = tf.nn.ctc_beam_search_decoder_v2(x, [4], top_paths=3)
        return *(path.values for path in paths), scores

    labels, scores = zip(*list(spellings(LOGITS[:, 0]).items())[:3])
    want = (*map(np.array, labels), np.array([scores]))
    check_op(search, want, LOGITS[:, :1], gradient=False, static=False)


def test_the_greedy_decoder_merges_only_adjacent_repeats():
    def decode(x):
        (path,), scores = tf.nn.ctc_greedy_decoder(x, [5])
        return path.values, scores

    frames = np.eye(3, dtype=np.float32)[[[1], [1], [2], [1], [0], [1]]]
    check_op(decode, (np.array([1, 1, 0]), np.array([[-5]])), frames, gradient=False, static=False)


def test_rows_of_labels_without_repeats():
    rows = np.array([[4, 4, 2, 4], [3, 1, 1, 5]])
    got = run([tf.nn.collapse_repeated(rows, [4, 3]), tf.nn.ctc_unique_labels(rows)])
    want = [[4, 2, 4], [3, 1, 0]], [3, 2], [[4, 2, 0, 0], [3, 1, 5, 0]], [[0, 0, 1, 0], [0, 1, 1, 2]]
    assert_same(got, tuple(map(np.array, want)))
