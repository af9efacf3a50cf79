"""Trains a digit classifier with TPUEstimator, and exports it for serving.

    graphlift run examples/served_digits.py --model_dir=/tmp/digits

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository).
"""

import os

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf.flags.DEFINE_string("model_dir", None, "Where checkpoints and exports go.")
tf.flags.DEFINE_integer("steps", 600, "The global step to train up to.")
tf.flags.DEFINE_bool("use_tpu", True, "Whether to spread each batch over the devices.")
FLAGS = tf.flags.FLAGS
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
HELD_OUT = 384


def model_fn(features, labels, mode, params):
    training = mode == tf.estimator.ModeKeys.TRAIN
    hidden = tf.layers.conv2d(
        tf.reshape(features["pixels"], [-1, 8, 8, 1]) / 16, 24, 3, activation=tf.nn.relu
    )
    hidden = tf.layers.dense(tf.layers.flatten(hidden), 96, tf.nn.relu)
    logits = tf.layers.dense(tf.layers.dropout(hidden, 0.3, training=training), 10)

    if mode == tf.estimator.ModeKeys.PREDICT:
        predictions = {"probabilities": tf.nn.softmax(logits), "digit": tf.argmax(logits, 1)}
        best = tf.nn.top_k(predictions["probabilities"], 3)
        outputs = {
            "serving_default": tf.estimator.export.PredictOutput(predictions),
            "classify": tf.estimator.export.ClassificationOutput(best.values, tf.gather(NAMES, best.indices)),
        }
        return tf.contrib.tpu.TPUEstimatorSpec(mode, predictions, export_outputs=outputs)

    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    if not training:

        def metrics(labels, logits):
            return {"accuracy": tf.metrics.accuracy(labels, tf.argmax(logits, 1))}

        return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=(metrics, [labels, logits]))
    optimizer = tf.train.AdamOptimizer(2e-3)
    if params["use_tpu"]:
        optimizer = tf.contrib.tpu.CrossShardOptimizer(optimizer)
    train_op = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)


def batches(pixels, labels, shuffled):
    def input_fn(params):
        dataset = tf.data.Dataset.from_tensor_slices(({"pixels": pixels}, labels))
        if shuffled:
            dataset = dataset.shuffle(len(labels)).repeat()
        return dataset.batch(params["batch_size"], drop_remainder=True)

    return input_fn


def serving_input_fn():
    """The model takes serialized Examples, or in its `raw:` signature the pixels themselves."""
    examples = tf.placeholder(tf.string, [None], "examples")
    features = tf.parse_example(examples, {"pixels": tf.FixedLenFeature([64], tf.float32)})
    return tf.estimator.export.ServingInputReceiver(features, {"examples": examples}, {"raw": features})


def main(_):
    digits = load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    pixels, labels = digits.data[order].astype(np.float32), digits.target[order].astype(np.int32)
    config = tf.contrib.tpu.RunConfig(
        tf.contrib.tpu.TPUConfig(iterations_per_loop=100), model_dir=FLAGS.model_dir, tf_random_seed=1
    )
    estimator = tf.contrib.tpu.TPUEstimator(
        model_fn, config=config, use_tpu=FLAGS.use_tpu, train_batch_size=64, eval_batch_size=64
    )
    estimator.train(batches(pixels[HELD_OUT:], labels[HELD_OUT:], True), max_steps=FLAGS.steps)
    results = estimator.evaluate(batches(pixels[:HELD_OUT], labels[:HELD_OUT], False), HELD_OUT // 64)
    print(f"held-out accuracy: {results['accuracy']:.4f}")
    folder = estimator.export_saved_model(os.path.join(estimator.model_dir, "export"), serving_input_fn)
    print(f"exported to: {os.fsdecode(folder)}")


if __name__ == "__main__":
    tf.app.run()
