"""CPU devices stand in for those of a TPU, as under `--estimate`."""

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.control.replicas import cross_replica_sum, replicate
from graphlift.lowering.devices import placement
from graphlift.lowering.options import Options
from graphlift.lowering.targets import compilers
from graphlift.runtime import plan as planning
from graphlift.tpu_configs.targets import find_target
from graphlift.training.compiling.exports import input_shapes
from graphlift.training.compiling.rehearsal import Rehearsal, trains
from graphlift.training.compiling.report import describe, make_report

V5E = find_target("v5e-4")


class Stop(Exception):
    pass


@pytest.fixture
def rehearse(monkeypatch):
    def run(fetches, feeds=None, **options):
        def watcher(plan, values):
            if trains(plan.program.block):
                raise Stop(Rehearsal(plan, values, placement.devices()))

        monkeypatch.setattr(planning, "WATCHERS", [watcher])
        session = tf.Session(graphlift_options=Options(**options))
        session.run(tf.global_variables_initializer())
        before = session.run(tf.global_variables())
        with pytest.raises(Stop) as stopped:
            session.run(fetches, feeds)
        np.testing.assert_equal(session.run(tf.global_variables()), before)
        return make_report(stopped.value.args[0], V5E, estimate=True)

    return run


def weights(*shape):
    return tf.get_variable("w", shape, initializer=tf.ones_initializer())


def descend(loss):
    return tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def replicated_step():
    def shard(x):
        w = weights(128, 128)
        return w.assign_sub(cross_replica_sum(tf.gradients(tf.tanh(x @ w), w)[0])).op

    x = tf.placeholder(tf.float32, [4, 8, 128])
    return replicate(shard, [x], 4), {x: np.ones(x.shape)}


def test_only_a_run_that_applies_gradients_trains():
    w = weights(2)
    (gradient,) = tf.gradients(tf.sin(w), w)
    counted = tf.Variable(0).assign_add(1)
    runs = {w.assign_sub(gradient): True, gradient: False, counted: False, tf.group(counted, gradient): False}
    for fetch, expected in runs.items():
        program = planning.Program([], [getattr(fetch, "op", fetch)], ())
        assert trains(program.block) == expected


def test_a_replicated_step_is_counted_and_sharding_lowers_its_variables(rehearse, use_devices):
    use_devices(4)
    step = replicated_step()
    report, sharded = rehearse(*step), rehearse(*step, shard_variables=True, matmul_precision="default")
    flops = 2 * (2 * 32 * 128 * 128)
    assert (report["flops"], report["bf16_flops"]) == (flops, 6 * flops)
    assert (sharded["flops"], sharded["bf16_flops"]) == (flops, flops)
    assert (report["variable_bytes"], sharded["variable_bytes"]) == (1 << 16, 1 << 14)
    assert report["collectives"]["all-reduce"]["bytes"] == pytest.approx(1 << 16, rel=0.01)
    assert report["devices_used"] == 4
    assert report["roofline_seconds"] >= 2 * (1 << 16) / 819e9
    assert describe(report)[-1] == "By this estimate it fits."


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_replicated_step_lowers_for_an_accelerator_that_is_absent(
    rehearse, use_devices, monkeypatch, platform
):
    texts = []

    def lower(traced, _):
        texts.append(traced.lower(lowering_platforms=(platform,)).as_text())
        return compilers.Needs(0)

    monkeypatch.setattr(compilers, "needs", lower)
    use_devices(4)
    rehearse(*replicated_step())
    assert "stablehlo.all_reduce" in texts[0]
    assert "mhlo.num_partitions = 4" in texts[0]


def test_a_step_too_large_for_this_machine_is_measured_and_not_run(rehearse):
    x = tf.placeholder(tf.float32, [None, 1])
    rows = tf.tanh(x * weights(1, 1))
    loss = tf.reduce_sum(tf.tanh(rows @ tf.transpose(rows)) @ rows)
    report = rehearse([descend(loss), tf.summary.scalar("loss", loss)], {x: np.ones((1 << 18, 1))})
    assert report["hbm_needed_bytes"] >= 4 << 36
    assert not report["fits"]
    assert [op["type"] for op in report["host_ops"]] == ["ScalarSummary"]


def test_every_turn_of_a_loop_is_counted(rehearse):
    w, turns = weights(1, 1, 4, 4), tf.placeholder(tf.int32, ())

    def turn(i, x):
        return i + 1, tf.tanh(tf.nn.conv2d(x, w, [1, 1, 1, 1], "SAME"))

    x = tf.placeholder(tf.float32, [1, 5, 5, 4])
    fixed, unknown = (tf.while_loop(lambda i, _, n=n: i < n, turn, [0, x])[1] for n in (10, turns))
    report = rehearse([descend(fixed), unknown], {x: np.ones(x.shape), turns: 7})
    assert (report["flops"], report["loops_counted_once"]) == ((3 * 10 + 1) * 2 * 25 * 16, 1)


def test_what_a_host_op_needs_is_really_computed(rehearse):
    seen = []
    ids = tf.py_func(lambda x: seen.append(x) or np.arange(int(x)), [tf.reduce_sum(weights(5, 3))], tf.int64)
    second = tf.Variable(tf.ones([20, 2]))
    report = rehearse(descend(tf.matmul(tf.reshape(tf.gather(second, ids), [-1, 2]), tf.ones([2, 1]))))
    assert seen == [15]
    assert (report["flops"], report["executables"], report["ran_gradients_on_cpu"]) == (2 * 15 * 2, 2, False)


def test_ops_that_a_tpu_lacks_are_refused_together_by_name(rehearse):
    x = tf.placeholder(tf.int64, [2, 2])
    lacking = [tf.matmul(x, x, name="counts"), tf.fft(tf.cast(x, tf.complex128), name="spectrum")]
    kept_on_host = tf.contrib.tpu.outside_compilation(tf.matmul, x, x)
    message = r"cannot run 'counts' \(MatMul of int64\), 'spectrum' \(FFT of complex128\)\."
    with pytest.raises(tf.errors.UnimplementedError, match=message):
        rehearse([descend(weights(2)), lacking, kept_on_host], {x: np.eye(2)})


def test_a_loop_that_the_host_would_drive_is_refused_by_name(rehearse):
    w = weights()
    loss = tf.while_loop(lambda x: x < 9, lambda x: x + tf.cos(x * w) + 2, [0.0], name="search")
    with pytest.raises(tf.errors.UnimplementedError, match=r"'search.*nothing bounds its number of turns"):
        rehearse(descend(loss))


@pytest.mark.parametrize(("said", "needed"), [("Used 20.50G of 15.75G hbm.", 41 << 29), ("In vmem.", None)])
def test_the_compilers_refusal_is_a_step_that_does_not_fit(rehearse, monkeypatch, said, needed):
    def refuse(*_):
        raise jax.errors.JaxRuntimeError(f"RESOURCE_EXHAUSTED: Ran out of memory. {said}")

    monkeypatch.setattr(jax.stages.Lowered, "compile", refuse)
    report = rehearse(descend(tf.sin(weights(2))))
    assert (report["fits"], report["hbm_needed_bytes"]) == (False, needed)
    assert said in describe(report)[-2]


def test_an_exports_unknown_sizes_must_be_given():
    inputs = {"x": tf.placeholder(tf.float32, [None, 3]), "ids": tf.placeholder(tf.int32, [None, None])}
    assert input_shapes(inputs, 8, ["ids=[2, 5]"]) == {"x": [8, 3], "ids": [2, 5]}
    wrong = {"x=8,3": "--input ids=SIZE", "y=1": "no input 'y'", "x=8,4": "and not", "x=8x3": "Cannot read"}
    for given, message in wrong.items():
        with pytest.raises(ValueError, match=message):
            input_shapes(inputs, 8, [given])
