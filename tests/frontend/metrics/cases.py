"""Groups of metrics over two batches. `tests/recorded.py` compares them with TensorFlow's."""

import numpy as np


def cases(tf):
    """Functions of labels in {0, 1}, scores in [0, 1] and weights, each [6, 4], that give metrics."""
    m, old = tf.metrics, tf.contrib.metrics
    cuts, outcomes = [0.7, 0.2], ["true_positives", "true_negatives", "false_positives", "false_negatives"]

    def ids(x, count):
        return tf.cast(x * count, tf.int64)

    def ranked(y, p, w):
        dense = ids(w[:, :3], 3) - 1  # With repeats, and ids outside the classes on both sides.
        kept = [[0, 0], [0, 2], [1, 1], [3, 0], [3, 1], [4, 2], [5, 0]]
        sparse = tf.SparseTensor(kept, tf.gather_nd(dense, kept), [6, 3])
        full = kept[:3] + [[2, 0]] + kept[3:]
        return [
            m.precision_at_k(dense, p, 2, weights=w[:, 0]),
            m.recall_at_k(dense, p, 2),
            m.recall_at_k(sparse, p, 3, class_id=1),
            m.precision_at_k(dense[:, 0], p, 1, class_id=7),
            m.recall_at_top_k(sparse, ids(p[:, :2], 4), weights=2.0),
            m.precision_at_top_k(dense, ids(p[:, :2], 4), 2),
            m.average_precision_at_k(tf.concat([dense, ids(p[:, :1], 4)], 1), p, 3, w[:, 0]),
            m.average_precision_at_k(tf.SparseTensor(full, tf.gather_nd(dense, full), [6, 3]), p, 2),
        ]

    def shapeless(y, p, w):
        hidden = lambda x: tf.placeholder_with_default(x, None)
        return [
            m.accuracy(hidden(y[:, :1]), hidden(p[:, 0] > 0.5), hidden(w[:, :1])),
            m.mean_absolute_error(hidden(y), p, hidden(w[:, 0])),
            m.mean(hidden(p), hidden(2.0)),
            m.recall_at_k(hidden(ids(w[:, 0], 2)), hidden(p), 2),
        ]

    return {
        "means": lambda y, p, w: [
            m.mean(p, w[:, 0]),
            m.mean(y, name="mine"),
            m.mean_tensor(p[:2, :2], w[:1, :2]),
            m.accuracy(ids(y, 1)[:, :1], p[:, 0] > 0.5),
            m.accuracy(y, tf.round(p), w),
            m.percentage_below(p, 0.3, w),
            m.mean_absolute_error(y, p),
            m.mean_squared_error(y, p, w[..., None]),
            m.root_mean_squared_error(y, p),
            m.mean_relative_error(y, p, y * w),
            m.mean_cosine_distance(y, p, 1, w[:, :1]),
        ],
        "outcomes": lambda y, p, w: [
            *(getattr(m, name)(y, p > 0.5, w) for name in [*outcomes, "precision", "recall"]),
            *(
                getattr(m, name + "_at_thresholds")(y, p, cuts, w)
                for name in [*outcomes, "precision", "recall"]
            ),
        ],
        "curves": lambda y, p, w: [
            m.auc(y, p),
            m.auc(y, p, w, 9, curve="PR"),
            m.auc(y, p, w, 9, curve="PR", summation_method="careful_interpolation"),
            m.auc(y, p, summation_method="minoring", thresholds=cuts),
            m.auc(y, p, None, 5, None, None, "PR", "area", "majoring"),
            m.sensitivity_at_specificity(y, p, 0.6, w),
            m.specificity_at_sensitivity(y, p, 0.6),
        ],
        "classes": lambda y, p, w: [
            m.mean_iou(ids(w, 1), ids(p, 3), 4, w),
            m.mean_per_class_accuracy(ids(w, 1), ids(p, 3), 4, w),
        ],
        "ranked": ranked,
        "shapeless": shapeless,
        "older": lambda y, p, w: [
            old.streaming_precision(p > 0.5, y, w),
            old.streaming_auc(p, y, w, 7),
            old.streaming_false_positive_rate(p > 0.5, y),
            old.streaming_false_negative_rate(p > 0.5, y),
            old.streaming_recall_at_k(p, ids(w[:, 0], 2), 2),
            old.streaming_sparse_precision_at_top_k(ids(p[:, :2], 4), ids(w, 2)),
            old.streaming_covariance(p, y, w),
            old.streaming_pearson_correlation(p + 100, y),
            old.f1_score(y, p, w),
            old.count(p, w),
        ],
        "joined": lambda y, p, w: [
            old.streaming_concat(p[:2], 1, max_size=6),
            old.streaming_concat(ids(w[:, 0], 9)),
        ],
    }


def observe(tf, case):
    inputs = [tf.placeholder(tf.float32, [6, 4]) for _ in range(3)]
    values, updates = zip(*case(*inputs))
    variables = tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)
    assert variables == tf.local_variables() and not tf.global_variables()
    random = np.random.RandomState(0)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        results = [session.run(values)]
        for _ in range(2):
            batch = random.randint(2, size=(6, 4)), random.rand(6, 4), 2 * random.rand(6, 4)
            updated = session.run(updates, dict(zip(inputs, batch)))
        results += [updated, session.run(values)]
    return {
        "variables": [f"{v.op.name} {v.dtype.base_dtype.name} {v.shape}" for v in variables],
        "dtypes": [x.dtype.base_dtype.name for x in values + updates],
        "results": results,
    }
