import jax
import numpy as np
import optax
import pytest

import graphlift
import graphlift.v1 as tf
from tests.checking import assert_same, floats, ints


def convert(session, fetches, feeds, **options):
    session.run(tf.global_variables_initializer())
    return graphlift.to_jax(fetches, feeds, session, **options)


def test_optax_trains_a_model_with_dropout_and_batch_norm(session):
    tf.set_random_seed(0)
    x, y, training = (
        tf.placeholder(tf.float32, [None, 4]),
        tf.placeholder(tf.int64, [None]),
        tf.placeholder(tf.bool, []),
    )
    hidden = tf.nn.relu(
        tf.layers.batch_normalization(tf.layers.dense(x, 16), momentum=0.9, training=training)
    )
    logits = tf.layers.dense(tf.layers.dropout(hidden, 0.2, training=training), 2)
    loss, updates = (
        tf.losses.sparse_softmax_cross_entropy(y, logits),
        tf.get_collection(tf.GraphKeys.UPDATE_OPS),
    )
    fetches = {"loss": loss, "label": tf.argmax(logits, 1), "updates": updates}
    model, variables = convert(session, fetches, (x, y, training))
    features = floats(64, 4) + 5
    labels = (features[:, 0] > features[:, 1]).astype(np.int32)
    optimizer = optax.adam(0.03)

    def objective(trained, variables, key):
        outputs, variables = model(variables | trained, (features, labels, True), key)
        return outputs["loss"], variables

    @jax.jit
    def step(variables, moments, key):
        trained = {name: variables[name] for name in model.trainable}
        gradients, variables = jax.grad(objective, has_aux=True)(trained, variables, key)
        changes, moments = optimizer.update(gradients, moments)
        return variables | optax.apply_updates(trained, changes), moments

    moments = optimizer.init({name: variables[name] for name in model.trainable})
    for key in jax.random.split(jax.random.key(0), 150):
        variables, moments = step(variables, moments, key)
    run = jax.jit(
        lambda training, seed: model(variables, (features, labels, training), jax.random.key(seed))[0]
    )
    assert (run(False, 0)["label"] == labels).mean() > 0.9
    assert run(False, 0)["loss"] == run(False, 1)["loss"] and run(True, 0)["loss"] == run(True, 0)["loss"]
    assert run(True, 0)["loss"] != run(True, 1)["loss"]
    assert np.abs(variables["batch_normalization/moving_mean"]).max() > 1
    assert not session.run("batch_normalization/moving_mean:0").any()


def test_it_composes_with_vmap_and_grad_in_any_order(session):
    ids = tf.placeholder(tf.int64, [1, None])
    rows = tf.gather(tf.get_variable("table", [5, 2]), ids)
    total = tf.reduce_sum(tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(2), rows, dtype=tf.float32)[1])
    gradient = tf.convert_to_tensor(tf.gradients(total, tf.trainable_variables()[0])[0])
    model, variables = convert(session, total, ids)
    batch = ints(5, 3, 1, 4)
    want = np.stack([session.run(gradient, {ids: one}) for one in batch])
    each = jax.vmap(jax.grad(jax.jit(lambda variables, one: model(variables, one)[0])), (None, 0))
    assert_same(each(variables, batch)["table"], want)


def test_grad_stops_where_tensorflows_does_and_refuses_a_custom_one(session):
    x = tf.placeholder(tf.float32, [])
    stopped, _ = convert(
        session, x * tf.stop_gradient(x) + tf.cond(x > 0, lambda: tf.stop_gradient(x), lambda: x), x
    )
    assert jax.grad(lambda x: stopped({}, x)[0])(3.0) == 3
    custom, _ = convert(session, tf.custom_gradient(lambda x: (x * 2, tf.negative))(x), x)
    assert custom({}, 3.0)[0] == 6
    with pytest.raises(NotImplementedError, match="custom gradient"):
        jax.grad(lambda x: custom({}, x)[0])(3.0)


def test_a_training_op_gives_the_variables_after_it(session):
    weight, step = tf.Variable(3.0, name="w"), tf.train.get_or_create_global_step()
    model, variables = convert(session, tf.train.GradientDescentOptimizer(0.25).minimize(weight**2, step), ())
    final, _ = jax.lax.scan(lambda state, _: model(state)[::-1], variables, length=2)
    assert final == {"w": 0.75, "global_step": 2}


def test_a_failed_check_raises_also_under_jit(session):
    index = tf.placeholder(tf.int32, [])
    model, _ = convert(session, tf.gather([1.0, 2.0], index), index)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"2 is not in \[0, 2\)"):
        model({}, 2)
    with pytest.raises(Exception, match=r"2 is not in \[0, 2\)"):
        jax.block_until_ready(jax.jit(model)({}, 2))
        jax.effects_barrier()
    unchecked, _ = convert(session, tf.gather([1.0, 2.0], index), index, checks=False)
    assert "callback" not in str(jax.make_jaxpr(unchecked)({}, 2))


def test_nothing_is_narrowed_in_silence(session):
    n, x = tf.placeholder(tf.int64, []), tf.placeholder(tf.float64, [])
    square, _ = convert(session, n * n, n)
    with pytest.raises(OverflowError, match="does not fit in 32 bits"):
        square({}, 2**20)
    with pytest.raises(TypeError, match="is int64, but was given float"):
        square({}, 1.5)
    third, _ = convert(session, x / 3, x)
    with pytest.raises(TypeError, match="64-bit mode"):
        third({}, 1.0)
    with jax.enable_x64():
        assert square({}, 2**20)[0] == 2**40 and third({}, 1.0)[0] == 1 / 3


def test_what_is_missing_is_named(session):
    model, variables = convert(session, tf.Variable(1.0, name="w") + tf.random_normal([], name="noise"), ())
    with pytest.raises(ValueError, match="lacks w"):
        model({})
    with pytest.raises(ValueError, match=r"noise.*a key is needed"):
        model(variables)
