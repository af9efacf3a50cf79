"""TPUEstimator on several shards, against the same steps worked out shard by shard in NumPy."""

import threading

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.runtime import steps as runtime_steps
from graphlift.training.tpu import infeed
from tests.checking import assert_same, floats
from tests.training.models import saved_steps, scalars

tpu, Modes = tf.contrib.tpu, tf.contrib.tpu.InputPipelineConfig
ROWS = floats(80, 3)


def rows(params, count=None):
    dataset = tf.data.Dataset.from_tensor_slices({"x": ROWS[:count], "name": ["unused"] * len(ROWS[:count])})
    return dataset.batch(params["batch_size"], drop_remainder=count is None)


def parts(features, mode):
    """Clips in each shard, so that one large batch gives other numbers."""
    weight = tf.get_variable("w", initializer=tf.ones_initializer(), shape=[3])
    y = tf.reduce_sum(features["x"] * weight, 1, name="y")
    loss = tf.reduce_mean(tf.square(y))
    optimizer = tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.5))
    clipped = [(tf.clip_by_norm(g, 0.2), v) for g, v in optimizer.compute_gradients(loss, [weight])]
    train_op = optimizer.apply_gradients(clipped, tf.train.get_global_step())
    return {"mode": mode, "loss": loss, "train_op": train_op, "predictions": {"y": y}}


def model(features, mode, params):
    return tpu.TPUEstimatorSpec(**parts(features, mode))


def expected(steps):
    """The weight after `steps`, and each step's losses, for four shards of two rows."""
    weight, losses = np.ones(3, np.float32), []
    for shards in ROWS.reshape(-1, 4, 2, 3)[:steps]:
        losses.append(((shards @ weight) ** 2).mean(1))
        gradients = [x.T @ x @ weight / 4 for x in shards]
        weight = weight - 0.5 * sum(g * min(1, 0.2 / np.linalg.norm(g)) for g in gradients)
    return weight, np.array(losses)


def estimator(folder, model_fn=model, settings=None, batch_axis=None, **options):
    settings = settings or tpu.TPUConfig(3, 4)
    config = tpu.RunConfig(settings, model_dir=folder, **options)
    return tpu.TPUEstimator(model_fn, None, config, None, True, 8, 8, 8, batch_axis)


class Watcher(tf.train.SessionRunHook):
    def __init__(self, fetches):
        self.fetches, self.seen = fetches, []

    def before_run(self, run_context):
        return tf.train.SessionRunArgs(self.fetches)

    def after_run(self, run_context, run_values):
        self.seen.append(run_values.results)


@pytest.fixture
def compiles(monkeypatch):
    """The replicated segments that are compiled."""
    found, original = [], runtime_steps.compile_segment

    def counted(cutter, options, segment, *rest):
        found.extend(node for node in segment.nodes if node.op.type == "Replicate")
        return original(cutter, options, segment, *rest)

    monkeypatch.setattr(runtime_steps, "compile_segment", counted)
    return found


@pytest.mark.parametrize(("devices", "held_steps"), [(1, 100), (4, 2)])
def test_loops_compile_once_and_end_at_the_last_step(
    tmp_path, use_devices, monkeypatch, compiles, devices, held_steps
):
    use_devices(devices)
    monkeypatch.setattr(infeed, "MAX_BYTES", held_steps * ROWS[:8].nbytes)
    calls, watcher = [], Watcher("global_step:0")

    def record(step, loss):
        return tf.py_func(lambda *values: calls.append(values), [step, loss], [])

    def model_fn(features, mode, params):
        assert params["batch_size"] == 2 and features["x"].shape == (2, 3)
        made = parts(features, mode)
        tf.summary.scalar("twice", made["loss"] * 2)
        sent = [tf.train.get_global_step()[None], made["loss"][None]]
        return tpu.TPUEstimatorSpec(**made, host_call=(record, sent))

    settings = tpu.TPUConfig(3, 4 if devices == 1 else None)
    trained = estimator(tmp_path, model_fn, settings, save_checkpoints_steps=2, save_summary_steps=4)
    trained.train(rows, [watcher], max_steps=7)
    weight, losses = expected(7)
    assert_same(trained.get_variable_value("w"), weight, 1e-5)
    assert watcher.seen == [3, 6, 7] and saved_steps(tmp_path) == [0, 3, 6, 7] and len(compiles) == 1
    assert [step.tolist() for step, _ in calls] == [[i] * 4 for i in range(7)]
    assert_same(np.array([loss for _, loss in calls]), losses, 1e-5)
    assert scalars(tmp_path, "loss") == pytest.approx({3: losses[2, 0], 7: losses[6, 0]}, rel=1e-4)
    assert scalars(tmp_path, "twice")[3] == pytest.approx(2 * losses[2, 0], rel=1e-4)


def test_input_that_ends_within_a_loop_is_used_up_and_hooks_see_the_first_shard(tmp_path):
    watcher = Watcher({"y": "y:0"})
    trained = estimator(tmp_path).train(lambda params: rows(params).take(5), [watcher], steps=100)
    assert_same(trained.get_variable_value("w"), expected(5)[0], 1e-5)
    assert saved_steps(tmp_path) == [0, 5]
    assert_same(watcher.seen[-1]["y"], ROWS[32:34] @ expected(4)[0], 1e-5)


def test_initial_tensors_leave_the_loop_and_penalties_stay_in_it(tmp_path):
    def model_fn(features, mode, params):
        plain = tf.Variable(tf.random_uniform([], 4, 4), name="plain")
        tf.get_variable("penalized", initializer=plain.initialized_value() + 4, regularizer=tf.nn.l2_loss)
        tf.layers.dense(
            features["x"],
            1,
            None,
            True,
            bias_initializer=tf.ones_initializer(),
            bias_regularizer=tf.nn.l2_loss,
        )
        loss = tf.losses.get_regularization_loss()
        optimizer = tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.5))
        return tf.estimator.EstimatorSpec(
            mode, loss=loss, train_op=optimizer.minimize(loss, tf.train.get_global_step())
        )

    trained = estimator(tmp_path, model_fn).train(rows, steps=3)
    assert [trained.get_variable_value(x) for x in ("plain", "penalized", "dense/bias")] == [4, 1, 0.125]


def test_an_error_of_the_input_reaches_the_caller_and_leaves_no_thread(tmp_path):
    def generate():
        yield {"x": ROWS[:8]}
        raise KeyError("no such record")

    with pytest.raises(tf.errors.OpError, match="no such record"):
        estimator(tmp_path).train(
            lambda params: tf.data.Dataset.from_generator(generate, {"x": tf.float32}, {"x": [8, 3]}), steps=5
        )
    assert "infeed" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(
    ("mode", "axis", "calls", "want"),
    [
        (Modes.PER_SHARD_V1, 0, [(2, i, 4, 1) for i in range(4)], [0, 1, 100, 101, 200, 201, 300, 301]),
        (Modes.PER_HOST_V1, 1, [(8, 0, 1, 4)], range(8)),
        (Modes.PER_HOST_V2, 0, [(2, 0, 1, 4)], range(8)),
        (Modes.BROADCAST, 0, [(8, 0, 1, 4)], range(8)),
        (Modes.SLICED, 0, [(8, 0, 1, 4)], range(8)),
    ],
)
def test_each_input_mode_gives_the_shards_their_rows(tmp_path, mode, axis, calls, want):
    made, seen = [], []

    def input_fn(params):
        made.append((params["batch_size"], *params["context"].current_input_fn_deployment()[1:]))
        dataset = tf.data.Dataset.range(made[-1][1] * 100, 999).batch(params["batch_size"], True)
        return dataset.map(lambda x: x[None]) if axis else dataset

    def model_fn(features, mode, params):
        call = lambda x: tf.py_func(seen.extend, [x], []), [tf.reshape(features, [params["batch_size"]])]
        step = tf.train.get_global_step().assign_add(1)
        return tpu.TPUEstimatorSpec(mode, loss=tf.constant(0.0), train_op=step, host_call=call)

    settings = tpu.TPUConfig(1, 4, per_host_input_for_training=mode)
    estimator(tmp_path, model_fn, settings, (axis, 0)).train(input_fn, steps=1)
    assert made == calls and seen == list(want)


@pytest.mark.parametrize("mode", [Modes.PER_HOST_V1, Modes.PER_HOST_V2])
def test_metrics_see_all_shards_and_predictions_keep_their_order(tmp_path, use_devices, compiles, mode):
    def model_fn(features, mode, params):
        made = parts(features, mode)
        metrics = lambda y: {"mean": tf.metrics.mean(y), "size": tf.metrics.mean(tf.size(y))}
        return tpu.TPUEstimatorSpec(**made, eval_metrics=(metrics, made["predictions"]))

    use_devices(2)
    fresh = estimator(tmp_path, model_fn, tpu.TPUConfig(3, 4, per_host_input_for_training=mode))
    y = ROWS.sum(1)
    first_shard = np.mean(y[[0, 1, 8, 9]] ** 2)
    want = {"mean": y[:16].mean(), "size": 8, "loss": first_shard, "global_step": 0}
    assert fresh.evaluate(rows, 2) == pytest.approx(want, rel=1e-4)
    assert_same(np.array([x["y"] for x in fresh.predict(lambda params: rows(params, 11))]), y[:11], 1e-5)
    assert len(compiles) == 2


@pytest.mark.parametrize(
    ("shards", "input_fn", "error", "phrase"),
    [
        (3, rows, ValueError, "train batch size 8 must be divisible by number of replicas 3"),
        (4, lambda params: rows({"batch_size": 6}), ValueError, r"features\['x'\] has the shape \[6, 3\]"),
        (4, lambda params: rows(params, 7), tf.errors.InvalidArgumentError, r"features\['x'\].*\[7, 3\]"),
    ],
)
def test_a_batch_that_does_not_divide_is_refused_before_compiling(
    tmp_path, compiles, shards, input_fn, error, phrase
):
    with pytest.raises(error, match=phrase):
        estimator(tmp_path, settings=tpu.TPUConfig(2, shards)).train(input_fn, steps=1)
    assert not compiles
