import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from graphlift.lowering.rewrites import pieces
from tests.checking import assert_same, floats


def test_a_step_in_pieces_gives_what_the_interpreter_does(monkeypatch):
    monkeypatch.setattr(pieces, "EQUATIONS_A_PIECE", 15)
    built, rebuild = [], pieces.jaxpr_as_fun
    monkeypatch.setattr(pieces, "jaxpr_as_fun", lambda part: built.append(part) or rebuild(part))
    ids, table = tf.placeholder(tf.int64, [None]), tf.Variable(floats(5, 3), use_resource=True)
    first = hidden = tf.gather(table, ids)
    for layer in range(3):
        hidden = tf.tanh(hidden @ floats(3, 3, seed=layer)) + first
        hidden = tf.scan(tf.add, tf.nn.dropout(hidden, rate=0.5, seed=1))
    fetches = first, hidden, table.read_value(), tf.shape(hidden), tf.identity(ids)
    with tf.Session() as compiled, tf.Session(graphlift_options=Options(interpret=True)) as interpreted:
        for session in compiled, interpreted:
            session.run(table.initializer)
        for _ in range(2):
            assert_same(*(session.run(fetches, {ids: [4, 0]}) for session in (compiled, interpreted)))
        with pytest.raises(tf.errors.InvalidArgumentError, match="5 is not in"):
            compiled.run(fetches, {ids: [4, 5]})
    assert len(built) > 2


def test_a_result_that_is_an_argument_is_a_copy(monkeypatch):
    monkeypatch.setattr(pieces, "EQUATIONS_A_PIECE", 1)
    x = jax.numpy.ones(3)
    same, other, one = pieces.compile_in_pieces(jax.jit(lambda x: (x, (x + 1) * 2, 1.0)).trace(x))(x)
    x.delete()
    assert np.array_equal(same, [1] * 3) and np.array_equal(other, [4] * 3) and one == 1
