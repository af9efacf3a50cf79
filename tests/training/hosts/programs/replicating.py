"""One of two processes that run replicated computations in Sessions."""

import os
import sys

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.control.replicas import cross_replica_sum, replica_id, replicate

rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
total = tf.Variable(tf.constant(2**40 + rank, tf.int64))
outer = tf.Variable(float(rank))
step = tf.train.get_or_create_global_step()
rows, scale = tf.placeholder(tf.int64, [None]), tf.placeholder_with_default(outer + 1, [])


def add(row, constant):
    with tf.control_dependencies([tf.assert_non_negative(row)]):
        added = total.assign_add(cross_replica_sum(row))
    with tf.control_dependencies([added]):
        return step.assign_add(1).op, tf.to_float(replica_id()) * scale + constant


train, ids = replicate(add, [rows, np.full(4, 10.0 * rank, np.float32)], 8)
feeds = {rows: np.arange(4) + 4 * rank}
reset = total.assign(5 + rank)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    assert session.run(ids, feeds).tolist() == [0, 1, 2, 3, 14, 15, 16, 17]
    assert session.run(total) == 2**40 + 28
    if rank == 0:  # Alone, it may read and assign, and fetch more with the step.
        assert session.run(total * 2) == 2**41 + 56
        session.run(reset)
    session.run([train, ids] if rank == 0 else train, feeds)
    assert session.run(total) == 33
    with pytest.raises(tf.errors.InvalidArgumentError, match="x >= 0"):
        session.run(train, {rows: [1, 1, 1, 1 - 2 * rank]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ between the processes"):
        session.run(train, feeds | {scale: rank})
    assert session.run([total, step]) == [33, 2]


def steps_taken(name, most):
    folder = f"{sys.argv[1]}/{name}"
    with tf.train.MonitoredTrainingSession(is_chief=rank == 0, checkpoint_dir=folder) as session:
        for _ in range(most):
            session.run(train, feeds)
    return tf.train.load_variable(folder, "global_step")


tf.summary.scalar("total", total)
assert steps_taken("model", 2 + 3 * rank) == 2
assert steps_taken("model", 9 - 6 * rank) == 5
