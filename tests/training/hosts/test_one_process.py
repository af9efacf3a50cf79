"""Programs written for several machines, in one process. Expected values are TensorFlow 1.15's."""

import json
import socket

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.runtime.hosts import description, job
from graphlift.training.hosts import horovod as hvd

TWO_WORKERS = {"ps": ["127.0.0.1:1"], "worker": ["127.0.0.1:2", "127.0.0.1:3"]}


@pytest.fixture
def task(monkeypatch):
    def become(kind, index=0, cluster=TWO_WORKERS):
        monkeypatch.setenv(
            "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})
        )

    return become


def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=1.0) * features)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(loss, tf.train.get_or_create_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)


def one():
    return tf.constant(1.0)


def test_several_workers_that_would_train_apart_are_told_what_to_use(task, tmp_path):
    task("worker", 1)
    train, session = model_fn(one(), "train").train_op, tf.Session()
    session.run(tf.global_variables_initializer())
    for attempt in (
        lambda: session.run(train),
        lambda: tf.estimator.Estimator(model_fn, tmp_path).train(one, steps=1),
        lambda: tf.train.Server(TWO_WORKERS, "ps"),
        lambda: tf.train.replica_device_setter(cluster=TWO_WORKERS),
        lambda: tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), 2),
    ):
        with pytest.raises(NotImplementedError, match=r"TPUEstimator.*horovod"):
            attempt()
    assert session.run("w:0") == 1


def test_an_evaluator_task_follows_the_checkpoints_of_a_chief_that_does_not_evaluate(task, tmp_path):
    specs = tf.estimator.TrainSpec(one, 2), tf.estimator.EvalSpec(one, 1, start_delay_secs=0)
    outcomes = []
    for kind in "chief", "evaluator":
        task(kind, cluster={name: ["127.0.0.1:1"] for name in ("chief", "ps", "evaluator")})
        estimator = tf.estimator.Estimator(model_fn, tmp_path)
        outcomes.append(tf.estimator.train_and_evaluate(estimator, *specs)[0])
    assert outcomes == [None, {"global_step": 2, "loss": 0.0625}]
    with pytest.raises(ValueError, match="does not train"):
        estimator.train(one, steps=1)


def test_a_worker_writes_no_checkpoint_or_event_but_its_own_saved_model_is_whole(task, tmp_path):
    task("worker", 0, {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]})
    session = tf.Session()
    session.run(tf.Variable(1.0).initializer)
    tf.train.Saver().save(session, str(tmp_path / "model"))
    tf.summary.FileWriter(tmp_path, session.graph).close()
    assert not list(tmp_path.iterdir())
    tf.saved_model.simple_save(session, str(tmp_path / "own"), {"x": one()}, {"y": one()})
    assert tf.train.load_variable(str(tmp_path / "own/variables/variables"), "Variable") == 1


def test_the_options_come_before_tf_config_and_mpirun_counts_only_if_asked(task, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "3")
    monkeypatch.setenv("PMI_RANK", "2")
    assert description.described() is None
    with pytest.raises(ValueError, match="--coordinator"):
        description.described(by_launcher=True)
    task("worker", 1)
    assert description.described()[:3] == ("127.0.0.1:2", 2, 1)
    monkeypatch.setenv("GRAPHLIFT_COORDINATOR", "127.0.0.1:4")
    assert description.described()[:3] == ("127.0.0.1:4", 3, 2)
    monkeypatch.delenv("TF_CONFIG")
    config = tf.estimator.RunConfig()
    assert (config.is_chief, config.task_id, config.num_worker_replicas) == (False, 2, 3)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"PROCESSES": "2", "PROCESS_INDEX": "0"}, "needs `graphlift run --coordinator"),
        ({"COORDINATOR": "localhost:1"}, "--processes and --process-index"),
        ({"COORDINATOR": "localhost:1", "PROCESSES": "two"}, "whole number"),
        ({"COORDINATOR": "localhost:1", "PROCESSES": "2", "PROCESS_INDEX": "2"}, "less than the 2"),
        ({"COORDINATOR": "localhost", "PROCESSES": "2", "PROCESS_INDEX": "0"}, "HOST:PORT"),
    ],
)
def test_a_job_that_is_badly_described_is_refused(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"GRAPHLIFT_{name}", value)
    with pytest.raises(ValueError, match=message):
        job.join()


def test_horovod_adds_nothing_to_the_step_of_one_process(graph):
    with pytest.raises(ValueError, match=r"use hvd\.init"):
        hvd.size()
    hvd.init()
    w = tf.Variable([1.0, 2.0])
    train = hvd.DistributedOptimizer(tf.train.GradientDescentOptimizer(0.5)).minimize(tf.reduce_sum(w))
    results = [hvd.allreduce(w), hvd.allgather(w), hvd.broadcast(w, 0)]
    with pytest.raises(ValueError, match="root_rank"):
        hvd.broadcast(w, 1)
    with tf.train.MonitoredSession(hooks=[hvd.BroadcastGlobalVariablesHook(0)]) as session:
        session.run(train)
        assert np.array_equal(session.run(results), [[0.5, 1.5]] * 3)
    assert not [op for op in graph.get_operations() if op.type.startswith("Process")]
    hvd.shutdown()


def test_nccl_combines_towers(use_devices):
    use_devices(2)
    nccl, x, towers = tf.contrib.nccl, tf.placeholder(tf.float32), []
    for number in range(2):
        with tf.device(f"/gpu:{number}"):
            towers.append(x * (number + 2))
    results = [f(towers) for f in (nccl.all_sum, nccl.all_prod, nccl.all_min, nccl.all_max)]
    assert [y.device for y in results[0]] == [y.device for y in towers]
    results += [[nccl.reduce_sum(towers), nccl.broadcast(towers[1])], tf.gradients(results[0], towers)]
    assert tf.Session().run(results, {x: 1}) == [[5, 5], [6, 6], [2, 2], [3, 3], [5, 3], [2, 2]]
    with pytest.raises(ValueError, match="Device assignment required"):
        nccl.all_sum([x])


def test_the_sessions_of_a_server_share_its_variables_and_no_socket_is_opened(monkeypatch):
    monkeypatch.setattr(socket.socket, "__init__", None)
    server, other = tf.train.Server({"worker": ["127.0.0.1:2222"]}), tf.train.Server.create_local_server()
    w = tf.Variable(3.0)
    with tf.Session(server.target) as session:
        session.run(w.initializer)
    assert server.target == b"grpc://localhost:2222" and tf.Session("grpc://127.0.0.1:2222").run(w) == 3
    with pytest.raises(tf.errors.FailedPreconditionError):
        tf.Session(other.target).run(w)
    with pytest.raises(ValueError, match="explicit `job_name`"):
        tf.train.Server({"worker": ["127.0.0.1:1"], "ps": ["127.0.0.1:2"]})


def test_the_sessions_of_a_server_share_tables_and_what_has_a_shared_name():
    target = tf.train.Server.create_local_server().target
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, -1)
    named, private = tf.FIFOQueue(2, tf.int32, shared_name="work"), tf.FIFOQueue(2, tf.int32)
    iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(5), shared_name="numbers")
    number, sizes = iterator.get_next(), [table.size(), named.size(), private.size()]
    with tf.Session(target) as session:
        session.run([table.insert([4], [5]), named.enqueue(1), private.enqueue(1), iterator.initializer])
        session.run(number)
    with tf.Session(target) as session:
        assert session.run([*sizes, number]) == [1, 1, 0, 1]
        tf.Session.reset(target)
        assert session.run(sizes) == [0, 0, 0]


def test_closing_a_session_ends_its_wait_on_a_queue_of_the_server():
    session = tf.Session(tf.train.Server.create_local_server().target)
    queue = tf.FIFOQueue(2, tf.int32, shared_name="work")
    with tf.control_dependencies([tf.py_func(session.close, [], [])]):
        item = queue.dequeue()
    with pytest.raises(tf.errors.CancelledError):
        session.run(item)


def test_variables_are_named_to_the_parameter_servers_in_turn():
    assert tf.train.replica_device_setter(cluster={"worker": ["127.0.0.1:1"]}) is None
    with tf.device(tf.train.replica_device_setter(2)):
        made = [tf.Variable(1.0), tf.Variable(1.0, use_resource=True)]
        for scope in "/job:x", "/task:7", "":
            with tf.device(scope):
                made.append(tf.Variable(1.0))
        made.append(made[0] + made[1])
    tasks = [f"/job:ps/task:{task}" for task in (0, 1, 7, 1)]
    assert [x.device for x in made] == [*tasks[:2], "/job:x", *tasks[2:], "/job:worker"]


@pytest.mark.parametrize(
    ("count", "scales", "steps", "want"),
    [(1, [1, 2, 3], [1, 2, 3], [-0.33, 0.135]), (2, [1, 2, 4, 5], [0, 1, 1, 2], [-0.2, 0.325])],
)
def test_sync_replicas_with_one_worker(count, scales, steps, want):
    w, x, averages = tf.Variable(1.0), tf.placeholder(tf.float32, []), tf.train.ExponentialMovingAverage(0.5)
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(0.1, 0.9), count, 1, averages, [w])
    with pytest.raises(ValueError, match="after apply_gradients"):
        optimizer.get_init_tokens_op()
    train = optimizer.minimize(w * w * x, tf.train.get_or_create_global_step())
    tf.train.add_queue_runner(optimizer.get_chief_queue_runner())
    target, hook = tf.train.Server.create_local_server().target, optimizer.make_session_run_hook(True)
    with tf.train.MonitoredTrainingSession(target, hooks=[hook]) as session:
        assert [session.run(train, {x: scale}) for scale in scales] == steps
        np.testing.assert_allclose(session.run([w, averages.average(w)]), want, 1e-5)
