import gzip

import pytest

import graphlift.v1 as tf

more = tf.data.experimental
BAD = tf.errors.InvalidArgumentError


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return save


def test_text_lines_lose_carriage_returns_and_keep_the_rest(saved, drain):
    content, lines = b"\xef\xbb\xbfa\rb\r\n\r\n \xe9\nlast", [b"\xef\xbb\xbfab", b"", b" \xe9", b"last"]
    assert drain(tf.data.TextLineDataset(saved(content))) == lines
    assert drain(tf.data.TextLineDataset(saved(gzip.compress(content)), "GZIP")) == lines


def test_a_missing_file_is_never_passed_over(tmp_path, drain):
    dataset = tf.data.TextLineDataset(str(tmp_path / "absent")).apply(more.ignore_errors())
    assert drain(dataset, 2) == [tf.errors.NotFoundError] * 2


def test_files_are_listed_and_read_in_parallel(saved, tmp_path, drain):
    saved(b"c\n", "2.txt")
    saved(b"a\nb\n", "1.txt")
    names = tf.data.Dataset.list_files(str(tmp_path / "*.txt"), shuffle=False)
    assert drain(tf.data.TextLineDataset(names, num_parallel_reads=2)) == [b"a", b"c", b"b"]
    assert drain(tf.data.Dataset.list_files(str(tmp_path / "*.csv")), 1) == [BAD]


def test_a_damaged_record_file_is_followed_by_the_next(saved, tmp_path, session, drain):
    path = tmp_path / "whole"
    session.run(more.TFRecordWriter(str(path)).write(tf.data.Dataset.from_tensor_slices(["a", "b"])))
    dataset = tf.data.TFRecordDataset([saved(path.read_bytes()[:-1]), str(path)])
    assert drain(dataset) == [b"a", tf.errors.DataLossError, b"a", b"b"]


def test_fixed_length_records_must_fill_the_file(saved, drain):
    path = saved(b"HaabbFF")
    assert drain(tf.data.FixedLengthRecordDataset(path, 2, 1, 2)) == [b"aa", b"bb"]
    assert drain(tf.data.FixedLengthRecordDataset(path, 3, 1, 2), 1) == [BAD]


def test_csv_rows_with_quotes_defaults_and_faults(saved, drain):
    path = saved(b'a,b\r\n1,"x,\r\n""y"\r2,NA\n\n3,z,z\n5,a"b\nx,\n 4 ,q\n9,"open')
    dataset = more.CsvDataset(path, [tf.int32, "d"], header=True, na_value="NA")
    assert drain(dataset) == [(1, b'x,\r\n"y'), (2, b"d"), BAD, BAD, BAD, BAD, (4, b"q"), BAD]


def test_csv_columns_get_names_and_types_from_the_file(saved, drain):
    path = saved(b"a,b,c,d\n1,2.5,x,0\n3000000000,,y,0\n")
    dataset = more.make_csv_dataset(
        path, 2, label_name="c", select_columns=["c", 0, 1], num_epochs=1, shuffle=False
    )
    assert dataset.output_types == ({"a": tf.int64, "b": tf.float32}, tf.string)
    assert drain(dataset) == [({"a": [1, 3000000000], "b": [2.5, 0]}, [b"x", b"y"])]


def test_examples_are_read_in_batches(tmp_path, drain):
    path = str(tmp_path / "examples")
    with tf.io.TFRecordWriter(path) as writer:
        for n in range(3):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(n)
            writer.write(example.SerializeToString())
    features = {"n": tf.FixedLenFeature([], tf.int64)}
    dataset = more.make_batched_features_dataset(path, 2, features, num_epochs=1, shuffle=False)
    assert drain(dataset) == [{"n": [0, 1]}, {"n": [2]}]


def test_records_parsed_one_by_one_and_batched(drain):
    def record(*values):
        example = tf.train.Example()
        example.features.feature["n"].int64_list.value.extend(values)
        return example.SerializeToString()

    def parse(serialized):
        features = {"n": tf.FixedLenFeature([2], tf.int64)}
        return tf.cast(tf.parse_single_example(serialized, features)["n"], tf.float32)

    records = tf.data.Dataset.from_tensor_slices([record(1, 2), record(3, 4), record(5), b"", record(6, 7)])
    assert drain(records.map(parse).batch(2)) == [[[1, 2], [3, 4]], BAD, [[6, 7]]]
