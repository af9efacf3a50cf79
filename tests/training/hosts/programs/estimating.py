"""Trains a TPUEstimator on eight shards. Arguments: a folder, and a step at which the worker is killed."""

import os
import signal
import sys

import numpy as np

import graphlift.v1 as tf

tpu = tf.contrib.tpu
STEPS = 8
DATA = np.random.default_rng(0).normal(size=(STEPS, 16, 4)).astype(np.float32)


def make(folder):
    def model_fn(features, mode, params):
        weights = tf.get_variable("weights", initializer=DATA[0, :4])
        loss = tf.reduce_mean(tf.square(tf.tanh(features["x"] @ weights) - features["x"]))
        if mode == "eval":
            return tpu.TPUEstimatorSpec(mode, loss=loss)
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tpu.TPUEstimatorSpec(mode, {"y": features["x"] @ weights})
        tf.summary.histogram("x", features["x"])
        optimizer = tpu.CrossShardOptimizer(tf.train.MomentumOptimizer(0.1, 0.9))
        return tpu.TPUEstimatorSpec(
            mode, loss=loss, train_op=optimizer.minimize(loss, tf.train.get_global_step())
        )

    config = tpu.RunConfig(tpu.TPUConfig(2, 8), model_dir=str(folder), save_checkpoints_steps=2)
    return tpu.TPUEstimator(model_fn, config=config, train_batch_size=16, eval_batch_size=16)


def input_from(step):
    def input_fn(params):
        _, index, calls, _ = params["context"].current_input_fn_deployment()
        return tf.data.Dataset.from_tensor_slices({"x": np.split(DATA[step:], calls, 1)[index]})

    return input_fn


class Kill(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        if run_context.session.run(tf.train.get_global_step()) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)


def receiver():
    return tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.zeros([1, 4])})()


if __name__ == "__main__":
    estimator = make(f"{sys.argv[1]}/model")
    is_chief = estimator.config.is_chief
    start = estimator.get_variable_value("global_step") if estimator.latest_checkpoint() else 0
    hooks = [Kill()] if sys.argv[2:] and not is_chief else []
    training = tf.estimator.TrainSpec(input_from(start), STEPS, hooks)
    if sys.argv[2:]:
        estimator.train(training.input_fn, hooks, max_steps=STEPS)
    tf.test.is_gpu_available()  # This starts JAX's backend before the job is joined.
    metrics, _ = tf.estimator.train_and_evaluate(estimator, training, tf.estimator.EvalSpec(input_from(0), 1))
    assert (metrics and metrics["global_step"]) == (STEPS if is_chief else None)
    assert estimator.get_variable_value("global_step") == STEPS
    estimator.train(None, max_steps=STEPS)
    assert bool(estimator.export_saved_model(f"{sys.argv[1]}/export", receiver)) == is_chief
    print(f"Started from step {start}", file=sys.stderr)
