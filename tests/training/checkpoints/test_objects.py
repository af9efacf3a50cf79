"""Checkpoints keyed by paths through objects."""

import numpy as np
import pytest
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

import graphlift.v1 as tf
from graphlift.formats.checkpoint.bundle_writer import BundleWriter
from graphlift.frontend import modules


class Model(tf.Module):
    def __init__(self, start):
        super().__init__()
        self.dense = tf.layers.Dense(1, kernel_initializer=tf.constant_initializer(start))
        self.more = [1, {"a.b": tf.Variable(start)}]

    def __call__(self):
        return tf.reduce_sum(self.dense(tf.ones([1, 1]))) * self.more[1]["a.b"]


def test_the_keys_are_tensorflows_and_later_variables_are_restored(tmp_path):
    model, optimizer = Model(2.0), tf.train.MomentumOptimizer(0.25, 0.5)
    train = optimizer.minimize(model(), var_list=[model.dense.kernel])
    checkpoint = tf.train.Checkpoint(model=model, opt=optimizer)
    with tf.Session() as session:
        checkpoint.restore(None).initialize_or_restore()
        session.run(train)
        path = checkpoint.save(tmp_path / "ckpt")
    assert path == tf.train.latest_checkpoint(tmp_path) == str(tmp_path / "ckpt-1")
    assert [key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE") for key, _ in tf.train.list_variables(path)] == [
        "_CHECKPOINTABLE_OBJECT_GRAPH",
        "model/dense/bias",
        "model/dense/kernel",
        "model/dense/kernel/.OPTIMIZER_SLOT/opt/momentum",
        "model/more/1/a..b",
        "save_counter",
    ]

    with tf.Graph().as_default(), tf.Session() as session, tf.variable_scope("other_names"):
        model, optimizer = Model(9.0), tf.train.MomentumOptimizer(0.25, 0.5)
        status = tf.train.Checkpoint(model=model, opt=optimizer).restore(path)
        with pytest.raises(AssertionError, match="Unresolved object"):
            status.assert_consumed()
        optimizer.minimize(model(), var_list=[model.dense.kernel])
        status.assert_consumed().run_restore_ops()
        kernel = model.dense.kernel
        assert session.run([kernel, optimizer.get_slot(kernel, "momentum")]) == [1.5, 2]
        assert model.variables == (model.more[1]["a.b"], kernel, model.dense.bias)


def test_what_the_checkpoint_lacks_is_reported_and_initialized(tmp_path):
    old = tf.Variable(1.0, name="v")
    with tf.Session() as session:
        old.load(5.0)
        by_path = tf.train.Checkpoint(a=old).write(tmp_path / "objects")
        by_name = tf.train.Saver([old]).save(session, tmp_path / "names")
        a, b = tf.Variable(2.0), tf.Variable(3.0)
        status = tf.train.Checkpoint(a=a, b=b).restore(by_path)
        with pytest.raises(AssertionError, match="not bound to checkpointed values"):
            status.assert_existing_objects_matched()
        status.initialize_or_restore()
        old.load(0.0)
        tf.train.Checkpoint(anything=old).restore(by_name).run_restore_ops()
        assert session.run([a, b, old]) == [5, 3, 5]


def test_a_manager_retires_old_checkpoints_across_restarts(tmp_path):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(1.0))
    with tf.Session():
        checkpoint.restore(None).initialize_or_restore()
        for _ in range(3):
            manager = tf.train.CheckpointManager(checkpoint, tmp_path, max_to_keep=2)
            manager.save()
    assert manager.checkpoints == [str(tmp_path / name) for name in ("ckpt-2", "ckpt-3")]
    assert sorted(path.name for path in tmp_path.glob("*.index")) == ["ckpt-2.index", "ckpt-3.index"]


def test_a_value_with_no_state_is_refused():
    with pytest.raises(ValueError, match="expecting a trackable object"):
        tf.train.Checkpoint(rate=0.1)


def test_the_layers_of_a_sequential_model_are_keyed_by_their_number(tmp_path):
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Activation("relu"), layers.Dense(1, use_bias=False)])
    model(tf.ones([1, 1]))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Checkpoint(net=model).write(tmp_path / "ckpt")
    assert tf.train.list_variables(path)[1][0] == "net/layer_with_weights-0/kernel/.ATTRIBUTES/VARIABLE_VALUE"


def test_a_write_cannot_wait_in_a_function(tmp_path):
    with tf.Session(), pytest.raises(NotImplementedError, match="acts at once"):
        tf.function(lambda: tf.train.Checkpoint().write(tmp_path / "ckpt"))()


def test_a_plain_trackable_holds_only_what_it_has_named():
    holder = modules.Trackable()
    holder.unnamed, named = tf.Variable(1.0), modules.add_variable(holder, "v", shape=[2])
    assert tf.contrib.checkpoint.list_objects(holder) == [holder, named]


def test_one_object_is_restored_from_two_that_were_saved(tmp_path):
    first, second = tf.train.Checkpoint(a=tf.Variable(1)), tf.train.Checkpoint(b=tf.Variable(2))
    both = tf.train.Checkpoint(a=tf.Variable(0), b=tf.Variable(0))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Checkpoint(x=first, y=second).write(tmp_path / "ckpt")
        tf.train.Checkpoint(x=both, y=both).restore(path).assert_consumed().run_restore_ops()
        assert session.run([both.a, both.b]) == [1, 2]


@pytest.mark.parametrize(("is_attached_late", "expected"), [(True, 8), (False, 3)])
def test_of_two_restores_the_later_one_wins_for_a_variable_attached_after_both(
    tmp_path, is_attached_late, expected
):
    variable = tf.Variable(0, use_resource=True)
    source = tf.train.Checkpoint(count=variable)
    target = tf.train.Checkpoint() if is_attached_late else source
    with tf.Session():
        statuses = []
        for value in 3, 8:
            variable.load(value)
            statuses.append(target.restore(source.save(tmp_path / "ckpt")))
        target.count = variable
        for status in reversed(statuses):
            status.run_restore_ops()
        assert variable.eval() == expected


def test_initializing_leaves_what_a_later_restore_loaded(tmp_path):
    weight = tf.Variable(1.0, use_resource=True)
    checkpoint = tf.train.Checkpoint(weight=weight)
    with tf.Session() as session:
        weight.load(7.0)
        path = checkpoint.write(str(tmp_path / "model"))
        nothing = checkpoint.restore(None)
        checkpoint.restore(path).run_restore_ops()
        nothing.initialize_or_restore()
        assert session.run(weight) == 7
        checkpoint.restore(None).initialize_or_restore()
        assert session.run(weight) == 1


def test_a_saver_and_a_warm_start_find_a_variable_by_its_name(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        checkpoint = tf.train.Checkpoint(first=tf.Variable(1.0, name="a"), second=tf.Variable(2.0, name="b"))
        session.run(tf.global_variables_initializer())
        path = checkpoint.save(tmp_path / "ckpt")
    a, b = tf.get_variable("a", []), tf.get_variable("b", [])
    tf.train.warm_start(path, "b")
    with tf.Session() as session:
        tf.train.Saver([a]).restore(session, path)
        session.run(b.initializer)
        assert session.run([a, b]) == [1, 2]


def test_a_name_that_two_variables_had_finds_neither(tmp_path):
    stored = TrackableObjectGraph()
    with BundleWriter(str(tmp_path / "ckpt"), 1) as writer:
        for key in "first", "second":
            stored.nodes.add().attributes.add(name="VARIABLE_VALUE", full_name="a", checkpoint_key=key)
            writer.add(key, np.float32(1))
        writer.add("_CHECKPOINTABLE_OBJECT_GRAPH", stored.SerializeToString())
    with tf.Session() as session, pytest.raises(tf.errors.NotFoundError, match="Key a not found"):
        tf.train.Saver([tf.get_variable("a", [])]).restore(session, tmp_path / "ckpt")
