"""Slim models. `tests/recorded.py` compares them with TensorFlow's."""

import importlib

from tests.frontend.layers.observing import observe as observe


def cases(tf):
    """Functions of [batch, 5, 6, 4] images and a fed flag."""
    slim, nets = tf.contrib.slim, importlib.import_module(tf.contrib.slim.__name__ + ".nets")
    l2, mine = slim.l2_regularizer(0.1), {"outputs_collections": "mine"}

    def network(x, flag):
        norm = {"normalizer_fn": slim.batch_norm, "normalizer_params": {"decay": 0.5}}
        with slim.arg_scope([slim.conv2d, slim.separable_conv2d], weights_regularizer=l2, **norm, **mine):
            x = slim.repeat(x, 1, slim.conv2d, 3, 1, scope="block")
            x = slim.separable_conv2d(x, None, 3, 2, activation_fn=tf.nn.relu6)
        x = slim.flatten(slim.dropout(slim.avg_pool2d(x, 2, **mine), is_training=False, **mine), **mine)
        x = slim.stack(x, slim.fully_connected, [4, 3], activation_fn=tf.tanh, **mine)
        tf.add_to_collection("mine", slim.softmax(x))
        return tf.get_collection("mine")

    def convolutions(x, flag):
        return [
            slim.conv1d(x[:, 0], 2, 2, rate=2, biases_initializer=None),
            slim.repeat(x, 1, slim.conv2d, 2, 2, 2, "VALID", biases_regularizer=l2, trainable=False),
            slim.conv2d_transpose(x, 2, 2, 2, variables_collections={"biases": ["mine"]}),
            slim.separable_conv2d(x, 3, 2, weights_regularizer=l2, variables_collections=["mine"]),
            slim.separable_conv2d(x, None, 2, rate=2),
            slim.conv2d_in_plane(x, 2),
            slim.max_pool2d(x, 3, padding="SAME", **mine),
        ]

    def batch_norms(x, flag):
        few = x[:, 0, 0]
        with slim.arg_scope([slim.batch_norm], decay=0.5, is_training=flag):
            return [
                slim.batch_norm(few, scale=True, param_regularizers={"gamma": l2}),
                slim.batch_norm(
                    few, fused=False, scale=True, variables_collections={"moving_mean": ["mine"]}
                ),
                slim.batch_norm(few, updates_collections=None, scale=True, trainable=False),
                slim.batch_norm(x[:, 0], updates_collections=None, is_training=True),
                slim.batch_norm(
                    x, zero_debias_moving_mean=True, param_initializers={"beta": tf.ones_initializer()}
                ),
                slim.batch_norm(few, batch_weights=tf.constant([1.0, 2.0, 0.0, 1.0])),
                slim.batch_norm(few, is_training=False, updates_collections=None),
            ]

    def other_layers(x, flag):
        ids = tf.constant([[1, 0, 2], [3, 3, 0]])
        return [
            slim.layer_norm(x, begin_norm_axis=-1),
            slim.layer_norm(x, scale=False, begin_params_axis=2, activation_fn=tf.tanh),
            slim.instance_norm(x),
            slim.instance_norm(x, data_format="NCHW"),
            slim.group_norm(x, 2),
            slim.group_norm(x, 3, 2, (1,)),
            slim.bias_add(x, regularizer=l2),
            slim.maxout(x, 2),
            slim.unit_norm(x, 1),
            slim.one_hot_encoding(ids, 4, 2.0),
            slim.embed_sequence(ids, 4, 2, regularizer=l2),
            tf.reshape(slim.bow_encoder(ids, 4, 2), [2, 2]),
        ]

    def losses(x, flag):
        old, p, y = slim.losses, x[:, 0, :3, 0], tf.cast(x[:, 1, :3, 0] > 0, tf.float32)
        w = tf.constant([1.0, 0.0, 2.0, 3.0])
        return [
            old.absolute_difference(p, y, w),
            old.mean_squared_error(p, y, w[:, None]),
            old.log_loss(tf.sigmoid(p), y, y),
            old.sigmoid_cross_entropy(p, y, 2.0, 0.1),
            old.softmax_cross_entropy(p, tf.one_hot(tf.argmax(y, 1), 3), w, 0.2),
            old.sparse_softmax_cross_entropy(p, tf.argmax(y, 1)[:, None], w[:, None]),
            old.cosine_distance(p, y, 1, w),
            old.hinge_loss(p, y),
            old.get_total_loss(),
        ]

    def residual(x, flag):
        v1, v2 = nets.resnet_v1, nets.resnet_v2
        with slim.arg_scope(v1.resnet_arg_scope()):
            blocks = [v1.resnet_v1_block(name, 1, 1, 2) for name in "ab"]
            y = v1.resnet_v1(x, blocks, None, False, False, 2, include_root_block=False)[0]
            return y, v2.resnet_v2(x, [v2.resnet_v2_block("a", 2, 1, 2)], 3, False)[0]

    def trained(make):
        def model(x, flag):
            y = slim.fully_connected(x[:, 0, 0], 2, tf.nn.relu6, slim.batch_norm, {"decay": 0.5})
            slim.summarize_activation(y)
            slim.summarize_tensor(y)
            slim.summaries.add_zero_fraction_summary(y, prefix="zeros")
            slim.summaries.add_histogram_summary(y, "y", "seen")
            step = make(tf.reduce_sum(y), tf.trainable_variables()[0])
            tf.get_default_graph().clear_collection(tf.GraphKeys.UPDATE_OPS)
            tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, step)
            return y

        return model

    return {
        "network": network,
        "convolutions": convolutions,
        "batch_norms": batch_norms,
        "other_layers": other_layers,
        "losses": losses,
        "residual": residual,
        "create_train_op": trained(
            lambda loss, w: slim.learning.create_train_op(
                loss,
                tf.train.GradientDescentOptimizer(0.1),
                clip_gradient_norm=2.0,
                gradient_multipliers={w.op.name: 0.1},
                summarize_gradients=True,
            )
        ),
        "optimize_loss": trained(
            lambda loss, w: slim.optimize_loss(
                loss,
                tf.train.create_global_step(),
                0.125,
                "Momentum",
                gradient_multipliers={w: 3.0},
                clip_gradients=1.0,
                learning_rate_decay_fn=lambda rate, step: rate * 2,
                summaries=slim.OPTIMIZER_SUMMARIES,
            )
        ),
    }
