"""Optimizers of `contrib.opt`. `tests/recorded.py` compares their state after two steps with TensorFlow's."""


def cases(tf):
    """Functions of the global step and the variables."""
    opt, descent = tf.contrib.opt, tf.train.GradientDescentOptimizer
    return {
        "adamax": lambda step, xs: opt.AdaMaxOptimizer(0.1, 0.5, 0.6),
        "add_sign": lambda step, xs: opt.AddSignOptimizer(0.1, 0.7, 0.8),
        "power_sign": lambda step, xs: opt.PowerSignOptimizer(
            0.1, 3.0, 0.8, lambda t: 1 / tf.to_float(t + 2)
        ),
        "lars": lambda step, xs: opt.LARSOptimizer(0.5, 0.8, 0.1, 0.3),
        "lazy_adam_gs": lambda step, xs: opt.LazyAdamGSOptimizer(step, 0.1),
        "averaged": lambda step, xs: opt.MovingAverageOptimizer(descent(0.1), 0.5),
        "clipped": lambda step, xs: opt.VariableClippingOptimizer(descent(0.1), dict.fromkeys(xs, (1,)), 1.0),
    }


def observe(tf, make):
    xs = [tf.Variable([[1.0, -2.0], [0.5, 0.2], [3.0, 1.0]], name=name) for name in ("dense", "sparse")]
    values, indices = tf.placeholder(tf.float32, [3, 2]), tf.placeholder(tf.int32, [3])
    step = tf.train.create_global_step()
    gradients = values, tf.IndexedSlices(values, indices, tf.constant([3, 2]))
    op = make(step, xs).apply_gradients(list(zip(gradients, xs)), step)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for turn, rows in enumerate([[0, 1, 0], [1, 1, 1]]):
            session.run(op, {values: [[0.5 + turn, -1.0], [2 - 2.1 * turn, 1], [0.3, -turn]], indices: rows})
        return session.run({var.op.name: var for var in tf.global_variables()})
