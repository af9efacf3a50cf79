"""Models of `tf.keras`. `tests/recorded.py` compares them with TensorFlow's."""

import zlib

import numpy as np

from tests.frontend.rnn.models import wave


def observe(tf, model):
    """The variables and the results of `model(images)`, which returns its outputs and a layer to list."""
    x = tf.placeholder(tf.float32, [None, 5, 6, 4], "x")
    outputs, layer = model(x)
    results, variables = tf.nest.flatten(outputs) + layer.losses, tf.global_variables()
    starts = {
        v.initial_value: wave(v.shape.as_list(), zlib.crc32(v.name.encode()) % 7) / 2
        + 0.6 * ("var" in v.name)
        for v in variables
    }
    with tf.Session() as session:
        session.run(tf.global_variables_initializer(), starts)
        feeds = {x: wave([3, 5, 6, 4]) + wave([3, 1, 1, 4]), tf.keras.backend.learning_phase(): True}
        values = session.run(results, feeds)
        session.run(layer.get_updates_for(x), feeds)
        values += session.run(layer.non_trainable_weights)
    return {
        "variables": [f"{v.op.name} {v.shape} {v.trainable}" for v in variables],
        "weights": [[v.op.name for v in kind] for kind in (layer.weights, layer.trainable_weights)],
        "collections": [len(tf.get_collection(key)) for key in ("update_ops", "regularization_losses")],
        "shapes": [str(result.shape) for result in results],
        "digests": [float(np.sum(value * wave(np.shape(value), 1.0))) for value in values],
    }


def cases(tf):
    """Functions of [batch, 5, 6, 4] images."""
    keras, layers = tf.keras, tf.keras.layers

    def chained(x):
        model = keras.Sequential(
            [
                layers.Conv2D(3, 2, activation="relu", kernel_regularizer="l2"),
                layers.BatchNormalization(momentum=0.5),
                layers.Conv2DTranspose(2, 3, 2, "same", output_padding=0),
                layers.DepthwiseConv2D(2, depth_multiplier=2, trainable=False),
                layers.MaxPool2D(),
                layers.PReLU(shared_axes=[1, 2]),
                layers.Flatten(),
                layers.Dense(2, activity_regularizer="l1"),
            ]
        )
        with tf.variable_scope("outer"):
            return model(x), model

    def functional(x):
        start, shared = keras.Input([4]), layers.Dense(4)
        ahead = layers.LayerNormalization()(shared(start) * 2 + 1)
        model = keras.Model(start, [layers.concatenate([shared(ahead), layers.Dense(1)(start)]), ahead])
        return model(x[:, 0, 0]), model

    def recurrent(x):
        class Reader(keras.Model):
            def __init__(self):
                super().__init__()
                self.embed = layers.Embedding(3, 2, mask_zero=True)
                self.both = layers.Bidirectional(layers.GRU(2, return_sequences=True))
                self.last = [layers.TimeDistributed(layers.Dense(2)), layers.LSTM(2, return_state=True)]

            def call(self, ids):
                steps = self.both(self.embed(ids))
                return steps, self.last[1](self.last[0](steps))

        model = Reader()
        return model(tf.cast(x[:, :4, 0, 0] + 1.5, tf.int32) % 3), model

    def attending(x):
        query, value, mask = x[:, :3, 0], x[:, :, 1], [x[:, :3, 2, 0] > -0.5, x[:, :, 3, 0] > -0.5]
        dot, summed = layers.Attention(use_scale=True, causal=True), layers.AdditiveAttention()
        return [dot([query, value], mask=mask), summed([query, value, x[:, :, 4]])], summed

    def convolutional_lstm(x):
        layer = layers.ConvLSTM2D(2, (2, 1), (2, 1), return_sequences=True, return_state=True)
        return layer(tf.reshape(x, [-1, 2, 5, 3, 4])), layer

    def loss_objects(x):
        y, p, w, losses = (
            tf.cast(x[:, 0, 0] > 0, tf.float32),
            tf.sigmoid(x[:, 1, 1]),
            x[:, 2, 2, 0],
            keras.losses,
        )
        return [
            losses.BinaryCrossentropy(label_smoothing=0.2)(y, p, w),
            losses.CategoricalCrossentropy(True, reduction="sum")(y, p),
            losses.SparseCategoricalCrossentropy(reduction="none")(tf.argmax(y, 1), p, w),
            losses.CosineSimilarity()(y + 1, p),
            losses.Huber(0.3)(y, p, w),
            losses.MeanSquaredError.from_config(losses.MeanSquaredError("sum").get_config())(y, p, 2.0),
        ], layers.Layer()

    def backend(x):
        k, kernel, scores = keras.backend, wave([2, 2, 4, 4]), tf.nn.softmax(3 * x[:, :, 0])
        lengths = np.int32([[5], [4], [3]])
        paths, _ = k.ctc_decode(scores, lengths[:, 0], greedy=False, top_paths=2)
        return [
            k.conv2d_transpose(x, kernel, (3, 10, 12, 4), (2, 2)),
            k.separable_conv2d(x, kernel[..., :1], kernel[:1, :1], padding="same"),
            k.resize_images(x, 2, 1, "channels_last", "bilinear"),
            k.normalize_batch_in_training(x, None, None, [0, 1, 2]),
            k.normalize_batch_in_training(x[:, 0], None, None, [0, 2]),
            k.ctc_batch_cost(np.int32([[0, 1], [2, 2], [1, 0]]), scores, lengths, np.int32([[2], [2], [1]])),
            paths,
        ], layers.Layer()

    models = chained, functional, recurrent, attending, convolutional_lstm, loss_objects, backend
    return {model.__name__: model for model in models}
