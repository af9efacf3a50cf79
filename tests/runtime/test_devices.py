"""Apart from the marked test, a GPU here is a description of one."""

import os
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.devices import placement
from graphlift.lowering.options import Options
from graphlift.lowering.targets import hardware
from graphlift.runtime import devices
from tests.checking import assert_same, floats

GPU = SimpleNamespace(
    platform="gpu",
    process_index=0,
    device_kind="NVIDIA H100",
    compute_capability="9.0",
    memory_stats=lambda: {"bytes_limit": 1 << 30},
)


def test_the_lists_of_devices_agree_with_what_sessions_use():
    placement.use_devices(jax.devices("cpu"))
    assert [x.name for x in tf.python.client.device_lib.list_local_devices()] == ["/device:CPU:0"]
    assert (tf.test.is_gpu_available(), tf.test.gpu_device_name()) == (False, "")
    placement.use_devices([GPU, GPU])
    last = tf.Session().list_devices()[-1]
    assert (last.name, last.memory_limit_bytes) == ("/job:localhost/replica:0/task:0/device:GPU:1", 1 << 30)
    assert last.physical_device_desc == "device: 1, name: NVIDIA H100, compute capability: 9.0"
    assert (tf.test.is_gpu_available(), tf.test.gpu_device_name()) == (True, "/device:GPU:0")


@pytest.fixture
def machine(monkeypatch):
    """It has GPUs, which JAX has not opened. Settings are recorded, and not made."""
    state = SimpleNamespace(started=False, config={}, environment={})
    monkeypatch.setattr(hardware, "why_absent", lambda _: None)
    monkeypatch.setattr(hardware, "has_started", lambda: state.started)
    monkeypatch.setattr(devices, "_IN_FORCE", {})
    monkeypatch.setattr(os, "environ", state.environment)
    monkeypatch.setattr(jax.config, "update", state.config.__setitem__)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    return state


def test_the_first_config_sets_up_the_gpus_and_a_later_one_is_told_that_it_cannot(machine, caplog):
    options = tf.GPUOptions(allow_growth=True, per_process_gpu_memory_fraction=0.3, visible_device_list="1,2")
    config = tf.ConfigProto(gpu_options=options, device_count={"GPU": 1})
    placement.use_devices([GPU, GPU])
    tf.Session(config=config)
    want = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.3"}
    assert machine.environment.items() >= want.items()
    assert machine.config["jax_cuda_visible_devices"] == "1,2"
    assert len(placement.devices()) == 1
    machine.started = True
    tf.Session(config=config)
    assert not caplog.text
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    tf.Session(config=config)
    assert "per_process_gpu_memory_fraction (0.5) has no effect" in caplog.text
    assert machine.environment.items() >= want.items()


def test_a_count_of_no_gpus_keeps_the_process_on_the_cpu(machine, caplog):
    with pytest.raises(tf.errors.InvalidArgumentError, match="visible_device_list"):
        tf.Session(config=tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list="first")))
    tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))
    assert machine.config == {"jax_platforms": "cpu"}
    machine.started = True
    tf.Session()
    assert "device_count (unset) has no effect" in caplog.text


def test_making_no_gpu_visible_keeps_the_process_on_the_cpu(machine):
    with pytest.raises(ValueError, match="Unrecognized device"):
        tf.config.experimental.set_visible_devices("/gpu:0")
    tf.config.experimental.set_visible_devices([], "GPU")
    assert machine.config == {"jax_platforms": "cpu"}


def test_a_hint_is_read_back(monkeypatch):
    monkeypatch.setattr("graphlift.support.config._HINTS", {})
    assert tf.config.threading.get_inter_op_parallelism_threads() == 0
    tf.config.threading.set_inter_op_parallelism_threads(num_threads=3)
    assert tf.config.threading.get_inter_op_parallelism_threads() == 3


def test_the_peak_of_memory_covers_an_array_that_is_held():
    held = jax.numpy.ones(1 << 22).block_until_ready()
    assert held.nbytes < tf.Session().run(tf.contrib.memory_stats.MaxBytesInUse()) < 1 << 40


@pytest.mark.gpu
def test_a_gpu_multiplies_float32_exactly_by_default():
    x, value = tf.placeholder(tf.float32, [256, 256]), floats(256, 256)
    got = tf.Session(graphlift_options=Options(device="gpu")).run(x @ x, {x: value})
    assert_same(got, np.float32(np.float64(value) @ value), 1e-4)
