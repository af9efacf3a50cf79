"""Saving, restoring and retiring checkpoints."""

import errno
import os
import threading
import tracemalloc

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.formats.checkpoint.bundle_writer import BundleWriter
from graphlift.training.checkpoints import saver as saver_module

TABLE = np.arange(10, dtype=np.float32).reshape(5, 2)


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def stored(tmp_path, **values):
    prefix = str(tmp_path / "stored")
    with BundleWriter(prefix) as writer:
        for key, value in values.items():
            writer.add(key.replace("__", "/"), value)
    return prefix


def table(parts, **options):
    partitioner = tf.fixed_size_partitioner(parts) if parts else None
    return tf.get_variable("t", initializer=tf.constant(TABLE), partitioner=partitioner, **options)


@pytest.mark.parametrize("resource", [False, True])
def test_values_of_each_kind_come_back_in_a_finalized_graph_with_no_compile(
    tmp_path, graph, resource, caplog
):
    values = [np.float32(1.5), np.int64([2**40]), np.float64([[0.1]]), [b"a", b""], [True], np.zeros((0, 3))]
    variables = [tf.Variable(value, use_resource=resource) for value in values]
    saver, session, fresh = tf.train.Saver(), started(), tf.Session()
    graph.finalize()
    with jax.log_compiles():
        saver.restore(fresh, saver.save(session, tmp_path / "m"))
    assert "Compiling" not in caplog.text
    for found, value in zip(fresh.run(variables), values):
        np.testing.assert_array_equal(found, value)
    assert sorted(os.listdir(tmp_path)) == ["checkpoint", "m.data-00000-of-00001", "m.index", "m.meta"]


@pytest.mark.parametrize(("written", "read"), [(0, 2), (3, 0), (3, 2)])
def test_either_side_may_be_partitioned(tmp_path, written, read):
    table(written)
    prefix = tf.train.Saver().save(started(), tmp_path / "m")
    assert tf.train.list_variables(tmp_path) == [("t", [5, 2])]
    with tf.Graph().as_default(), tf.Session() as session:
        whole = tf.convert_to_tensor(table(read, use_resource=True))
        tf.train.Saver().restore(session, prefix)
        np.testing.assert_array_equal(session.run(whole), TABLE)


def test_a_dictionary_renames_and_reshape_reshapes(tmp_path):
    v, session = tf.Variable(np.zeros(10, np.float32)), tf.Session()
    tf.train.Saver({"t": v}, reshape=True).restore(session, stored(tmp_path, t=TABLE))
    np.testing.assert_array_equal(session.run(v), TABLE.ravel())


def test_sharded_gives_each_device_a_file(tmp_path):
    for index in range(2):
        with tf.device(f"/cpu:{index}"):
            tf.Variable(index + 5, name=f"v{index}")
    prefix = tf.train.Saver(sharded=True).save(started(), tmp_path / "m")
    assert os.path.getsize(f"{prefix}.data-00001-of-00002") == 4
    assert tf.train.load_variable(prefix, "v1:0") == 6


@pytest.mark.parametrize("through_ops", [False, True])
@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({}, tf.errors.NotFoundError),
        ({"zeta": np.float32([1, 2, 3])}, tf.errors.InvalidArgumentError),
        ({"zeta": np.float64([1, 2])}, tf.errors.InvalidArgumentError),
        ({"zeta": np.float32([1, 2])}, tf.errors.DataLossError),
    ],
)
def test_a_failed_restore_names_the_variable_and_changes_nothing(tmp_path, values, error, through_ops):
    alpha, _ = tf.Variable(1.0, name="alpha"), tf.Variable([0.0, 0.0], name="zeta")
    prefix = stored(tmp_path, alpha=np.float32(9), **values)
    if error is tf.errors.DataLossError:
        data = tmp_path / "stored.data-00000-of-00001"
        data.write_bytes(data.read_bytes()[:-1] + b"\x01")
    saver, session = tf.train.Saver(), started()
    with pytest.raises(error, match="zeta"):
        if through_ops:
            session.run(saver.saver_def.restore_op_name, {saver.saver_def.filename_tensor_name: prefix})
        else:
            saver.restore(session, prefix)
    assert session.run(alpha) == 1


def test_the_ops_of_the_saver_def_save_and_restore(tmp_path):
    whole, prefix = tf.convert_to_tensor(table(2)), str(tmp_path / "m")
    names, fresh = tf.train.Saver().as_saver_def(), tf.Session()
    assert started().run(names.save_tensor_name, {names.filename_tensor_name: prefix}) == prefix.encode()
    fresh.run(names.restore_op_name, {names.filename_tensor_name: prefix})
    np.testing.assert_array_equal(fresh.run(whole), TABLE)


def test_merging_joins_checkpoints_and_removes_them(tmp_path):
    parts = [stored(tmp_path / key, **{key: TABLE}) for key in "ab"]
    tf.Session().run(tf.python.ops.gen_io_ops.merge_v2_checkpoints(parts, str(tmp_path / "m")))
    np.testing.assert_array_equal(tf.train.load_variable(tmp_path / "m", "b"), TABLE)
    assert sorted(os.listdir(tmp_path)) == ["m.data-00000-of-00002", "m.data-00001-of-00002", "m.index"]


def test_a_saveable_object_is_stored_beside_variables(tmp_path):
    class Doubled(saver_module.BaseSaverBuilder.SaveableObject):
        def restore(self, restored_tensors, restored_shapes):
            return tf.assign(self.op, restored_tensors[0] / 2)

    v = tf.Variable(3.0)
    saver = tf.train.Saver([Doubled(v, [saver_module.BaseSaverBuilder.SaveSpec(v * 2, "", "d")], "d")])
    prefix, fresh = saver.save(started(), tmp_path / "m"), tf.Session()
    saver.restore(fresh, prefix)
    assert (tf.train.load_variable(prefix, "d"), fresh.run(v)) == (6, 3)


def test_old_checkpoints_are_retired_but_for_one_every_n_hours(tmp_path, monkeypatch):
    tf.Variable(0)
    now = [0.0]
    monkeypatch.setattr(saver_module.time, "time", lambda: now[0])
    saver, session = tf.train.Saver(max_to_keep=2, keep_checkpoint_every_n_hours=1), started()
    for step in range(6):
        now[0] = step * 1500.0
        saver.save(session, tmp_path / "m", step)
    assert sorted(path.stem for path in tmp_path.glob("*.index")) == ["m-3", "m-4", "m-5"]
    assert len(os.listdir(tmp_path)) == 3 * 3 + 1
    kept = [str(tmp_path / name) for name in ("m-4", "m-5")]
    assert (
        saver.last_checkpoints == tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths == kept
    )
    monkeypatch.undo()
    later = tf.train.Saver(max_to_keep=2)
    later.recover_last_checkpoints([str(tmp_path / "m-0"), *kept])
    later.save(session, tmp_path / "m", 6)
    assert not tf.train.checkpoint_exists(kept[0])


def test_relative_paths_let_the_directory_move(tmp_path):
    step = tf.Variable(7)
    saver = tf.train.Saver(save_relative_paths=True, pad_step_number=True)
    saver.save(started(), tmp_path / "old" / "m", step, latest_filename="state")
    (tmp_path / "old").rename(tmp_path / "new")
    assert tf.train.latest_checkpoint(tmp_path / "new", "state") == str(tmp_path / "new" / "m-00000007")
    assert tf.train.latest_checkpoint(tmp_path / "new") is None


def test_a_relative_directory_is_found_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.Variable(0)
    assert tf.train.Saver().save(started(), "run/m", 3) == tf.train.latest_checkpoint("run") == "run/m-3"
    assert list(tf.train.checkpoints_iterator("run", timeout=0)) == ["run/m-3"]


@pytest.mark.parametrize("failing_sync", range(4))
def test_a_full_disk_leaves_the_previous_checkpoint_the_latest(tmp_path, monkeypatch, failing_sync):
    v = tf.Variable(1)
    saver, session = tf.train.Saver(max_to_keep=1), started()
    first = saver.save(session, tmp_path / "m", 1)
    v.load(2, session)
    calls = iter(range(100))

    def sync(_):
        if next(calls) >= failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        saver.save(session, tmp_path / "m", 2)
    assert tf.train.latest_checkpoint(tmp_path) == first
    saver.restore(session, first)
    assert session.run(v) == 1


def test_a_save_is_one_moment_of_a_session_that_another_thread_trains(tmp_path):
    counters = [tf.Variable(np.zeros(2000, np.int32)) for _ in range(8)]
    step, saver, session = tf.group([c.assign(c + 1) for c in counters]), tf.train.Saver(), started()
    session.run(step)
    stop = threading.Event()

    def train():
        while not stop.wait(1e-5):
            session.run(step)

    thread = threading.Thread(target=train)
    thread.start()
    try:
        for _ in range(10):
            reader = tf.train.NewCheckpointReader(saver.save(session, tmp_path / "m", write_meta_graph=False))
            assert len({reader.get_tensor(c.op.name)[0] for c in counters}) == 1
    finally:
        stop.set()
        thread.join()


def test_only_one_variable_is_in_flight(tmp_path):
    size = 1 << 20
    for _ in range(8):
        tf.Variable(tf.zeros([size]))
    saver, session = tf.train.Saver(), started()
    tracemalloc.start()
    try:
        prefix = saver.save(session, tmp_path / "m", write_meta_graph=False)
        saver.restore(session, prefix)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - held < 1.5 * 4 * size  # What is held is the arrays that became the variables.


def test_a_wrapper_does_not_see_the_save(tmp_path):
    class Wrapper:
        _sess = None

    tf.Variable(4, name="v")
    wrapper = Wrapper()
    wrapper._sess = started()
    assert tf.train.load_variable(tf.train.Saver().save(wrapper, tmp_path / "m"), "v") == 4


def test_mistakes_are_refused(tmp_path):
    with pytest.raises(ValueError, match="No variables to save"):
        tf.train.Saver()
    assert tf.train.Saver(allow_empty=True).save(tf.Session(), tmp_path / "empty") is None
    deferred, v = tf.train.Saver(defer_build=True), tf.Variable(1, name="v")
    with pytest.raises(RuntimeError, match="build"):
        deferred.save(tf.Session(), tmp_path / "m")
    deferred.build()
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value v"):
        deferred.save(tf.Session(), tmp_path / "m")
    with pytest.raises(ValueError, match="Parent directory"):
        deferred.save(started(), tmp_path / "a" / "b" / "m")
    with pytest.raises(ValueError, match="not a valid checkpoint"):
        deferred.restore(tf.Session(), tmp_path / "m")
    with pytest.raises(ValueError, match="same name: v"):
        tf.train.Saver([v, v])
    with pytest.raises(TypeError, match="not a Variable"):
        tf.train.Saver([tf.constant(1)])


@pytest.mark.parametrize("mapping", [{"old/": "new/"}, {"old/t": "new/t", "old/b": "new/b"}])
def test_initializers_read_a_checkpoint(tmp_path, mapping):
    with tf.variable_scope("new"):
        t, b = tf.convert_to_tensor(table(2)), tf.get_variable("b", [], use_resource=True)
    other = tf.Variable(5.0)
    tf.train.init_from_checkpoint(stored(tmp_path, old__t=-TABLE, old__b=np.float32(3)), mapping)
    session = started()
    np.testing.assert_array_equal(session.run(t), -TABLE)
    assert session.run([b, other]) == [3, 5]


@pytest.mark.parametrize(("key", "problem"), [("absent", "not found"), ("t", "doesn't match")])
def test_initializing_from_an_unfit_key_is_refused_at_once(tmp_path, key, problem):
    with pytest.raises(ValueError, match=problem):
        tf.train.init_from_checkpoint(stored(tmp_path, t=TABLE), {key: tf.Variable([1.0])})


def test_missing_variables_may_be_skipped(tmp_path):
    a, b = tf.Variable(1, name="a"), tf.Variable(2, name="b")
    prefix, session = stored(tmp_path, a=np.int32(8)), started()
    tf.contrib.framework.assign_from_checkpoint_fn(prefix, [a, b], ignore_missing_vars=True)(session)
    assert session.run([a, b]) == [8, 2]
    assert tf.train.load_checkpoint(prefix).get_variable_to_dtype_map() == {"a": tf.int32}


def test_a_scope_is_copied_with_variables_of_its_own():
    with tf.name_scope("one"):
        original = tf.Variable(3, name="v")
    copied = tf.python.framework.meta_graph.copy_scoped_meta_graph("one", "two")["v:0"]
    with tf.Session() as session:
        session.run(copied.initializer)
        assert (copied.name, session.run(copied)) == ("two/v:0", 3)
        assert not session.run(tf.is_variable_initialized(original))


def test_a_checkpoint_that_was_asked_for_as_v1_is_removed_as_v1(tmp_path):
    variable = tf.Variable(1.0)
    with tf.Session() as session:
        session.run(variable.initializer)
        prefix = tf.train.Saver(write_version=1).save(session, tmp_path / "model")
    tf.train.remove_checkpoint(prefix, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]


def test_a_step_that_counts_in_floats_numbers_the_checkpoint(tmp_path):
    step = tf.get_variable("global_step", [], initializer=tf.constant_initializer(7))
    assert tf.train.Saver().save(started(), str(tmp_path / "model"), step) == str(tmp_path / "model-7")
