"""How costs grow: ten times the ops, variables or records, and the memory of a long run.

    graphlift run benchmarks/growth.py

Times are of CPU, and each ratio is the median of interleaved rounds.
"""

import gc
import os
import statistics
import tempfile
import time

import numpy as np
import tensorflow as tf

ROUNDS, STEPS = 3, 10_000


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def built_and_planned(build, count):
    with tf.Graph().as_default(), tf.Session() as session:
        building, fetches = timed(build, count)
        return {"build": building, "plan": timed(session.describe_plan, fetches)[0]}


def ops(count):
    def chain(count):
        h = x = tf.Variable(tf.ones([4]))
        for _ in range(count // 2):
            h = tf.tanh(h) + x
        return tf.gradients(h, x)

    return built_and_planned(chain, count)


def variables(count):
    def layers(count):
        terms = [tf.reduce_sum(tf.get_variable(f"layer{i}/w", [4])) for i in range(count)]
        return tf.train.AdamOptimizer().minimize(tf.add_n(terms))

    return built_and_planned(layers, count)


def records(count):
    feature = {"ids": tf.train.Feature(int64_list=tf.train.Int64List(value=range(64)))}
    record = tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default(), tf.Session() as session:
        with tf.io.TFRecordWriter(path := os.path.join(folder, "records")) as out:
            for _ in range(count):
                out.write(record)
        spec = {"ids": tf.FixedLenFeature([64], tf.int64)}
        data = (
            tf.data.TFRecordDataset(path).shuffle(count // 10).map(lambda x: tf.parse_single_example(x, spec))
        )
        batch = tf.data.make_one_shot_iterator(data.batch(100)).get_next()
        return {"read": timed(lambda: [session.run(batch) for _ in range(count // 100)])[0]}


def resident_mib():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def long_run():
    """Training from a dataset, with dropout, a summary, and a fed batch whose length changes."""
    rng, extra = np.random.default_rng(0), tf.placeholder(tf.float32, [None, 32])
    data = tf.data.Dataset.from_tensor_slices(rng.standard_normal((1000, 32), np.float32))
    x = tf.concat([tf.data.make_one_shot_iterator(data.repeat().shuffle(100).batch(16)).get_next(), extra], 0)
    loss = tf.losses.mean_squared_error(
        x, tf.layers.dense(tf.nn.dropout(tf.layers.dense(x, 64), rate=0.1), 32)
    )
    fetches = tf.train.AdamOptimizer().minimize(loss), tf.summary.scalar("loss", loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step in range(1, STEPS + 1):
            session.run(fetches, {extra: rng.standard_normal((rng.integers(33, 65), 32))})
            if step % (STEPS // 5) == 0:
                yield resident_mib()


def main():
    print("MiB after each fifth of", STEPS, "steps:", *(f"{size:.0f}" for size in long_run()))
    for measure, count in (ops, 2_000), (variables, 200), (records, 20_000):
        measure(count)
        rounds = [[(gc.collect(), measure(n))[1] for n in (count, 10 * count)] for _ in range(ROUNDS)]
        for task in rounds[0][0]:
            ratio = statistics.median(large[task] / small[task] for small, large in rounds)
            seconds = statistics.median(large[task] for _, large in rounds)
            print(
                f"{task} {10 * count} {measure.__name__}: {seconds:.2f} s, {ratio:.1f} times that of {count}"
            )


if __name__ == "__main__":
    main()
