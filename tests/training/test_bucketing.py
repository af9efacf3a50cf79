"""Batches by length."""

import contextlib

import graphlift.v1 as tf


def test_a_batch_holds_examples_of_one_bucket_and_the_rest_come_at_the_end():
    length = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensor_slices([1, 4, 2, 3, 5])).get_next()
    _, batch = tf.contrib.training.bucket_by_sequence_length(
        length, {"ids": tf.range(length) + 1}, 2, [3], dynamic_pad=True, allow_smaller_final_batch=True
    )
    found, coordinator = [], tf.train.Coordinator()
    with tf.Session() as session:
        threads = tf.train.start_queue_runners(session, coordinator)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                found.append(session.run(batch["ids"]).tolist())
        coordinator.request_stop()
        coordinator.join(threads)
    assert sorted(found) == [[[1, 0], [1, 2]], [[1, 2, 3, 4], [1, 2, 3, 0]], [[1, 2, 3, 4, 5]]]
