"""Gives the random ops in conds and loops, which cannot be fed, the same numbers on both sides."""

from typing import Any

import numpy as np

_COUNT = 8191  # A prime, so that the rows of a tensor do not repeat.


def fixed_draw(tf: Any, op_type: str, shape: Any, dtype: Any) -> Any:
    """Stands in for a RandomUniform, RandomStandardNormal or TruncatedNormal op."""
    numbers = np.random.RandomState(0)
    if op_type == "RandomUniform":
        table = numbers.randint(1, 1024, _COUNT) / 1024
    else:
        table = numbers.standard_normal(_COUNT)
        table = np.fmod(table, 2) if op_type == "TruncatedNormal" else table
    places = tf.range(tf.reduce_prod(tf.cast(shape, tf.int32))) % _COUNT
    return tf.reshape(tf.gather(tf.cast(table.astype("float32"), dtype), places), shape)
