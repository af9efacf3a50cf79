"""Jobs of two real processes. Most assertions are in the programs that they run."""

import signal

import numpy as np

import graphlift.v1 as tf
from tests.training.hosts.programs import estimating


def test_a_job_whose_worker_is_killed_stops_and_then_resumes_to_the_result_of_one_process(cluster, tmp_path):
    processes = cluster.by_tf_config("estimating", "4", GRAPHLIFT_HEARTBEAT_SECS="5")
    alone = estimating.make(tmp_path / "alone").train(estimating.input_from(0), max_steps=estimating.STEPS)
    statuses, logs = cluster.finish(processes)
    assert statuses[0] != 0 and statuses[1] == -signal.SIGKILL, "\n".join(logs)
    assert "another task died" in logs[0] and "stopped sending heartbeats" in logs[0]

    statuses, logs = cluster.finish(cluster.by_tf_config("estimating"))
    assert statuses == [0, 0], "\n".join(logs)
    assert all("Started from step 4" in log for log in logs)
    for name in alone.get_variable_names():
        got = tf.train.load_variable(str(tmp_path / "model"), name)
        np.testing.assert_allclose(got, alone.get_variable_value(name), atol=1e-6)
    assert len(list(tmp_path.glob("model/events.*"))) == 2  # One for each start of the chief.
    assert len(list(tmp_path.glob("export/*"))) == 1


def test_a_strategy_then_sessions_then_horovod_under_mpirun_until_one_process_fails(cluster):
    options = ["--coordinator", cluster.address()]
    ranks = [{"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": rank} for rank in "01"]
    processes = [cluster.start("mirroring replicating horovod_job", options=options, **own) for own in ranks]
    statuses, logs = cluster.finish(processes)
    assert "Process 1 has failed (KeyError: 'bad record'), but is needed for" in logs[0], "\n".join(logs)
    assert statuses == [1, 1]


def test_a_process_gives_up_on_one_that_never_joins(cluster):
    options = ["--coordinator", cluster.address(), "--processes", "2", "--process-index", "0"]
    statuses, [log] = cluster.finish([cluster.start("joining", options=options, GRAPHLIFT_JOIN_SECS="1")])
    assert statuses == [1] and "not all 2 processes joined at 127.0.0.1" in log, log
