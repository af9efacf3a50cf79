"""Feature columns. Hashes, names and orders are those that TensorFlow 1.15 gives."""

import re

import numpy as np
import pytest

import graphlift.v1 as tf

fc, layers = tf.feature_column, tf.contrib.layers
TABLE = np.array([[1, 2], [3, 5], [7, 11]], np.float32)
WORDS = fc.categorical_column_with_vocabulary_list("w", ["a", "b", "c"])
IDS = fc.categorical_column_with_identity("i", 3)


def started():
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    return session


def sparse(rows, blank):
    rows = np.array(rows)
    return tf.SparseTensorValue(np.argwhere(rows != blank), rows[rows != blank], rows.shape)


def embedded(column, **options):
    return fc.embedding_column(column, 2, initializer=tf.constant_initializer(TABLE), **options)


def names():
    return sorted(variable.op.name for variable in tf.global_variables())


@pytest.mark.parametrize("form", [lambda rows, blank: rows, sparse], ids=["dense", "sparse"])
def test_pooling_skips_missing_and_unknown_values_and_bad_weights(form):
    features = {
        "w": form([["a", "c", "?"], ["", "", ""], ["b", "a", ""]], ""),
        "k": form([[1.0, 3.0, 9.0], [0.0, 0.0, 0.0], [2.0, -1.0, 0.0]], 0),
    }
    features["k"] = tf.cast(tf.convert_to_tensor_or_sparse_tensor(features["k"]), tf.float32)
    weighted = fc.weighted_categorical_column(WORDS, "k")
    expected = {
        fc.indicator_column(WORDS): [[1, 0, 1], [0, 0, 0], [1, 1, 0]],
        fc.indicator_column(weighted): [[1, 0, 3], [0, 0, 0], [-1, 2, 0]],
        embedded(WORDS): [[4, 6.5], [0, 0], [2, 3.5]],
        embedded(weighted, combiner="sum"): [[22, 35], [0, 0], [5, 8]],
        embedded(weighted, combiner="sqrtn"): [[22 / 10**0.5, 35 / 10**0.5], [0, 0], [3, 5]],
    }
    outputs = [fc.input_layer(features, [column]) for column in expected]
    for found, wanted in zip(started().run(outputs), expected.values()):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


def test_columns_are_joined_in_the_order_of_their_names():
    x = fc.numeric_column("x", 2, normalizer_fn=lambda x: x - 1)
    columns = [fc.bucketized_column(x, [0, 1]), x, fc.indicator_column(IDS)]
    found = started().run(fc.input_layer({"x": [[np.nan, 1.0]], "i": [2]}, columns))
    np.testing.assert_array_equal(found, [[0, 0, 1, np.nan, 0, 0, 0, 1, 0, 1, 0]])


def test_crosses_have_tensorflows_hash_and_order():
    pair = [tf.constant([["a", "b"]]), tf.constant([[3]], tf.int64)]
    words = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], ["p", "q", "r"], [3, 2])
    whole, small, joined = started().run(
        [
            tf.sparse.cross_hashed(pair),
            tf.sparse.cross_hashed(pair, 1000),
            tf.sparse.cross([tf.constant([[3, 4], [5, 6], [7, 8]]), words]),
        ]
    )
    assert whole.values.tolist() == [9216350530976061679, 9204035953345268157]
    assert small.values.tolist() == [486, 964]
    assert b" ".join(joined.values) == b"p_X_3 p_X_4 q_X_3 q_X_4 r_X_7 r_X_8"
    assert joined.indices[-1].tolist() == [2, 1] and joined.dense_shape.tolist() == [3, 4]


def test_a_crossed_column_gives_the_same_ids_for_dense_and_sparse_features():
    rows, column = [["a", "?"], ["", "c"], ["", ""]], fc.indicator_column(fc.crossed_column(["s", WORDS], 7))
    outputs = [fc.input_layer({"w": w, "s": ["x", "", "y"]}, [column]) for w in (rows, sparse(rows, ""))]
    from_dense, from_sparse = started().run(outputs)
    assert from_dense.sum(1).tolist() == [2, 1, 0]
    np.testing.assert_array_equal(from_dense, from_sparse)


def test_contrib_columns_have_their_own_order_and_cross():
    keys, hashed = (
        layers.sparse_column_with_keys("v", ["x", "y"]),
        layers.sparse_column_with_hash_bucket("h", 10),
    )
    real = layers.real_valued_column("r1")
    buckets, modulo = (
        layers.bucketized_column(real, [0, 1]),
        layers.sparse_column_with_integerized_feature("i", 5),
    )
    features = {"r1": [[0.5]], "h": [["a"]], "v": [["x"]], "i": [[7]]}
    columns = [real, layers.one_hot_column(keys), layers.one_hot_column(modulo), buckets]
    cross = layers.one_hot_column(layers.crossed_column([keys, hashed, buckets], 10**6))
    outputs = [layers.input_from_feature_columns(features, group) for group in (columns, [cross])]
    joined, crossed = started().run(outputs)
    assert joined.tolist() == [[0, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0.5]]
    assert crossed.argmax() == 672562


def test_variables_have_tensorflows_names():
    shared = fc.shared_embedding_columns([IDS, fc.categorical_column_with_identity("j", 3)], 2)
    features, layer = {"i": [1], "j": [2], "w": ["a"]}, tf.keras.layers.DenseFeatures([embedded(WORDS)])
    fc.input_layer(features, [*shared, embedded(WORDS)])
    for _ in range(2):
        fc.linear_model(features, [WORDS])
        layer(features)
    assert names() == [
        "dense_features/w_embedding/embedding_weights",
        "input_layer/i_j_shared_embedding/embedding_weights",
        "input_layer/w_embedding/embedding_weights",
        "linear_model/bias_weights",
        "linear_model/w/weights",
        "linear_model_1/bias_weights",
        "linear_model_1/w_1/weights",
    ]
    assert len(layer.trainable_weights) == 1


def test_sequences_are_padded_and_measured():
    columns = [
        embedded(fc.sequence_categorical_column_with_identity("i", 3)),
        fc.sequence_numeric_column("x", default_value=7),
    ]
    features = {"i": sparse([[2, 0], [1, -1], [-1, -1]], -1), "x": sparse([[4, 5], [6, 0], [0, 0]], 0)}
    outputs = tf.contrib.feature_column.sequence_input_layer(features, columns)
    steps, lengths = started().run(outputs)
    assert steps.tolist() == [[[7, 11, 4], [1, 2, 5]], [[3, 5, 6], [0, 0, 7]], [[0, 0, 7], [0, 0, 7]]]
    assert lengths.tolist() == [2, 1, 0]


def test_the_gradient_has_one_slice_for_each_id_and_leaves_other_rows_alone():
    loss = tf.reduce_sum(fc.input_layer({"i": [[1, 1, 1], [2, -1, -1]]}, [embedded(IDS, combiner="sum")]))
    (table,) = tf.trainable_variables()
    norm, train = tf.global_norm(tf.gradients(loss, table)), tf.train.FtrlOptimizer(0.1).minimize(loss)
    session = started()
    assert session.run([norm, train])[0] == pytest.approx(20**0.5)
    assert (session.run(table) == TABLE).all(1).tolist() == [True, False, False]


def test_a_changing_number_of_ids_compiles_once_and_is_still_checked():
    ids, random = tf.sparse_placeholder(tf.int64), np.random.default_rng(0)
    train = tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(fc.linear_model({"i": ids}, [IDS])))
    session = started()
    for count in range(8, -1, -1):
        rows = np.full((8, count + 1), -1)
        rows[:count, 0] = random.integers(0, 3, count)
        session.run(train, {ids: sparse(rows, -1)})
    assert re.findall(r"compiled (\d+)", session.describe_plan(train, {ids: sparse(rows, -1)})) == ["1"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="exceeds number of buckets"):
        session.run(train, {ids: sparse([[3]], -1)})


def test_a_split_table_compiles_once_for_all_batches_that_use_the_same_parts():
    ids = tf.placeholder(tf.int64, [None])
    with tf.variable_scope("split", partitioner=tf.fixed_size_partitioner(2)):
        loss = tf.reduce_sum(fc.linear_model({"i": ids}, [IDS]))
    train, session = tf.train.GradientDescentOptimizer(1.0).minimize(loss), started()
    for batch in ([0, 2, 2, 2], [0, 0, 1, 2], [1, 1, 2, 2]):
        session.run(train, {ids: batch})
    assert set(re.findall(r"compiled (\d+)", session.describe_plan(train, {ids: batch}))) == {"1"}
    assert np.concatenate(session.run(tf.trainable_variables()[:2])).tolist() == [[-3], [-3], [-6]]


def test_tables_come_from_files(tmp_path):
    with tf.Graph().as_default():
        tf.get_variable("old", initializer=TABLE)
        tf.train.Saver().save(started(), str(tmp_path / "model"))
    (tmp_path / "words").write_bytes(b"c\r\nb\r\na")
    words = fc.categorical_column_with_vocabulary_file("w", tmp_path / "words")
    column = fc.embedding_column(words, 2, ckpt_to_load_from=str(tmp_path), tensor_name_in_ckpt="old")
    with tf.variable_scope("split", partitioner=tf.fixed_size_partitioner(2)):
        output = fc.input_layer({"w": ["a", "c"]}, [column])
    assert started().run(output).tolist() == [[7, 11], [1, 2]]


def test_the_parsing_spec_covers_what_the_columns_need():
    buckets = fc.bucketized_column(fc.numeric_column("x", 2, default_value=1), [0])
    columns = [fc.crossed_column([buckets, "s"], 5), fc.weighted_categorical_column(IDS, "k")]
    assert fc.make_parse_example_spec(columns) == {
        "x": tf.FixedLenFeature((2,), tf.float32, (1, 1)),
        "s": tf.VarLenFeature(tf.string),
        "i": tf.VarLenFeature(tf.int64),
        "k": tf.VarLenFeature(tf.float32),
    }


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fc.input_layer({"i": [1]}, [IDS]), "must be a _DenseColumn"),
        (lambda: fc.linear_model({"i": [1]}, [IDS, IDS]), "Duplicate feature column name"),
        (lambda: fc.linear_model({"j": [1]}, [IDS]), "Feature i is not in features"),
        (lambda: fc.linear_model({"w": [1]}, [WORDS]), "dtype must be compatible"),
        (lambda: fc.linear_model({"w": ["a"], "i": [1, 2]}, [WORDS, IDS]), "Batch size"),
        (lambda: fc.input_layer({"i": [[[1], [2]]]}, [embedded(IDS)]), "one list for each example"),
        (lambda: fc.bucketized_column(fc.numeric_column("x"), [1, 1]), "sorted list"),
        (lambda: fc.numeric_column("x", 2, default_value=[1, 2, 3]), "shape of default_value"),
        (lambda: fc.shared_embedding_columns([IDS, WORDS], 2), "same type"),
    ],
)
def test_misuse_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_linear_model_lists_coefficients_before_the_embedding():
    column = tf.feature_column.embedding_column(
        tf.feature_column.categorical_column_with_identity("id", 5), 2
    )
    found = {}
    tf.feature_column.linear_model({"id": [[1]]}, [column], cols_to_vars=found)
    assert [variable.shape for variable in found[column]] == [[2, 1], [5, 2]]
