"""Training steps a second of a wide-and-deep model on census-like columns. Runs on TensorFlow 1.15 too.

graphlift run benchmarks/wide_deep.py
"""

import time

import numpy as np
import tensorflow as tf

fc = tf.feature_column
BATCH, WARM_UP, STEPS = 128, 100, 500
NUMBERS, WORDS = ["age", "hours", "gain", "loss", "years"], ["job", "school", "family", "class", "country"]
VOCABULARY = [f"word{index}" for index in range(20)]


def model(features, labels):
    numbers = [fc.numeric_column(key) for key in NUMBERS]
    listed = [fc.categorical_column_with_vocabulary_list(key, VOCABULARY) for key in WORDS[1:]]
    job = fc.categorical_column_with_hash_bucket("job", 1000)
    ages = fc.bucketized_column(numbers[0], [-1.0, -0.5, 0.0, 0.5, 1.0])
    crosses = [fc.crossed_column(["school", "job"], 1000), fc.crossed_column([ages, "school", "job"], 1000)]
    x = fc.input_layer(features, [*numbers, *map(fc.indicator_column, listed), fc.embedding_column(job, 8)])
    for width in (100, 75, 50, 25):
        x = tf.layers.dense(x, width, tf.nn.relu)
    logits = tf.layers.dense(x, 1)
    deep = tf.trainable_variables()
    logits += fc.linear_model(features, [*listed, job, ages, *crosses])
    loss = tf.losses.sigmoid_cross_entropy(labels, logits)
    return tf.group(
        tf.train.AdagradOptimizer(0.05).minimize(loss, var_list=deep),
        tf.train.FtrlOptimizer(0.1).minimize(loss, var_list=tf.trainable_variables("linear_model")),
    )


def words(random, most):
    """One word or none for each example as a dense vector, or up to `most` as a sparse matrix."""
    if most is None:
        return random.choice([word.encode() for word in ["", *VOCABULARY]], BATCH).astype(object)
    indices = np.argwhere(np.arange(most) < random.randint(0, most + 1, (BATCH, 1)))
    values = random.choice([word.encode() for word in VOCABULARY], len(indices)).astype(object)
    return tf.SparseTensorValue(indices, values, [BATCH, most])


def measure(most):
    random = np.random.RandomState(0)
    text = tf.placeholder if most is None else tf.sparse_placeholder
    features = {key: tf.placeholder(tf.float32, [None]) for key in NUMBERS}
    features.update({key: text(tf.string, [None] if most is None else [None, None]) for key in WORDS})
    labels = tf.placeholder(tf.float32, [None, 1])
    train = model(features, labels)
    feeds = [
        {
            labels: random.randint(0, 2, (BATCH, 1)),
            **{features[key]: random.randn(BATCH) for key in NUMBERS},
            **{features[key]: words(random, most) for key in WORDS},
        }
        for _ in range(WARM_UP + STEPS)
    ]
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        times = []
        for part in (feeds[:WARM_UP], feeds[WARM_UP:]):
            start = time.perf_counter(), time.process_time()
            for feed in part:
                session.run(train, feed)
            times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    (first, _), (wall, cpu) = times
    return f"{STEPS / wall:.0f} steps/s, {1000 * cpu / STEPS:.1f} ms of CPU each; warm-up {first:.1f} s"


if __name__ == "__main__":
    for title, most in (("dense strings", None), ("sparse, 0 to 4 words", 4)):
        with tf.Graph().as_default():
            print(f"{title}: {measure(most)}")
