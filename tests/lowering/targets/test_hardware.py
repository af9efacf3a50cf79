"""No accelerator, and no libtpu, is touched: the functions that would find or load them are replaced."""

import os
from types import SimpleNamespace

import jax
import pytest
from jax._src import hardware_utils, xla_bridge

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from graphlift.lowering.targets import compilers, hardware
from graphlift.tpu_configs.targets import find_target


@pytest.mark.parametrize("chips", [0, 4])
def test_jax_may_load_libtpu_only_where_there_is_a_tpu(monkeypatch, chips):
    monkeypatch.delenv("JAX_FORCE_TPU_INIT", raising=False)
    monkeypatch.setattr(hardware, "has_started", lambda: False)
    monkeypatch.setattr(hardware_utils, "num_available_tpu_chips_and_device_id", lambda: (chips, None))
    monkeypatch.setattr(xla_bridge, "_backend_factories", factories := {"tpu": "loads libtpu"})
    hardware.keep_libtpu_unloaded()
    assert (factories["tpu"] == "loads libtpu") == bool(chips)


def test_libtpu_is_told_to_stay_offline_before_it_loads(monkeypatch):
    asked = []

    def describe(name, platform):
        asked.append((name, platform, dict(os.environ)))
        return SimpleNamespace(devices=[0, 1, 2, 3])

    monkeypatch.setattr(os, "environ", {"TPU_SKIP_MDS_QUERY": "0"})
    monkeypatch.setattr(compilers.topologies, "get_topology_desc", describe)
    monkeypatch.setattr(hardware, "has_libtpu", lambda: False)
    with pytest.raises(RuntimeError, match=r"graphlift\[tpu\]"):
        compilers.tpu_devices(find_target("v5e-1"))
    monkeypatch.setattr(hardware, "has_libtpu", lambda: True)
    assert compilers.tpu_devices(find_target("v5e-1")) == [0]
    offline = {"TPU_SKIP_MDS_QUERY": "1", "JAX_PLATFORMS": "cpu"}
    offline |= {"TPU_ACCELERATOR_TYPE": "v5litepod-4", "TPU_WORKER_HOSTNAMES": "localhost"}
    assert asked == [("v5e:2x2", "tpu", offline)]
    with pytest.raises(RuntimeError, match="has 4 devices in v3:2x2"):
        compilers.tpu_devices(find_target("v3-8"))


def test_a_session_never_falls_back_to_another_device(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    with pytest.raises(RuntimeError, match="A GPU was asked for, but JAX runs on a CPU"):
        tf.Session(graphlift_options=Options(device="gpu"))


def test_a_session_on_a_tpu_refuses_what_it_lacks_by_name(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    x = tf.placeholder(tf.int64, [1, 1])
    with pytest.raises(tf.errors.UnimplementedError, match=r"'counts' \(MatMul of int64\)"):
        tf.Session().run(tf.matmul(x, x, name="counts"), {x: [[1]]})


def test_collectives_that_start_and_end_apart_count_once():
    hlo = """
      %a = (f32[4]{0}, f32[16]{0}) all-gather-start(%x), dimensions={0}
      %b = f32[16]{0:T(128)} all-gather-done(%a)
      ROOT %c = (bf16[2,3]{1,0}, pred[]) all-reduce(%y, %all-reduce.1), to_apply=%add
    """
    want = {"all-gather": {"count": 1, "bytes": 64}, "all-reduce": {"count": 1, "bytes": 13}}
    assert compilers.collectives(hlo) == want
