"""The workloads as TensorFlow 1.x programs, for whatever `tensorflow` resolves to. Runs on Python 3.7 too."""

import os
import tempfile

import numpy as np
import tensorflow.compat.v1 as tf
from worker import seeded, sentences, serve

tf.disable_v2_behavior()
tf.logging.set_verbosity(tf.logging.ERROR)
rng = np.random.RandomState(0)
SCRATCH = tempfile.TemporaryDirectory()
WRITTEN = set()


def fed(value):
    return tf.placeholder(tf.as_dtype(value.dtype), (None,) + value.shape[1:]), value


def floats(*shape):
    return fed(rng.randn(*shape).astype("float32"))


def ints(high, *shape):
    return fed(rng.randint(high, size=shape).astype("int32"))


def classify(logits, labels):
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    return [loss, tf.train.AdamOptimizer(1e-4).minimize(loss)]


def tiny():
    x = floats(4)
    return x[0] * 2 + 1, [x]


def mlp():
    x, y = floats(128, 784), ints(10, 128)
    h = tf.layers.dense(tf.layers.dense(x[0], 256, tf.nn.relu), 256, tf.nn.relu)
    return classify(tf.layers.dense(h, 10), y[0]), [x, y]


def cnn():
    x, y = floats(64, 28, 28, 1), ints(10, 64)
    h = x[0]
    for filters in (32, 64):
        h = tf.layers.max_pooling2d(
            tf.layers.conv2d(h, filters, 5, padding="same", activation=tf.nn.relu), 2, 2
        )
    h = tf.layers.dense(tf.reshape(h, [-1, 7 * 7 * 64]), 256, tf.nn.relu)
    return classify(tf.layers.dense(h, 10), y[0]), [x, y]


def norm(h):
    mean, var = tf.nn.moments(h, [-1], keep_dims=True)
    width = h.shape[-1:]
    return (h - mean) * tf.rsqrt(var + 1e-6) * tf.Variable(tf.ones(width)) + tf.Variable(tf.zeros(width))


def gelu(u):
    return 0.5 * u * (1 + tf.tanh(0.79788456 * (u + 0.044715 * tf.pow(u, 3))))


def block(h, length, past=None):
    def heads(t):
        return tf.transpose(tf.reshape(t, [-1, length, 4, 64]), [0, 2, 1, 3])

    def dense(t, units):
        w = tf.get_variable(f"w{len(tf.global_variables())}", [int(t.shape[-1]), units])
        return tf.matmul(t, w) + tf.get_variable(f"b{len(tf.global_variables())}", [units])

    q, k, v = (heads(dense(h, 256)) for _ in range(3))
    if past is not None:
        k, v = tf.concat([past[0], k], 2), tf.concat([past[1], v], 2)
    a = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 8.0), v)
    scale = norm if past is None else tf.tanh
    h = scale(h + dense(tf.reshape(tf.transpose(a, [0, 2, 1, 3]), [-1, 256]), 256))
    return scale(h + dense(gelu(dense(h, 1024)), 256)), (k, v)


def transformer():
    x, y = ints(1000, 8, 128), ints(2, 8)
    h = tf.reshape(tf.gather(tf.get_variable("embed", [1000, 256]), x[0]), [-1, 256])
    for _ in range(4):
        h, _ = block(h, 128)
    return classify(tf.layers.dense(tf.reshape(h, [-1, 128, 256])[:, 0], 2), y[0]), [x, y]


def lstm():
    x, y = floats(50, 50, 64), ints(10, 50)
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicLSTMCell(128) for _ in range(2)])
    out, _ = tf.nn.dynamic_rnn(cell, x[0], dtype=tf.float32)
    return classify(tf.layers.dense(out[:, -1], 10), y[0]), [x, y]


def pinn():
    x, t = floats(10000, 1), floats(10000, 1)
    h = tf.concat([x[0], t[0]], 1)
    for _ in range(8):
        h = tf.layers.dense(h, 20, tf.tanh)
    u = tf.layers.dense(h, 1)
    u_x, u_t = tf.gradients(u, [x[0], t[0]])
    loss = tf.reduce_mean(tf.square(u_t + u * u_x - 0.01 * tf.gradients(u_x, x[0])[0]))
    return [loss, tf.train.AdamOptimizer(1e-4).minimize(loss)], [x, t]


def embedding():
    x, y = ints(500000, 512, 8), floats(512)
    rows = tf.nn.embedding_lookup(tf.get_variable("table", [500000, 64]), x[0])
    loss = tf.reduce_mean(tf.square(tf.reduce_sum(rows, [1, 2]) - y[0]))
    return [loss, tf.train.AdagradOptimizer(0.01).minimize(loss)], [x, y]


def decode():
    """128 tokens through a loop whose key/value cache grows by one each turn."""
    x = floats(1, 256)

    def body(i, h, pasts):
        grown = []
        for past in pasts:
            h, kv = block(h, 1, past)
            grown.append(kv)
        return i + 1, h, grown

    empty, loose = tf.zeros([1, 4, 0, 64]), tf.TensorShape([None, 4, None, 64])
    _, h, _ = tf.while_loop(
        lambda i, *_: i < 128,
        body,
        (0, x[0], [(empty, empty)] * 4),
        back_prop=False,
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, 256]), [(loose, loose)] * 4),
    )
    return h, [x]


def records():
    """One batch of 256 from TFRecord -> shuffle -> parse one by one -> batch."""
    path = os.path.join(SCRATCH.name, "data.tfrecord")
    with tf.python_io.TFRecordWriter(path) as out:
        for _ in range(1024):
            feature = {
                k: tf.train.Feature(
                    int64_list=tf.train.Int64List(value=rng.randint(30000, size=128).tolist())
                )
                for k in "abc"
            }
            WRITTEN.add(tuple(x for k in "abc" for x in feature[k].int64_list.value))
            out.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
    spec = {k: tf.FixedLenFeature([128], tf.int64) for k in "abc"}

    def parse(record):
        return {k: tf.cast(v, tf.int32) for k, v in tf.parse_single_example(record, spec).items()}

    data = tf.data.TFRecordDataset(path).repeat().shuffle(100).map(parse).batch(256)
    return tf.data.make_one_shot_iterator(data).get_next(), []


def normalized(h):
    return tf.layers.batch_normalization(h, training=True)


def classify_images(h, labels):
    logits = tf.layers.dense(tf.reduce_mean(h, [1, 2]), 10)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return classify(logits, labels)


def resnet():
    """A stem and two residual blocks with batch norm, of which the second halves the image."""
    x, y = floats(32, 32, 32, 3), ints(10, 32)

    def conv(h, filters, size=3, stride=1):
        return normalized(tf.layers.conv2d(h, filters, size, stride, "same", use_bias=False))

    h = tf.nn.relu(conv(x[0], 32))
    h = tf.nn.relu(h + conv(tf.nn.relu(conv(h, 32)), 32))
    h = tf.nn.relu(conv(h, 64, 1, 2) + conv(tf.nn.relu(conv(h, 64, 3, 2)), 64))
    return classify_images(h, y[0]), [x, y]


def depthwise():
    """A stem and three separable convolutions, as in MobileNet."""
    x, y = floats(32, 64, 64, 3), ints(10, 32)
    h = tf.nn.relu6(normalized(tf.layers.conv2d(x[0], 32, 3, 2, "same", use_bias=False)))
    for number, (filters, stride) in enumerate([(64, 1), (128, 2), (128, 1)]):
        kernel = tf.get_variable(f"depthwise{number}", [3, 3, int(h.shape[-1]), 1])
        h = tf.nn.relu6(normalized(tf.nn.depthwise_conv2d(h, kernel, [1, stride, stride, 1], "SAME")))
        h = tf.nn.relu6(normalized(tf.layers.conv2d(h, filters, 1, use_bias=False)))
    return classify_images(h, y[0]), [x, y]


def lengths():
    """An LSTM tagger whose batches are padded to their longest sentence: 200 different lengths."""
    words, tags = (tf.placeholder(tf.int32, [None, None]) for _ in range(2))
    counts = tf.placeholder(tf.int32, [None])
    h = tf.nn.embedding_lookup(tf.get_variable("words", [5000, 64]), words)
    h, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(128), h, counts, dtype=tf.float32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tags, logits=tf.layers.dense(h, 20))
    mask = tf.sequence_mask(counts, dtype=tf.float32)
    loss = tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)
    batches = [zip([words, tags, counts], batch) for batch in sentences()]
    return ([loss, tf.train.AdamOptimizer(1e-4).minimize(loss)], *batches)


def bert():
    """A training step with the sizes of BERT-Base, on 8 sequences of 128 tokens, with dropout."""
    x, y = ints(30522, 8, 128), ints(2, 8)

    def dense(t, units):
        return tf.layers.dense(t, units, kernel_initializer=tf.truncated_normal_initializer(stddev=0.02))

    def heads(t):
        return tf.transpose(tf.reshape(t, [-1, 128, 12, 64]), [0, 2, 1, 3])

    h = tf.gather(tf.get_variable("words", [30522, 768]), x[0]) + tf.get_variable("places", [512, 768])[:128]
    h = tf.nn.dropout(norm(tf.reshape(h, [-1, 768])), rate=0.1)
    for _ in range(12):
        q, k, v = (heads(dense(h, 768)) for _ in range(3))
        a = tf.matmul(tf.nn.dropout(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 8.0), rate=0.1), v)
        h = norm(
            h + tf.nn.dropout(dense(tf.reshape(tf.transpose(a, [0, 2, 1, 3]), [-1, 768]), 768), rate=0.1)
        )
        h = norm(h + tf.nn.dropout(dense(gelu(dense(h, 3072)), 768), rate=0.1))
    return classify(dense(tf.tanh(dense(tf.reshape(h, [-1, 128, 768])[:, 0], 768)), 2), y[0]), [x, y]


ALL = [tiny, mlp, cnn, resnet, depthwise, transformer, lstm, lengths, pinn, embedding, decode, records, bert]


def summary(result):
    """What the contenders must agree on. Each shuffles in its own way, so records need only be whole."""
    if isinstance(result, dict):
        return sum(tuple(row) in WRITTEN for row in np.hstack([result[k] for k in "abc"]).tolist())
    return result[0] if isinstance(result, list) else result


def prepare(name):
    with tf.Graph().as_default() as graph:
        fetches, *batches = {build.__name__: build for build in ALL}[name]()
        session, batches, initializer = (
            tf.Session(),
            list(map(dict, batches)),
            tf.global_variables_initializer(),
        )
    session.run(initializer)

    def step(number=0):
        return session.run(fetches, batches[number % len(batches)])

    def results():
        session.run(initializer)
        for position, variable in enumerate(graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)):
            variable.load(seeded(position, variable.shape.as_list()), session)
        return [summary(step(number)) for number in (0, 8, 9)]

    return step, results


if __name__ == "__main__":
    with SCRATCH:
        serve(prepare)
