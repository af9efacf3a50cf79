import graphlift.v1 as tf
from graphlift.v1.python.ops import gen_checkpoint_ops


def test_rows_and_columns_follow_their_words_into_a_partitioned_variable(tmp_path):
    for name, words in {"old": "a\nb\nc\n", "new": "c\nz\na\n"}.items():
        (tmp_path / name).write_text(words)
    old, new = tmp_path / "old", tmp_path / "new"
    stored = tf.Variable([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]], name="w")
    with tf.Session() as session:
        session.run(stored.initializer)
        prefix = tf.train.Saver().save(session, tmp_path / "model")
        start = tf.contrib.framework.load_and_remap_matrix_initializer(
            prefix, "w", 3, 3, -1, old, new, old, new, 1, initializer=tf.constant_initializer(-1)
        )
        moved = tf.get_variable("v", [4, 3], initializer=start, partitioner=tf.fixed_size_partitioner(2))
        session.run(tf.global_variables_initializer())
        assert session.run(tf.convert_to_tensor(moved)).tolist() == [
            [9, -1, 7],
            [-1] * 3,
            [3, -1, 1],
            [-1] * 3,
        ]


def test_plain_integers_fill_the_gaps_of_a_float_matrix(tmp_path):
    stored = tf.Variable([[0.5], [1.5]], name="w")
    with tf.Session() as session:
        session.run(stored.initializer)
        prefix = tf.train.Saver().save(session, tmp_path / "model")
        matrix = gen_checkpoint_ops.load_and_remap_matrix(prefix, "w", [1, -1], [], [9], 2, 1)
        assert session.run(matrix).tolist() == [[1.5], [9]]
