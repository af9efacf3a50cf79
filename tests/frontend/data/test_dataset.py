import numpy as np
import pytest

import graphlift.v1 as tf

Dataset, more = tf.data.Dataset, tf.data.experimental
numbers, slices = Dataset.range, Dataset.from_tensor_slices
BAD = tf.errors.InvalidArgumentError


def failing(count=6):
    """Counts, and fails in the place of 2."""
    return numbers(count).map(lambda x: (tf.Assert(tf.not_equal(x, 2), [x]), x)[1])


def stop_at_two(x):
    return tf.py_func(lambda n: next(iter([n] * int(n != 2))), [x], tf.int64)


def twice(x):
    return Dataset.from_tensors(x).repeat(2)


def ragged():
    return slices([1, 3, 0, 2]).map(tf.range)


def sparse():
    return tf.SparseTensor([[0, 0], [0, 2], [2, 1]], [1, 2, 3], [3, 3])


def whole(window):
    return window.batch(9)


def uneven():
    yield 1
    yield [1, 2]
    yield 3
    raise KeyError("lost")


ELEMENTS = {
    "range": (lambda: numbers(5, 0, -2), [5, 3, 1]),
    "nested": (lambda: slices(([1, 2], {"a": ["x", "y"]})).batch(2), [([1, 2], {"a": [b"x", b"y"]})]),
    "strings": (lambda: numbers(2).map(tf.as_string).batch(2), [[b"0", b"1"]]),
    "batch over epochs": (lambda: slices([0, 1, 2]).repeat(2).batch(4), [[0, 1, 2, 0], [1, 2]]),
    "drop remainder": (lambda: slices([0, 1, 2]).batch(2, True), [[0, 1]]),
    "empty for ever": (lambda: numbers(0).repeat(), []),
    "skip shard take": (lambda: numbers(20).skip(2).shard(3, 1).take(2), [3, 6]),
    "filter": (lambda: numbers(4).filter(lambda x: x > 1).concatenate(numbers(1)), [2, 3, 0]),
    "enumerate": (lambda: numbers(2).enumerate(5), [(5, 0), (6, 1)]),
    "unbatch": (lambda: numbers(3).batch(2).unbatch(), [0, 1, 2]),
    "padded": (lambda: ragged().padded_batch(2, [None], 7), [[[0, 7, 7], [0, 1, 2]], [[7, 7], [0, 1]]]),
    "window": (lambda: numbers(7).window(3, 2, 2).flat_map(whole), [[0, 2, 4], [2, 4, 6], [4, 6], [6]]),
    "reduce": (lambda: numbers(5).window(2).map(lambda w: w.reduce(np.int64(0), tf.add)), [1, 5, 4]),
    "interleave": (
        lambda: slices(np.int64([1, 3, 0, 2])).interleave(lambda n: numbers(10 * n, 11 * n), 2),
        [10, 30, 31, 32, 20, 21],
    ),
    "list of datasets": (
        lambda: slices([numbers(2), numbers(5, 8)]).interleave(lambda d: d, 2),
        [0, 5, 1, 6, 7],
    ),
    "sparse": (lambda: slices(sparse()).skip(1).batch(2), [([[1, 1]], [3], [2, 3])]),
    "to sparse": (
        lambda: ragged().skip(2).apply(more.dense_to_sparse_batch(2, [4])),
        [([[1, 0], [1, 1]], [0, 1], [2, 4])],
    ),
    "group by window": (
        lambda: numbers(8).apply(more.group_by_window(lambda x: 1 - x % 2, lambda _, w: whole(w), 3)),
        [[0, 2, 4], [1, 3, 5], [7], [6]],
    ),
    "buckets": (
        lambda: ragged().apply(more.bucket_by_sequence_length(tf.size, [2], [2, 2])),
        [[[0], [0]], [[0, 1, 2], [0, 1, 0]]],
    ),
    "group by reducer": (
        lambda: numbers(5).apply(
            more.group_by_reducer(lambda x: x % 2, more.Reducer(tf.identity, tf.add, tf.negative))
        ),
        [-6, -5],
    ),
    "growing scan": (
        lambda: numbers(3).apply(more.scan(np.int64([7]), lambda s, x: (tf.concat([s, [x]], 0), s))),
        [[7], [7, 0], [7, 0, 1]],
    ),
    "counter": (lambda: more.Counter(3, -2).apply(more.take_while(lambda x: x > -2)), [3, 1, -1]),
    "unique": (lambda: slices([1, 2, 1]).apply(more.unique()), [1, 2]),
    "choose": (
        lambda: more.choose_from_datasets([numbers(1), numbers(5, 7)], slices(np.int64([1, 0, 0, 1]))),
        [5, 0, 6],
    ),
    "sample": (lambda: more.sample_from_datasets([numbers(2), numbers(5, 7)], [0.0, 1.0]), [5, 6]),
    "error in prefetch": (lambda: failing(4).prefetch(2), [0, 1, BAD, 3]),
    "error in batch": (lambda: failing().batch(2), [[0, 1], BAD, [4, 5]]),
    "error in padded batch": (lambda: failing().padded_batch(2, []), [[0, 1], BAD, [3, 4], [5]]),
    "error in take": (lambda: failing().take(3), [0, 1, BAD, 3]),
    "error in zip": (lambda: Dataset.zip((failing(4), numbers(9))), [(0, 0), (1, 1), BAD, (3, 2)]),
    "error in cache": (lambda: failing(3).cache().repeat(2), [0, 1, BAD, 0, 1]),
    "error in interleave": (lambda: failing(5).interleave(twice, 2), [0, 1, 0, 1, BAD, 3, 4, 3, 4]),
    "a failed input holds a parallel place": (
        lambda: failing(5).apply(more.parallel_interleave(twice, 2)),
        [0, 1, 0, 1, BAD, 3, 3, 4, 4],
    ),
    "an error takes a parallel turn": (
        lambda: numbers(2).interleave(lambda _: failing(4), 2, num_parallel_calls=2),
        [0, 0, 1, 1, BAD, BAD, 3, 3],
    ),
    "map may stop": (lambda: numbers(4).map(stop_at_two), [0, 1]),
    "scan may not stop": (
        lambda: numbers(4).apply(more.scan(0, lambda s, x: (s, stop_at_two(x)))),
        [0, 1, BAD, 3],
    ),
    "flat_map may not stop": (
        lambda: numbers(1, 4).flat_map(lambda x: twice(stop_at_two(x))),
        [1, 1, BAD, 3, 3],
    ),
    "ignored error": (lambda: failing(4).apply(more.ignore_errors()), [0, 1, 3]),
    "unequal shapes": (lambda: ragged().take(3).batch(2), [BAD, [[]]]),
    "generator": (lambda: Dataset.from_generator(uneven, tf.int32, []), [1, BAD, 3, tf.errors.UnknownError]),
}


@pytest.mark.parametrize("name", ELEMENTS)
def test_elements(name, drain):
    build, expected = ELEMENTS[name]
    assert drain(build()) == expected


@pytest.mark.parametrize(
    "build, error",
    [
        (lambda: slices(([1, 2], [1])), ValueError),
        (lambda: numbers(2).filter(lambda x: x), ValueError),
        (lambda: numbers(2).flat_map(lambda x: x), TypeError),
        (lambda: Dataset.zip([numbers(2)]), TypeError),
        (lambda: numbers(2).concatenate(slices([1.0])), TypeError),
        (lambda: ragged().padded_batch(2, [None, None]), ValueError),
        (lambda: numbers(tf.placeholder(tf.int64, [])).make_one_shot_iterator(), ValueError),
    ],
)
def test_misuse_fails_while_building(build, error):
    with pytest.raises(error):
        build()


def test_specs_follow_the_transformations():
    dataset = slices({"x": np.zeros([3, 2], np.float32), "s": sparse()}).batch(2, True)
    assert dataset.element_spec == {"x": tf.TensorSpec([2, 2]), "s": tf.SparseTensorSpec([2, 3], tf.int32)}
    assert dataset.output_classes == {"x": tf.Tensor, "s": tf.SparseTensor}
    assert dataset.make_one_shot_iterator().get_next()["s"].shape == [2, 3]


@pytest.mark.parametrize("reshuffle", [True, False])
def test_a_seeded_shuffle_repeats_after_initializing(reshuffle, session, drain):
    tf.set_random_seed(3)
    noisy = (
        numbers(30).shuffle(30, None, reshuffle).repeat(2).batch(30).map(lambda x: (x, tf.random_uniform([])))
    )
    iterator, passes = noisy.make_initializable_iterator(), []
    element = iterator.get_next()
    for _ in range(2):
        session.run(iterator.initializer)
        passes.append(drain(element))
    (first, _), (second, _) = passes[0]
    assert passes[0] == passes[1]
    assert first != sorted(first) == sorted(second) == list(range(30))
    assert (first != second) == reshuffle


def test_a_file_cache_holds_only_whole_passes(tmp_path, drain):
    def cached(rows):
        return Dataset.zip((slices(rows), slices(sparse()))).cache(str(tmp_path / "cache"))

    assert len(drain(cached(["a", "b", "c"]).take(1))) == 1
    assert not list(tmp_path.iterdir())
    written = drain(cached(["d", "e", "f"]))
    assert written[2] == (b"f", ([[1]], [3], [3]))
    assert drain(cached(["x"])) == written


def test_cardinality(session):
    datasets = [numbers(7).batch(2).repeat(2).skip(1), numbers(1).repeat(), numbers(1).filter(lambda x: True)]
    assert session.run(list(map(more.cardinality, datasets))) == [7, -1, -2]


def test_options_merge_along_a_pipeline():
    options = tf.data.Options()
    options.experimental_deterministic = False
    dataset = numbers(1).with_options(options).repeat()
    assert dataset.options() == options
    options.experimental_deterministic = True
    with pytest.raises(ValueError, match="experimental_deterministic"):
        dataset.with_options(options)


def test_a_padded_size_below_minus_one_is_an_error(session):
    sizes = tf.placeholder(tf.int64, [1])
    iterator = ragged().padded_batch(2, sizes).make_initializable_iterator()
    with pytest.raises(BAD, match="-1 or more"):
        session.run(iterator.initializer, {sizes: [-2]})
