"""Keras's layers and models, as graph scripts use them."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import floats, run
from tests.frontend.keras import cases
from tests.recorded import check_recorded

keras, layers = tf.keras, tf.keras.layers


@pytest.mark.parametrize("name", cases.cases(tf))
def test_model_agrees_with_tensorflow(name):
    check_recorded(tf, cases, name)


def test_dropout_follows_the_learning_phase_unless_its_model_is_told():
    model, x = keras.Sequential([layers.Dropout(0.5, seed=1)]), tf.ones([1, 64])
    results, phase = [model(x), model(x, training=False)], keras.backend.learning_phase()
    assert [set(y.flat) for y in run(results)] == [{1}, {1}]
    assert [set(y.flat) for y in run(results, {phase: True})] == [{0, 2}, {1}]


def test_a_direct_call_hands_training_on():
    given = tf.keras.Input([100])
    chain = tf.keras.Sequential([tf.keras.layers.Dropout(0.5, seed=1)])
    for model in chain, tf.keras.Model(given, chain(given)):
        assert set(run(model.call(tf.ones([1, 100]), training=True)).flat) == {0, 2}


def test_an_rnn_drops_the_same_inputs_at_every_step():
    layer = layers.SimpleRNN(8, None, False, "identity", "zeros", dropout=0.5, return_sequences=True)
    steps = run(layer(tf.ones([4, 3, 8]), training=True))
    assert set(steps.flat) == {0, 2}
    np.testing.assert_array_equal(steps, steps[:, :1].repeat(3, 1))


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    x = np.random.default_rng(0).normal(size=(200, 200)).astype(np.float32)
    y = run(layers.AlphaDropout(0.3, seed=1)(tf.constant(x), training=True))
    np.testing.assert_allclose([y.mean(), y.var(), np.mean(y == y[x > 2].min())], [0, 1, 0.3], atol=0.02)


@pytest.mark.parametrize(("name", "gates", "options"), [("LSTM", 4, {}), ("GRU", 3, {"reset_after": True})])
def test_a_cudnn_layer_is_the_plain_one_with_its_weights_laid_out_otherwise(name, gates, options):
    x, kernels, bias = floats(2, 4, 3), [floats(n, 2 * gates, seed=n) for n in (3, 2)], floats(2, 2 * gates)
    plain = getattr(layers, name)(2, recurrent_activation="sigmoid", **options)
    cudnn = getattr(layers, f"CuDNN{name}")(2)
    results = [plain(tf.constant(x)), cudnn(tf.constant(x))]
    laid_out = [np.hstack([part.T.reshape(-1, 2) for part in np.hsplit(k, gates)]) for k in kernels]
    with tf.Session() as session:
        plain.set_weights([*kernels, bias if options else bias.sum(0)])
        cudnn.set_weights([*laid_out, bias.ravel()])
        np.testing.assert_allclose(*session.run(results), atol=1e-6)


def test_a_model_predicts_with_the_weights_that_were_set():
    model = keras.Sequential(
        [layers.Dense(1, input_shape=[2], weights=[np.array([[1], [2]]), np.array([3])])]
    )
    np.testing.assert_array_equal(model.predict(np.arange(6).reshape(3, 2), batch_size=2), [[5], [11], [17]])
    np.testing.assert_array_equal(model.get_weights()[1], [3])
    with pytest.raises(ValueError, match="has weights of the shapes"):
        model.set_weights([np.zeros(2)])


def test_a_constraint_by_name_applies_after_a_step():
    layer = layers.Dense(1, use_bias=False, kernel_initializer="ones", kernel_constraint="non_neg")
    step = tf.train.GradientDescentOptimizer(1.0).minimize(layer(tf.constant([[5.0, -5.0]])))
    with tf.control_dependencies([step]):
        after = layer.kernel.read_value()
    np.testing.assert_array_equal(run(after), [[0], [6]])


def test_a_model_refuses_an_output_that_needs_another_input():
    first, second = keras.Input([1]), keras.Input([1])
    with pytest.raises(ValueError, match="Graph disconnected"):
        keras.Model(first, layers.add([first, second]))


@pytest.mark.parametrize(
    "use",
    [
        lambda: keras.Sequential().compile("sgd"),
        lambda: keras.Sequential().fit([], []),
        lambda: keras.optimizers,
        lambda: tf.load_op_library,
        tf.enable_eager_execution,
    ],
)
def test_what_is_out_of_scope_says_so(use):
    with pytest.raises((NotImplementedError, AttributeError), match="out of scope"):
        use()


def test_arrays_are_padded_and_encoded():
    pad = keras.preprocessing.sequence.pad_sequences
    assert pad([[1, 2, 3], [], [4]], 2).tolist() == [[2, 3], [0, 0], [0, 4]]
    assert pad([[1, 2, 3], [4]], 2, padding="post", truncating="post", value=9).tolist() == [[1, 2], [4, 9]]
    assert keras.utils.to_categorical([[2], [0]]).tolist() == [[0, 0, 1], [1, 0, 0]]
