"""Models of contrib's decoders, CRF and cells. `tests/recorded.py` compares them with TensorFlow's."""

from tests.frontend.rnn.models import summary, wave


def observe(tf, model):
    def in_floats(x):
        parts = [
            part.stack() if isinstance(part, tf.TensorArray) else part for part in tf.nest.flatten(model(x))
        ]
        return [tf.cast(part, tf.float32) for part in parts]

    return summary(tf, in_floats)


def cases(tf):
    """Functions of a [3, 4, 3] batch of sequences."""
    s2s, crf, rnn = tf.contrib.seq2seq, tf.contrib.crf, tf.contrib.rnn
    lengths, tags = [3, 1, 2], [[0, 2, 1, 1], [1, 0, 0, 0], [2, 2, 0, 1]]

    def taught(x):
        mechanism = s2s.BahdanauAttention(2, x, [4, 2, 3], normalize=True)
        cell = s2s.AttentionWrapper(rnn.BasicRNNCell(2), mechanism, 3)
        helper, layer = s2s.TrainingHelper(-x, lengths), tf.layers.Dense(3)
        decoder = s2s.BasicDecoder(cell, helper, cell.zero_state(3, tf.float32), layer)
        outputs, state, counts = s2s.dynamic_decode(decoder, impute_finished=True)
        weights = tf.sequence_mask(lengths, dtype=tf.float32)
        return (
            outputs,
            state,
            counts,
            s2s.sequence_loss(outputs.rnn_output, tf.constant(tags)[:, :3], weights),
        )

    def mechanisms(x):
        several = [
            s2s.LuongAttention(2, x, lengths, scale=True),
            s2s.LuongMonotonicAttention(2, x, score_bias_init=0.5),
            s2s.BahdanauMonotonicAttention(3, x, lengths, mode="hard"),
        ]
        cell = s2s.AttentionWrapper(rnn.BasicRNNCell(2), several, [1, 2, 1], output_attention=False)
        return cell(x[:, 0], cell.zero_state(3, tf.float32).clone(cell_state=x[:, 1, :2]))

    def searched(x):
        memory, counts = s2s.tile_batch((x, tf.constant([4, 2, 3])), 2)
        cell = s2s.AttentionWrapper(rnn.BasicRNNCell(2), s2s.LuongAttention(2, memory, counts))
        start, layer = cell.zero_state(6, tf.float32), tf.layers.Dense(4)
        decoder = s2s.BeamSearchDecoder(cell, wave([4, 2]), [0, 1, 2], 3, start, 2, layer, 0.7, 0.3)
        outputs, state, counts = s2s.dynamic_decode(decoder, maximum_iterations=5)
        return outputs.predicted_ids, outputs.beam_search_decoder_output.scores, state.lengths, counts

    def tagged(x):
        likelihood, transitions = crf.crf_log_likelihood(x, tf.constant(tags), tf.constant([4, 0, 2]))
        best = crf.crf_decode(tf.stop_gradient(x), tf.stop_gradient(transitions), tf.constant([4, 0, 2]))
        return likelihood, best

    def cells(x):
        cudnn = tf.contrib.cudnn_rnn
        stacked = [
            cudnn.CudnnCompatibleGRUCell(2),
            cudnn.CudnnCompatibleLSTMCell(2),
            rnn.IndyGRUCell(2),
            rnn.IndyLSTMCell(2),
        ]
        return rnn.MultiRNNCell(stacked)(x[:, 0], (x[:, 1, :2], (x[:, 2, :2], x[:, 3, :2])) * 2)

    def maps(x):
        slim, images = tf.contrib.slim, tf.reshape(x, [1, 3, 4, 3])
        rows = slim.scale_gradient(slim.images_to_sequence(images), 0.5)
        return slim.spatial_softmax(images), slim.sequence_to_images(rows, 3), slim.pool(images, 2, "AVG")

    def values_of(model):
        """Gradients are slow to compile, and the ops' own tests cover those of models that only chain ops."""
        return lambda x: tf.nest.map_structure(tf.stop_gradient, model(x))

    plain = {model.__name__: values_of(model) for model in (cells, mechanisms, searched)}
    return {**plain, "maps": maps, "taught": taught, "tagged": tagged}
