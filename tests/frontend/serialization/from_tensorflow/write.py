"""Writes the files of this folder. Run it with TensorFlow 1.15.

NAME.meta.gz is a MetaGraphDef. NAME.json has its feeds, and TensorFlow's results after two runs of `train`.
"""

import gzip
import json
import os
import shutil

import numpy as np
import tensorflow as tf

HERE = os.path.dirname(os.path.abspath(__file__))
RANDOM = np.random.RandomState(0)


def floats(*shape):
    return np.array(RANDOM.randn(*shape) / 2, "float32").round(2)


def fixed(shape, dtype=None, partition_info=None):
    return floats(*shape)


def record(name, feeds, results):
    sides = {"feeds": feeds, "results": results}
    plain = {side: {key: np.asarray(x).tolist() for key, x in own.items()} for side, own in sides.items()}
    with open(os.path.join(HERE, name + ".json"), "w") as stream:
        json.dump(plain, stream, default=bytes.decode)


def trained(loss, optimizer):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.group(optimizer.minimize(loss), name="train")
    return tf.global_variables()


def recurrent():
    ids, lengths = tf.placeholder(tf.int32, [None, None], "ids"), tf.placeholder(tf.int32, [None], "lengths")
    words = tf.nn.embedding_lookup(tf.get_variable("words", [5, 2]), ids)
    _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(3), words, lengths, dtype=tf.float32)
    feeds = {"ids:0": [[1, 3, 1], [4, 0, 0]], "lengths:0": [3, 1]}
    return feeds, trained(tf.reduce_sum(state**2), tf.train.AdagradOptimizer(0.1))


def nested():
    x, w = tf.placeholder(tf.float32, [None, 3], "x"), tf.get_variable("w", [])

    def step(total, entry):
        return tf.cond(entry > 0, lambda: tf.tanh(total * w + entry), lambda: total * entry + w)

    y = tf.map_fn(lambda row: tf.scan(step, row, 1.0), x)
    loop = lambda: tf.while_loop(lambda i, _: i < 2, lambda i, z: (i + 1, tf.sin(z * w)), (0, y))[1]
    loss = tf.reduce_sum(tf.cond(tf.size(x) > 1, loop, lambda: y))
    return {"x:0": floats(2, 3)}, trained(loss, tf.train.GradientDescentOptimizer(0.1))


def convolutional():
    x, training = tf.placeholder(tf.float32, [None, 6, 6, 1], "x"), tf.placeholder(tf.bool, [], "training")
    tf.get_variable_scope().set_use_resource(True)
    h = tf.layers.batch_normalization(tf.layers.conv2d(x, 2, 2), training=training, momentum=0.5)
    h = tf.concat([tf.layers.max_pooling2d(h, 2, 2), tf.layers.average_pooling2d(h, 2, 2)], -1)
    h = tf.image.resize_bilinear(tf.pad(h, [[0, 0], [1, 0], [0, 1], [0, 0]], "REFLECT"), [2, 4])
    loss = tf.reduce_mean(tf.sin(h[:, 1:]))
    return {"x:0": floats(2, 6, 6, 1), "training:0": True}, trained(
        loss, tf.train.MomentumOptimizer(0.1, 0.9)
    )


def pipeline():
    rows = tf.data.Dataset.range(9).filter(lambda i: i > 1)
    count = lambda i: tf.while_loop(lambda n: n < 5, lambda n: n + 2, [i])
    rows = rows.map(lambda i: tf.cond(i < 4, lambda: count(i), lambda: -i), 2).repeat().batch(3).prefetch(1)
    total = tf.get_variable("total", initializer=np.zeros(3, "int64"))
    tf.group(total.assign_add(tf.data.make_one_shot_iterator(rows).get_next()), name="train")
    return {}, [total]


def features():
    columns = tf.feature_column
    word = columns.categorical_column_with_vocabulary_list("word", ["a", "b"], num_oov_buckets=1)
    parsed = {"word": tf.string_split(tf.placeholder(tf.string, [None], "text"))}
    h = columns.input_layer(parsed, [columns.embedding_column(word, 2, initializer=fixed)])
    return {"text:0": ["a q a", "", "b"]}, [
        h,
        *trained(tf.reduce_sum(tf.sin(h)), tf.train.FtrlOptimizer(0.1)),
    ]


def primitives():
    x, flag = tf.placeholder(tf.float32, [], "x"), tf.placeholder(tf.bool, [], "flag")
    calls, updates = tf.Variable(0, name="calls"), []

    def counted():
        updates.append(tf.assign_add(calls, 10, name="update"))
        with tf.control_dependencies([tf.assign_add(calls, 1)]):
            return x + 1

    with tf.control_dependencies([tf.assert_greater(x, 0.0, message="x must be positive")]):
        chosen = tf.cond(tf.identity(flag, "phase"), counted, lambda: x - 1, name="choice")
    tf.group(updates, name="updates")
    tf.group(chosen, name="train")
    grow = lambda i, array: (i + 1, array.write(i, tf.range(i + 1)))
    start = tf.TensorArray(tf.int32, 0, dynamic_size=True, infer_shape=False)
    array = tf.while_loop(lambda i, _: i < 3, grow, (0, start))[1]
    return {"x:0": 2.0, "flag:0": True}, [
        chosen,
        tf.identity(chosen.op.outputs[1]),
        array.concat(),
        array.size(),
    ]


def write(model):
    with tf.Session(graph=tf.Graph()) as session, tf.variable_scope("", initializer=fixed):
        feeds, results = model()
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for _ in range(2):
            session.run("train", feeds)
        record(model.__name__, feeds, session.run({x.name: x for x in results}, feeds))
        with gzip.GzipFile(os.path.join(HERE, model.__name__ + ".meta.gz"), "wb", mtime=0) as stream:
            stream.write(tf.train.export_meta_graph().SerializeToString())


def write_saved_model():
    folder = os.path.join(HERE, "served")
    shutil.rmtree(folder, ignore_errors=True)
    with tf.Session(graph=tf.Graph()) as session:
        x = tf.placeholder(tf.float32, [None, None, 2], "x")
        y = tf.identity(tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(2), x, dtype=tf.float32)[0], "y")
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, folder, {"x": x}, {"y": y})
        feeds = {"x:0": floats(2, 3, 2)}
        record("served", feeds, session.run({"y:0": y}, feeds))


if __name__ == "__main__":
    for model in (recurrent, nested, convolutional, pipeline, features, primitives):
        write(model)
    write_saved_model()
