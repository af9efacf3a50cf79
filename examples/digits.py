"""Trains a small convolutional classifier of handwritten digits, and prints its accuracy on held-out ones.

The data is the test set of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository), as scikit-learn ships it.
"""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf.flags.DEFINE_integer("steps", 1000, "Training steps.")
tf.flags.DEFINE_integer("batch_size", 64, "Images in each step.")
tf.flags.DEFINE_float("learning_rate", 3e-3, "Adam's rate at the first step.")
FLAGS = tf.flags.FLAGS


def network(images, training):
    h = images
    for filters in (16, 32):
        h = tf.layers.conv2d(h, filters, 3, padding="same", use_bias=False)
        h = tf.nn.relu(tf.layers.batch_normalization(h, momentum=0.9, training=training))
    h = tf.layers.flatten(tf.layers.max_pooling2d(h, 2, 2))
    h = tf.layers.dropout(tf.layers.dense(h, 128, tf.nn.relu), 0.3, training=training)
    return tf.layers.dense(h, 10)


def main(_):
    digits, rng = load_digits(), np.random.RandomState(0)
    pixels = digits.images[..., np.newaxis] / 16
    held_out, kept = np.split(rng.permutation(len(pixels)), [len(pixels) // 5])

    tf.set_random_seed(0)
    images = tf.placeholder(tf.float32, [None, 8, 8, 1])
    labels = tf.placeholder(tf.int64, [None])
    training = tf.placeholder_with_default(False, [])
    logits = network(images, training)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), labels)))
    step = tf.train.get_or_create_global_step()
    optimizer = tf.train.AdamOptimizer(tf.train.cosine_decay(FLAGS.learning_rate, step, FLAGS.steps))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = optimizer.minimize(loss, step)

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for number in range(1, FLAGS.steps + 1):
            batch = rng.choice(kept, FLAGS.batch_size)
            feed = {images: pixels[batch], labels: digits.target[batch], training: True}
            _, value = session.run([train, loss], feed)
            if number % 200 == 0:
                print(f"step {number}: loss {value:.4f}")
        score = session.run(accuracy, {images: pixels[held_out], labels: digits.target[held_out]})
        print(f"held-out accuracy: {score:.4f}")


if __name__ == "__main__":
    tf.app.run()
