import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from tests.checking import assert_same, floats, ints


def towers():
    ids, gradients, optimizer = tf.placeholder(tf.int32, [8]), [], tf.train.AdamOptimizer(0.1)
    for number, own in enumerate(tf.split(ids, 2)):
        with tf.device(f"/gpu:{number}"), tf.variable_scope("model", reuse=tf.AUTO_REUSE):
            rows = tf.gather(tf.get_variable("table", initializer=floats(128, 64)), own)
            loss = tf.reduce_sum(
                tf.square(tf.layers.batch_normalization(rows, training=True, name="norm") + rows)
            )
            gradients.append(optimizer.compute_gradients(loss))
    means = [((tf.convert_to_tensor(a) + b) / 2, v) for (a, v), (b, _) in zip(*gradients)]
    return ids, tf.group(optimizer.apply_gradients(means), tf.get_collection(tf.GraphKeys.UPDATE_OPS))


def trained(ids, train, **options):
    session = tf.Session(graphlift_options=Options(**options))
    session.run(tf.global_variables_initializer())
    for seed in range(2):
        session.run(train, {ids: ints(128, 8, seed=seed)})
    return session


def test_towers_run_on_their_own_devices_and_give_the_same(use_devices):
    ids, train = towers()
    want = trained(ids, train).run(tuple(tf.global_variables()))
    use_devices(2)
    session = trained(ids, train)
    assert {"device 0", "device 1"} < {
        line.split(":")[0] for line in session.describe_plan(train, [ids]).splitlines()
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match="128 is not in"):
        session.run(train, {ids: [0] * 7 + [128]})
    assert_same(session.run(tf.global_variables()), want, 1e-4)


def test_gradients_follow_their_ops_if_asked():
    x = tf.placeholder(tf.float32)
    with tf.device("/gpu:1"):
        y = tf.sin(x)
    assert tf.gradients(y, x, colocate_gradients_with_ops=True)[0].device == y.device
    assert not tf.gradients(y, x)[0].device


def test_sharded_variables_train_alike_and_restore_onto_any_devices(use_devices, tmp_path):
    (ids, train), variables, saver = towers(), tuple(tf.global_variables()), tf.train.Saver()
    want = trained(ids, train).run(variables)
    use_devices(4)
    session = trained(ids, train, shard_variables=True)
    stored = {op.name: value for op, value in session.variable_store.values.items()}
    for name in "model/table", "model/table/Adam":
        assert [shard.data.shape for shard in stored[name].addressable_shards] == [(32, 64)] * 4
    del stored
    saver.save(session, str(tmp_path / "model"))
    for count in 1, 2:
        use_devices(count)
        session = tf.Session(graphlift_options=Options(shard_variables=True))
        saver.restore(session, str(tmp_path / "model"))
        assert_same(session.run(variables), want, 1e-4)
        assert np.isfinite(session.run(tf.reduce_sum(variables[0])))
