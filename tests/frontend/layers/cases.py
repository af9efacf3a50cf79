"""Models of `tf.layers` and `tf.losses`. `tests/recorded.py` compares them with TensorFlow's."""

from tests.frontend.layers.observing import observe as observe


def cases(tf):
    """Functions of [batch, 5, 6, 4] images and a fed flag."""
    layers, losses, norm = tf.layers, tf.losses, tf.layers.batch_normalization
    l2 = tf.keras.regularizers.l2(0.1)

    def getters(x, flag):
        def doubled(getter, name, **kwargs):
            return 2 * getter(name + "_half", **kwargs)

        for reuse in (False, True):
            with tf.name_scope("tower"), tf.variable_scope("shared", reuse=reuse):
                x = layers.dense(x, 4, "tanh", kernel_regularizer=l2, activity_regularizer=l2)
        with tf.variable_scope("got", custom_getter=doubled):
            x = layers.dense(layers.flatten(x), 3, name="named")
        with tf.variable_scope("cut", partitioner=tf.fixed_size_partitioner(2)):
            return norm(layers.Dense(2, trainable=False)(x), training=True)

    def uncorrected(x, flag):
        layer = layers.BatchNormalization(momentum=0.5)
        layer._bessels_correction_test_only = False
        return layer(x[:, :1, :1], training=True)

    def weighted(x, flag):
        p, y, w = x[:, 0, :3, 0], tf.cast(x[:, 1, :3, 0] > 0, tf.float32), tf.nn.relu(x[:, 2, :1, 0])
        w, kinds = tf.stop_gradient(w), losses.Reduction
        return [
            losses.absolute_difference(y, p, w, reduction=kinds.NONE),
            losses.mean_squared_error(y, p, w, reduction=kinds.MEAN),
            losses.huber_loss(y, p, w, 0.5, reduction=kinds.SUM),
            losses.log_loss(y, tf.sigmoid(p), w, reduction=kinds.SUM_OVER_BATCH_SIZE),
            losses.hinge_loss(y, p, 2.0),
            losses.cosine_distance(y, p, 1, w),
            losses.mean_pairwise_squared_error(y, p),
            losses.sigmoid_cross_entropy(y, p, w, 0.1),
            losses.softmax_cross_entropy(tf.one_hot(tf.argmax(y, 1), 3), p, w[:, 0], 0.2),
            losses.sparse_softmax_cross_entropy(tf.argmax(y, 1)[:, None], p, w),
        ]

    return {
        "convolutions": lambda x, flag: [
            layers.conv1d(x[:, 0], 2, 2, padding="causal", dilation_rate=2),
            layers.conv2d(x, 2, (3, 2), 2, "same", activation=tf.tanh, bias_regularizer=l2),
            layers.conv3d(x[..., None], 2, 2, use_bias=False),
            layers.conv2d_transpose(x, 2, (3, 1), 2),
            layers.separable_conv1d(x[:, 0], 3, 2, 2),
            layers.separable_conv2d(x, 3, 2, dilation_rate=2, depth_multiplier=2),
        ],
        "pooling": lambda x, flag: [
            layers.max_pooling1d(x[:, 0], 3, 2, "same"),
            layers.average_pooling2d(x, (2, 3), 2, "same"),
            layers.flatten(x, data_format="channels_first"),
        ],
        "batch_norm": lambda x, flag: [
            norm(x, momentum=0.5, training=flag),
            norm(x[:, :1, :1], momentum=0.5, training=True, fused=False, scale=False),
            norm(x[:, 0, 0], momentum=0.5, training=flag, center=False),
            norm(x, axis=[1, 3], momentum=0.5, training=True),
            norm(x, training=False),
            norm(x, momentum=0.5, training=True, virtual_batch_size=2),
        ],
        "renorm": lambda x, flag: [
            norm(x, momentum=0.5, training=flag, renorm=True, renorm_clipping={"rmax": 1.1, "dmax": 0.1}),
            norm(x[:, 0], training=flag, adjustment=lambda sizes: (tf.fill(sizes[-1:], 2.0), tf.ones([1]))),
        ],
        "uncorrected": uncorrected,
        "getters": getters,
        "losses": weighted,
    }
