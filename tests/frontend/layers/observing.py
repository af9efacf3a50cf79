"""What a small model shows of itself, on graphlift or on TensorFlow, for `tests/recorded.py`."""

import zlib

import numpy as np

from tests.frontend.rnn.models import wave

COLLECTIONS = "trainable_variables", "model_variables", "regularization_losses", "summaries", "mine"


def _digest(array):
    return float(np.sum(array * wave(np.shape(array), 1.0)))


def _start(variable):
    """Arbitrary weights, and positive ones for the spreads. Counters and rates keep their own."""
    values = wave(variable.shape.as_list(), zlib.crc32(variable.op.name.encode()) % 7) / 2
    return values + 1 if variable.op.name.endswith(("variance", "stddev")) else values


def observe(tf, model):
    """Run `model(images, flag)` and its updates with the flag true, then false; list what it made."""
    x, flag = tf.placeholder(tf.float32, [None, 5, 6, 4], "x"), tf.placeholder(tf.bool, [], "flag")
    results = tf.nest.flatten(model(x, flag))
    variables, trainable = tf.global_variables(), tf.trainable_variables()
    penalties = tf.losses.get_regularization_losses()
    loss = tf.add_n([tf.reduce_sum(tf.sin(tf.cast(result, tf.float32))) for result in results] + penalties)
    # Gradients are slow to compile, and the ops' own tests cover those of models that only chain ops.
    found = tf.gradients(loss, [x, *trainable]) if flag.consumers() or not variables else []
    gradients = [tf.convert_to_tensor(0.0 if g is None else g) for g in found]
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        starts = [float(v.flat[0]) if np.ptp(v) == 0 else None for v in session.run(variables)]
        session.run(
            tf.global_variables_initializer(),
            {v.initial_value: _start(v) for v in variables if v.shape.ndims},
        )
        digests = []
        for mode in (True, False) if flag.consumers() else (True,):
            feeds = {x: wave([4, 5, 6, 4], mode) + wave([4, 1, 1, 4]), flag: mode}
            values = session.run(results + penalties + gradients, feeds)
            session.run(updates, feeds)
            digests.append([_digest(value) for value in values + session.run(variables)])
    return {
        "variables": [f"{v.op.name} {v.shape} {start}" for v, start in zip(variables, starts)],
        "shapes": [str(result.shape) for result in results],
        "collections": {key: [x.op.name for x in tf.get_collection(key)] for key in COLLECTIONS},
        "updates": len(updates),
        "digests": digests,
    }
