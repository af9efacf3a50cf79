"""Candidate samplers, and the losses that use them."""

import numpy as np
import pytest
from scipy import special, stats

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run

TRUE = np.array([[1, 3], [0, 0], [4, 2]])
ZIPF = np.diff(np.log(np.arange(1, 7))) / np.log(6)
LAWS = {
    "uniform": ({}, np.full(5, 0.2)),
    "log_uniform": ({}, ZIPF),
    "fixed_unigram": (
        {"unigrams": [1, 4, 9, 16], "distortion": 0.5, "num_reserved_ids": 1},
        np.arange(5) / 10,
    ),
    "learned_unigram": ({}, np.full(5, 0.2)),
}


def sample(kind, true, count, unique, **given):
    return getattr(tf.nn, f"{kind}_candidate_sampler")(
        true, 2, count, unique, 5, seed=1, **LAWS[kind][0] | given
    )


@pytest.mark.parametrize("kind", LAWS)
def test_candidates_follow_their_law(kind):
    law = LAWS[kind][1]
    check_op(lambda true: sample(kind, true, 3, False).true_expected_count, 3 * law[TRUE], TRUE)
    drawn, _, expected = run(sample(kind, TRUE, 5000, False))
    assert stats.chisquare(np.bincount(drawn)[law > 0], 5000 * law[law > 0]).pvalue > 1e-3
    assert_same(expected, 5000 * law[drawn])


@pytest.mark.parametrize("kind", ["log_uniform", "learned_unigram"])
def test_unique_candidates_are_expected_by_the_number_of_draws(kind):
    candidates, law = sample(kind, TRUE[:0], 5, True), LAWS[kind][1]
    with tf.Session() as session:
        drawn, _, expected = map(np.array, zip(*(session.run(candidates) for _ in range(1000))))
    assert (np.sort(drawn) == np.arange(5)).all()
    repeated = ~np.isclose(expected, 5 * law[drawn]).all(1)
    tries = np.where(repeated, np.log1p(-expected.min(1) * repeated) / np.log1p(-law.min()), 5)
    # The mean wait of a coupon collector.
    times = np.arange(0, 400, 0.01)
    wait = np.trapezoid(1 - np.prod(-np.expm1(-law[:, None] * times), 0), times)
    assert tries.mean() == pytest.approx(wait, abs=0.7)


def test_the_learned_sampler_counts_the_true_classes_of_earlier_runs():
    counts = sample("learned_unigram", TRUE, 11, False).true_expected_count
    with tf.Session() as session:
        session.run(counts)
        assert_same(session.run(counts), np.array([3.0, 2, 2, 2, 2])[TRUE])


def test_weights_come_from_the_last_column_of_a_file(tmp_path):
    path = tmp_path / "words.csv"
    path.write_bytes(b"\xef\xbb\xbf1\r\na,b,4\r\n\r\nc, 9\r\nd,16")
    counts = sample("fixed_unigram", TRUE, 10, False, unigrams=(), vocab_file=str(path))[1]
    assert_same(run(counts), TRUE)
    path.write_text("word,count")
    with pytest.raises(tf.errors.InvalidArgumentError, match="Wrong vocabulary format"):
        run(counts)


def test_more_unique_candidates_than_can_be_drawn_are_refused():
    with pytest.raises(ValueError, match="range is too small"):
        sample("uniform", TRUE, 6, True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="range is too small"):
        run(sample("fixed_unigram", TRUE, 5, True))


def test_a_hit_is_the_last_candidate_that_equals_a_true_class():
    hits = run(tf.nn.compute_accidental_hits(TRUE, [3, 0, 3], 2))
    assert_same(hits, (np.array([0, 1, 1]), np.array([2, 1, 1]), np.full(3, tf.float32.min)))


def test_sampled_losses():
    x, weights, biases, sampled = floats(3, 4), floats(5, 4), floats(5), np.array([3, 0])
    rows = np.hstack([TRUE, np.tile(sampled, (3, 1))])
    logits = np.take_along_axis(x @ weights.T + biases - np.log(ZIPF), rows, 1)
    targets = np.array([0.5, 0.5, 0, 0])
    masked = np.where([[0, 0, 1, 0], [0, 0, 0, 1], [0] * 4], -np.inf, logits)
    want = (np.logaddexp(logits, 0) - logits * targets).sum(1), -special.log_softmax(masked, 1)[:, :2].mean(1)

    def losses(x, true, weights, biases):
        values = sampled, tf.gather(ZIPF, true), ZIPF[sampled]
        return [
            f(weights, biases, true, x, 2, 5, 2, values) for f in (tf.nn.nce_loss, tf.nn.sampled_softmax_loss)
        ]

    check_op(losses, want, x, TRUE, weights, biases)


def test_word_vectors_learn_their_contexts_through_sparse_updates():
    tf.set_random_seed(0)
    words = np.arange(20)
    vectors, weights, biases = map(
        tf.Variable, (floats(20, 16), floats(20, 16) / 9, np.zeros(20, np.float32))
    )
    loss = tf.nn.nce_loss(weights, biases, words[::-1, None], tf.nn.embedding_lookup(vectors, words), 5, 20)
    assert all(isinstance(g, tf.IndexedSlices) for g in tf.gradients(loss, [vectors, weights, biases]))
    step = tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_mean(loss))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(500):
            session.run(step)
        vectors, weights, biases = session.run([vectors, weights, biases])
    assert ((vectors @ weights.T + biases).argmax(1) == words[::-1]).mean() > 0.9
