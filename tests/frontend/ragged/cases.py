"""Ragged expressions whose values, ragged ranks and dtypes were recorded from TensorFlow 1.15."""

import numpy as np


def _indexing(tf, x, deep, pairs):
    return [
        x[2],
        x[-1, 0],
        x[1:],
        x[::-2],
        x[:, 1:],
        x[:, -2:],
        x[None],
        x[:, None],
        deep[0],
        deep[..., :1],
        deep[2, 1],
        pairs[..., 1],
        pairs[:, :, None],
    ]


def _conversion(tf, x, deep, pairs):
    dense, rows = np.int32([[5, 0, 7], [0, 0, 0], [1, 0, 0]]), tf.RaggedTensor
    sparse = deep.to_sparse()
    return [
        deep.to_tensor(-1),
        pairs.to_tensor([8, 9]),
        sparse.indices,
        sparse.dense_shape,
        pairs.bounding_shape(),
        rows.from_sparse(x.to_sparse()),
        rows.from_tensor(dense, padding=0),
        rows.from_tensor(dense, [9, -1, 2]),
        rows.from_tensor(dense[None], ([3], [1, 3, 0])),
        rows.from_value_rowids([4, 5, 6], [0, 2, 2], 4),
        deep.row_lengths(2),
        pairs.row_lengths(2),
        tf.ragged.range([0, 7, 3], [3, 1, 3], [2, -4, 1]),
        tf.ragged.constant([]),
        tf.ragged.constant([[], [[]]]),
        tf.ragged.constant([[1, 2]], ragged_rank=0),
    ]


def _arithmetic(tf, x, deep, pairs):
    column = tf.constant([[10], [20], [30], [40]])
    return [
        -x,
        7 - x,
        x / 2,
        x > 2,
        column * x,
        x + tf.identity(x),
        pairs + [100, 200],
        tf.maximum(deep, [[[3]], [[0]], [[5]]]),
        x + np.int32([[[1]], [[2]]]),
        tf.cast(x, tf.float32),
        tf.add_n([x, x]),
        tf.clip_by_value(x, 2, 4),
        tf.one_hot(x, 2),
    ]


def _reductions(tf, x, deep, pairs):
    return [
        tf.reduce_sum(x),
        tf.reduce_max(x, 1),
        tf.reduce_mean(x, 0),
        tf.reduce_sum(deep, 0),
        tf.reduce_prod(deep, 1),
        tf.reduce_min(deep, -1),
        tf.reduce_sum(pairs, [0, 2]),
        tf.reduce_all(x > 1, 1),
        tf.reduce_any(x > 4, 0),
        tf.unsorted_segment_sum(x, [1, 1, 1, 0], 3),
        tf.size(pairs),
        tf.rank(pairs),
    ]


def _joining(tf, x, deep, pairs):
    return [
        tf.concat([x, [[0]]], 0),
        tf.concat([x, x[:, :1]], 1),
        tf.concat([deep, deep], -1),
        tf.concat([pairs, pairs], 2),
        tf.stack([x, x[:1]]),
        tf.stack([x, -x], 1),
        tf.stack([x, -x], 2),
        tf.ragged.stack([[[1]], [[2, 3]]]),
        tf.tile(deep, [2, 1, 2]),
        tf.tile(pairs, [1, 2, 2]),
        tf.expand_dims(x, 1),
        tf.expand_dims(x, -1),
        tf.squeeze(x[:1], [0]),
    ]


def _selection(tf, x, deep, pairs):
    picks = tf.ragged.constant([[2, 0], [], [1], [0, 0]])
    return [
        tf.gather(deep, [2, 0, 2]),
        tf.gather(x, [[3], [0]]),
        tf.gather(x, 0),
        tf.gather([7, 8, 9], picks),
        tf.gather_nd(deep, [[2, 1], [0, 0]]),
        tf.batch_gather(x, picks),
        tf.ragged.boolean_mask(deep, deep > 2),
        tf.ragged.boolean_mask(x, [True, False, False, True]),
        tf.where(deep > 2),
        tf.where(x > 2, x, -x),
        tf.where([True, True, False, False], x, picks),
        tf.ragged.stack_dynamic_partitions(x, [2, 0, 2, 0], 3),
    ]


def _strings(tf, *_):
    text, strings = ["né  à ☃", "", "x"], tf.strings
    words = strings.split(text, result_type="RaggedTensor")
    return [
        words,
        strings.split("a b", result_type="RaggedTensor"),
        strings.split([["a,b"], [","]], ",").indices,
        strings.bytes_split([["ab"], [""]]),
        strings.length(words),
        strings.reduce_join(words, 1, separator="+"),
        strings.ngrams(words, 4, preserve_short_sequences=True),
        strings.ngrams([["a", "b", "c"]], 2),
        *strings.unicode_decode_with_offsets([b"a\xe2\x82b\xc3\xa9"], "UTF-8"),
        strings.unicode_split(text, "UTF-8"),
        strings.unicode_encode([[97, 0xD800, 0xFFFF, 0x2603]], "UTF-8"),
        strings.unicode_decode(b"\x01\xffz", "UTF-8", "ignore", 63, True),
    ]


def cases(tf):
    groups = _indexing, _conversion, _arithmetic, _reductions, _joining, _selection, _strings
    return {group.__name__[1:]: group for group in groups}


def observe(tf, case):
    x = tf.ragged.constant([[1, 2, 3], [], [4, 5], [6]])
    deep = tf.ragged.constant([[[1, 2], [3]], [], [[], [4, 5, 6]]])
    pairs = tf.ragged.constant([[[1, 2], [3, 4]], [], [[5, 6]]], ragged_rank=1)
    results = case(tf, x, deep, pairs)
    with tf.Session() as session:
        values = [v.to_list() if hasattr(v, "to_list") else v.tolist() for v in session.run(results)]
    return [
        f"{r.dtype.name} {r.shape.rank} {getattr(r, 'ragged_rank', 0)} {v}" for r, v in zip(results, values)
    ]
