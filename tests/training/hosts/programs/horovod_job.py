"""One of two Horovod processes. The second fails while the first still needs it."""

import sys

import horovod.tensorflow as hvd
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

tf.reset_default_graph()
hvd.init()
rank = hvd.rank()
assert (hvd.size(), hvd.local_size(), hvd.local_rank()) == (2, 2, rank)
session = tf.Session()
x, rows = tf.constant([1.0, 2.0]) * (rank + 1), tf.ones([rank + 1, 2]) * (rank + 1)
slices = tf.IndexedSlices(x[:, None], tf.constant([0, 1 + rank]), tf.constant([3, 1]))
cases = [
    (hvd.allreduce(x), [1.5, 3]),
    (hvd.allreduce(np.int64(2**40 + rank), average=False), 2**41 + 1),
    (hvd.allreduce(x + 1e-4, op=hvd.Sum, compression=hvd.Compression.fp16), [3, 6]),
    (tf.convert_to_tensor(hvd.allreduce(slices)), [[1.5], [1], [2]]),
    (hvd.allgather(rows), [[1, 1], [2, 2], [2, 2]]),
    (hvd.allgather([True] * rank + [False]), [False, True, False]),
    (hvd.broadcast(x, 1), [2, 4]),
    (tf.gradients(hvd.allreduce(x), x, x)[0], [1.5, 3]),
    (tf.gradients(hvd.allgather(rows) * [[1.0], [2], [3]], rows)[0], [[[2, 2]], [[4, 4], [6, 6]]][rank]),
    (tf.gradients(hvd.broadcast(x, 1), x, x)[0], [3 * rank, 6 * rank]),
]
order = slice(None, None, 1 - 2 * rank)  # The order of the fetches is not that of the exchanges.
for got, (_, want) in zip(session.run([tensor for tensor, _ in cases][order])[order], cases):
    assert got.tolist() == want, (got, want)
with pytest.raises(tf.errors.FailedPreconditionError, match=r"shapes \[1, 2\].*shapes \[2, 2\]"):
    session.run(hvd.allreduce(rows))


def model_fn(features, mode):
    w, b, table = (
        tf.Variable(value, name=name) for name, value in (("w", 1.0 + rank), ("b", 0.0), ("t", [1.0, 1]))
    )
    tf.Variable(1.0, name="unused")
    loss = w * w * features + b * features + tf.reduce_sum(tf.gather(table, [rank]) * features)
    optimizer = hvd.DistributedOptimizer(tf.train.GradientDescentOptimizer(0.1))
    train = optimizer.minimize(loss, tf.train.get_global_step())
    assert [op.type for op in train.graph.get_operations()].count("ProcessSum") == 1
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)


estimator = tf.estimator.Estimator(model_fn, f"{sys.argv[1]}/{rank}")
estimator.train(lambda: tf.constant(1.0 + rank), [hvd.BroadcastGlobalVariablesHook(0)], steps=2)
assert_allclose(
    np.hstack([estimator.get_variable_value(name) for name in "wbt"]), [0.49, -0.3, 0.9, 0.8], 1e-6
)
if rank == 1:
    raise KeyError("bad record")
session.run(cases[0][0])
