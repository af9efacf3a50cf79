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

    return {"chained": chained, "functional": functional, "recurrent": recurrent}
