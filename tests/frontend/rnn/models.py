"""Small recurrent models and a summary of each. `models.json` holds TensorFlow 1.15.5's summaries.

The module runs on either implementation, and so takes `tf` as an argument.
"""

import zlib

import numpy as np

LENGTHS = [3, 0, 2]


def wave(shape, phase=0.0):
    return np.sin(phase + 1.7 * np.arange(np.prod(shape, dtype=int))).reshape(shape).astype(np.float32)


def models(tf):
    """Functions of a [3, 4, 3] batch of sequences, by name."""
    rnn, nn, s2s = tf.contrib.rnn, tf.nn, tf.contrib.legacy_seq2seq
    gru, lstm = lambda: rnn.GRUCell(3), lambda: rnn.LSTMCell(2)
    single = {"dtype": tf.float32}
    ragged = {"dtype": tf.float32, "sequence_length": LENGTHS}

    class Bare(rnn.RNNCell):
        state_size = output_size = 3

        def __init__(self):
            pass

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "bare"):
                output = tf.tanh(inputs + state * tf.get_variable("w", [3]))
            return output, output

    class Nested(rnn.RNNCell):
        state_size = (3, tf.TensorShape([]))
        output_size = {"sum": 3, "outer": tf.TensorShape([3, 3])}

        def zero_state(self, batch_size, dtype):
            return tf.zeros([batch_size, 3]), tf.constant(0.0)

        def call(self, inputs, state):
            total = state[0] * tf.get_variable("decay", [3]) + inputs[0]
            return {"sum": total, "outer": total[:, None] * inputs[1][:, :, None]}, (total, state[1] + 1)

    def steps(x):
        return tf.unstack(x, axis=1)

    def unrolled(make):
        return lambda x: nn.static_rnn(make(), steps(x)[:2], **single)

    def symbols(count=2):
        return [tf.constant([i, 2, 3 - i]) for i in range(count)]

    def embedding(model, *sizes, **options):
        return lambda x: model(symbols(), symbols(), gru(), *sizes, **options)

    def buckets(x):
        def model(sources, targets):
            return s2s.embedding_rnn_seq2seq(sources, targets, gru(), 4, 5, 2)

        weights = steps(tf.abs(x[:, :, 0]) * [[1.0], [0.0], [1.0]])
        return s2s.model_with_buckets(symbols(), symbols(), symbols(), weights, [(1, 1), (2, 2)], model)

    def raw(x):
        cell, by_time = lstm(), tf.transpose(x, [1, 0, 2])

        def loop_fn(time, output, state, count):
            state = cell.zero_state(3, tf.float32) if output is None else state
            return (
                time >= tf.constant(LENGTHS),
                by_time[time],
                state,
                output,
                0 if count is None else count + 2,
            )

        emitted, state, count = nn.raw_rnn(cell, loop_fn)
        return emitted.stack(), state, tf.cast(count, tf.float32)

    def fused_backward(x):
        return rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(gru()))(tf.transpose(x, [1, 0, 2]), **ragged)

    def convolutional(x):
        cell = rnn.Conv2DLSTMCell(input_shape=[2, 2, 3], output_channels=2, kernel_shape=[2, 2])
        return nn.static_rnn(cell, [tf.reshape(x, [3, 2, 2, 3])] * 2, **single)

    def projected(x):
        projection = tf.get_variable("w", [3, 5]), tf.get_variable("b", [5])
        return s2s.embedding_attention_seq2seq(
            symbols(), symbols(), gru(), 4, 5, 2, 1, projection, True, initial_state_attention=True
        )

    cells = {
        "basic_rnn": lambda: rnn.BasicRNNCell(2, "relu"),
        "gru": gru,
        "basic_lstm_flat_state": lambda: rnn.BasicLSTMCell(2, 0.5, state_is_tuple=False),
        "lstm_every_option": lambda: rnn.LSTMCell(4, True, 0.2, None, 2, 0.05, 2, 2),
        "lstm_block": lambda: rnn.LSTMBlockCell(2, cell_clip=0.1, use_peephole=True),
        "gru_block": lambda: rnn.GRUBlockCell(2),
        "layer_norm": lambda: rnn.LayerNormBasicLSTMCell(4, norm_gain=0.5, norm_shift=0.2),
        "layer_norm_off": lambda: rnn.LayerNormBasicLSTMCell(2, layer_norm=False),
        "nas": lambda: rnn.NASCell(4, 2, True),
        "coupled": lambda: rnn.CoupledInputForgetGateLSTMCell(2, initializer=tf.ones_initializer()),
        "coupled_every_option": lambda: rnn.CoupledInputForgetGateLSTMCell(
            4, True, None, 2, 0.3, 2, 3, layer_norm=True
        ),
        "ugrnn": lambda: rnn.UGRNNCell(2, tf.ones_initializer()),
        "sru": lambda: rnn.SRUCell(2),
        "ind_rnn": lambda: rnn.IndRNNCell(2),
        "stack": lambda: rnn.MultiRNNCell([rnn.ResidualWrapper(gru()), rnn.DeviceWrapper(lstm(), "/cpu:0")]),
        "stack_of_one_cell_twice": lambda: rnn.MultiRNNCell([gru()] * 2, state_is_tuple=False),
        "highway": lambda: rnn.HighwayWrapper(gru(), False),
        "attention": lambda: rnn.AttentionCellWrapper(lstm(), 2, 3, 4),
        "projections": lambda: rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(gru(), 2, tf.tanh), 4),
        "subclass_without_init": lambda: rnn.MultiRNNCell([Bare(), rnn.DropoutWrapper(Bare())]),
    }
    return {
        **{name: unrolled(make) for name, make in cells.items()},
        "conv_lstm": convolutional,
        "static_nested": lambda x: nn.static_rnn(Nested(), list(zip(steps(x), steps(-x))), **ragged),
        "static_both_ways": lambda x: nn.static_bidirectional_rnn(gru(), lstm(), steps(x), **ragged),
        "static_stack": lambda x: rnn.stack_bidirectional_rnn([gru()], [gru()], steps(x)[:2], **single),
        "fused_backward": fused_backward,
        "basic_seq2seq": lambda x: s2s.basic_rnn_seq2seq(steps(x)[:1], steps(x)[2:], lstm()),
        "tied_seq2seq": lambda x: s2s.tied_rnn_seq2seq(steps(x)[:1], steps(x)[2:], gru(), lambda y, i: y * i),
        "embedding_seq2seq": embedding(s2s.embedding_rnn_seq2seq, 4, 5, 2, feed_previous=True),
        "embedding_tied": lambda x: embedding(
            s2s.embedding_tied_rnn_seq2seq, 5, 2, feed_previous=x[0, 0, 1] > 0
        )(x),
        "embedding_attention": embedding(s2s.embedding_attention_seq2seq, 4, 5, 2, num_heads=2),
        "embedding_attention_projected": projected,
        "buckets": buckets,
        "dynamic": lambda x: nn.dynamic_rnn(rnn.MultiRNNCell([Bare(), lstm()]), x, **ragged),
        "dynamic_nested": lambda x: nn.dynamic_rnn(Nested(), (x, -x), **ragged),
        "dynamic_time_major": lambda x: nn.bidirectional_dynamic_rnn(
            gru(), lstm(), x, time_major=True, **single
        ),
        "dynamic_stack": lambda x: rnn.stack_bidirectional_dynamic_rnn(
            [gru(), lstm()], [lstm(), gru()], x, **ragged
        ),
        "fused": lambda x: rnn.LSTMBlockFusedCell(2, 0.5, 0.3, True)(tf.transpose(x, [1, 0, 2]), **ragged),
        "raw": raw,
    }


def _digest(array):
    return float(np.sum(array * wave(np.shape(array), 1.0)))


def summary(tf, model):
    """Names, shapes and constant starting values of the variables; digests of the results and gradients."""
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [3, 4, 3])
        results = tf.nest.flatten(model(x))
        variables = tf.global_variables()
        loss = tf.add_n([tf.reduce_sum(tf.sin(result)) for result in results])
        gradients = [
            tf.convert_to_tensor(0.0 if g is None else g) for g in tf.gradients(loss, [x, *variables])
        ]
        session.run(tf.global_variables_initializer())
        starts = [float(v.flat[0]) if np.ptp(v) == 0 else None for v in session.run(variables)]
        names = [v.op.name for v in variables]
        weights = {
            v.initial_value: wave(v.shape.as_list(), zlib.crc32(v.op.name.encode()) % 7) for v in variables
        }
        session.run(tf.global_variables_initializer(), weights)
        values = session.run(results + gradients, {x: wave([3, 4, 3])})
    return {
        "variables": [[name, v.shape.as_list(), start] for name, v, start in zip(names, variables, starts)],
        "shapes": [result.shape.as_list() for result in results],
        "digests": [round(_digest(value), 5) for value in values],
    }
