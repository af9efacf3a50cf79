"""Static and mutable lookup tables, and vocabulary files."""

import pytest

import graphlift.v1 as tf

lookup = tf.contrib.lookup


def run(fetch):
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        session.run(tf.tables_initializer())
        return session.run(fetch).tolist()


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "vocab").write_bytes(content)
        return str(tmp_path / "vocab")

    return write


def test_a_static_table_needs_its_initializer_and_its_key_type():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.5, 2.5]), -1)
    found = table.lookup(tf.constant([["b"], ["c"]]))
    assert (found.shape.as_list(), run(found), run(table.size())) == ([2, 1], [[2.5], [-1]], 2)
    assert run(table.lookup(tf.SparseTensor([[1]], ["a"], [2])).values) == [1.5]
    with tf.Session() as session, pytest.raises(tf.errors.FailedPreconditionError, match="not initialized"):
        session.run(found)
    with pytest.raises(TypeError, match="Signature mismatch"):
        table.lookup(tf.constant(1))


@pytest.mark.parametrize("content", [b"a b\nc\n", b"a b\r\nc\r\n", b"a b\nc"])
def test_line_ends_do_not_matter(write, content):
    table = lookup.index_to_string_table_from_file(write(content))
    assert run(table.lookup(tf.constant([0, 1, 2], tf.int64))) == [b"a b", b"c", b"UNK"]


@pytest.mark.parametrize(
    ("content", "warning"), [(b"\xef\xbb\xbfa", "byte order mark"), (b"a\rb", "CR alone")]
)
def test_suspect_bytes_are_kept_with_a_warning(write, content, warning, caplog, monkeypatch):
    monkeypatch.setattr(tf.get_logger(), "handlers", [caplog.handler])
    table = lookup.index_to_string_table_from_file(write(content))
    assert run(table.export()[1]) == [content]
    assert warning in caplog.text


def test_columns_and_vocab_size(write):
    path = write(b"7,x,a\n9,y,b\nignored\n")
    table = lookup.index_table_from_file(path, 0, 2, key_column_index=2, value_column_index=0, delimiter=",")
    assert run(table.lookup(tf.constant(["b", "x"]))) == [9, -1]


@pytest.mark.parametrize(
    ("content", "options", "error", "problem"),
    [
        (b"a\n\nb\n", {}, tf.errors.InvalidArgumentError, "empty line"),
        (b"a\na\n", {}, tf.errors.FailedPreconditionError, "different value for same key"),
        (b"a\n", {"vocab_size": 2}, tf.errors.InvalidArgumentError, "expected 2 but got 1"),
        (b"a\n", {"value_column_index": 1}, tf.errors.InvalidArgumentError, "number of columns"),
        (b"a\tb\n", {"value_column_index": 1}, tf.errors.InvalidArgumentError, "not a valid int64"),
    ],
)
def test_a_bad_vocabulary_is_refused(write, content, options, error, problem):
    with pytest.raises(error, match=problem):
        run(lookup.index_table_from_file(write(content), **options).size())


def test_unknown_keys_hash_to_ids_after_the_vocabulary():
    numbers = lookup.index_table_from_tensor([5, 6], 100, dtype=tf.int32)
    words = tf.lookup.StaticVocabularyTable(lookup.KeyValueTensorInitializer(["a"], [0], None, tf.int64), 100)
    bucket = run(tf.string_to_hash_bucket_fast("77", 100))
    assert run(numbers.lookup(tf.constant([6, 77]))) == [1, 2 + bucket]
    assert run(words.lookup(tf.constant(["a", "77"]))) == [0, 1 + bucket]
    assert run(words.size()) == 101


def test_a_mutable_table_changes_and_is_saved(tmp_path):
    table = lookup.MutableHashTable(tf.string, tf.int64, [-1, -1])
    found = table.lookup(tf.constant(["a", "b"]))
    with tf.Session() as session:
        session.run(table.insert(tf.constant(["a", "b"]), tf.constant([[1, 2], [3, 4]], tf.int64)))
        session.run(table.remove(tf.constant(["a", "c"])))
        assert session.run(found).tolist() == [[-1, -1], [3, 4]]
        path = tf.train.Saver().save(session, str(tmp_path / "model"))
    assert [name for name, _ in tf.train.list_variables(path)] == [
        "MutableHashTable-keys",
        "MutableHashTable-values",
    ]
    with tf.Session() as session:
        tf.train.Saver().restore(session, path)
        assert session.run(found).tolist() == [[-1, -1], [3, 4]]


def test_a_dense_table_has_vector_keys_and_survives_a_checkpoint(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, [0, 0], [0, 1], 4)
    keys = [[index, 2] for index in range(5)]
    with tf.Session() as session:
        session.run(table.insert(keys, [0.0, 1, 2, 3, 4]))
        prefix = tf.train.Saver().save(session, tmp_path / "table")
        assert [x.shape for x in session.run(table.export())] == [(8, 2), (8, 1)]
        with pytest.raises(tf.errors.InvalidArgumentError, match="deleted_key"):
            session.run(table.lookup([[0, 1]]))
    with tf.Session() as session:
        tf.train.Saver().restore(session, prefix)
        assert session.run(table.lookup([[4, 2], [2, 4]])).tolist() == [4, -1]
        assert session.run(table.size()) == 5


def test_a_dense_table_grows_before_an_insert_and_restores_its_number_of_buckets(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, -2, -3, 4)
    keys = tf.placeholder(tf.int64, [None])
    insert, buckets, saver = table.insert(keys, keys), tf.shape(table.export()[0])[0], tf.train.Saver([table])
    with tf.Session() as session:
        session.run(insert, {keys: [7, 7, 7, 7]})
        assert session.run(buckets) == 8
        prefix = saver.save(session, tmp_path / "table")
        session.run(insert, {keys: range(20)})
        assert session.run(buckets) == 32
        saver.restore(session, prefix)
        assert session.run([buckets, table.size()]) == [8, 1]
