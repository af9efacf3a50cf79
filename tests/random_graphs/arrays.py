"""Recipes for ops that move entries about, and for strings and sparse tensors."""

import numpy as np

from tests.random_graphs.recipes import COMPLEX, EVERY, INDEX, NUMBERS, REAL, SIGNED, WIDE, collector

RECIPES = []
recipe = collector(RECIPES)
COMMON = (*SIGNED, "complex64", "uint8", "bool", "string")


def shuffled(g, values):
    return g.random.sample(list(values), len(values))


@recipe("reshape", EVERY)
def _(f, g):
    shape = g.shape(1)
    wanted = shuffled(g, shape + [1] * g.between(0, 1))
    if g.chance():
        wanted[g.axis(wanted)] = -1
    return f(g.x(shape), g.given(wanted))


@recipe("transpose", EVERY)
def _(f, g):
    shape = g.shape(1, 4)
    order = g.given(shuffled(g, range(len(shape)))) if g.chance(0.7) else None
    return f(g.x(shape), order, conjugate=g.chance(0.3))


@recipe("expand_dims", EVERY)
def _(f, g):
    shape = g.shape()
    return f(g.x(shape), g.given(g.axis([*shape, 1])))


@recipe("squeeze", EVERY)
def _(f, g):
    shape = shuffled(g, [*g.shape(), 1])
    return f(g.x(shape), g.pick(None, [shape.index(1)], [g.axis(shape)]))


@recipe("concat", EVERY)
def _(f, g):
    shape = g.shape(1)
    axis, parts = g.axis(shape), []
    for _ in range(g.between(1, 3)):
        shape[axis] = g.size()
        parts.append(g.x(shape))
    return f(parts, g.given(axis))


@recipe("stack", EVERY)
def _(f, g):
    shape = g.shape(0, 2)
    return f([g.x(shape) for _ in range(g.between(1, 3))], g.axis([*shape, 1]))


@recipe("unstack", COMMON)
def _(f, g):
    shape = g.shape(1)
    axis = g.axis(shape)
    return f(g.x(shape), shape[axis], axis)


@recipe("split", COMMON)
def _(f, g):
    shape, sizes = g.shape(1), g.shape(2, 3)
    axis = g.axis(shape)
    shape[axis] = g.pick(sum(sizes), sum(sizes), 4)
    return f(g.x(shape), g.pick(2, sizes, [-1, *sizes[1:]]) if shape[axis] == sum(sizes) else 2, axis)


@recipe("slice", EVERY)
def _(f, g):
    shape = g.shape(1)
    begin = [g.between(0, n) for n in shape]
    size = [g.between(-1, n - start) for n, start in zip(shape, begin)]
    return f(g.x(shape), g.given(begin), g.given(size))


@recipe("Tensor.__getitem__ Tensor.__getitem__ Tensor.__getitem__", EVERY)
def _(f, g):
    def bound():
        return None if g.chance(0.4) else g.given(g.between(-5, 5))

    shape, key = g.shape(1), []
    for n in shape[: g.between(1, len(shape))]:
        key += [None] * g.chance(0.15)
        is_index = g.chance(0.3)
        key.append(
            g.given(g.between(-n, n)) if is_index else slice(bound(), bound(), g.pick(None, 2, -1, -2))
        )
    return f(g.x(shape), tuple([Ellipsis] * g.chance(0.2) + key))


@recipe("tile", COMMON)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), g.given([g.pick(0, 1, 1, 2, 2, 3) for _ in shape]))


@recipe("broadcast_to", COMMON)
def _(f, g):
    shape = g.shape(1, empty=False)
    return f(g.x(g.broadcastable(shape)), g.given(shape))


@recipe("fill", EVERY)
def _(f, g):
    return f(g.given(g.shape(1)), g.x([]))


@recipe("pad pad", NUMBERS)
def _(f, g):
    mode = g.pick("CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC")
    shape = g.shape(1, empty=mode == "CONSTANT")
    widths = [[g.between(0, n - (mode == "REFLECT")) for _ in range(2)] for n in shape]
    return f(g.x(shape), g.given(widths), mode, constant_values=g.pick(0, 2) if mode == "CONSTANT" else 0)


@recipe("reverse", COMMON)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), g.given([g.axis(shape)]))


@recipe("roll", SIGNED)
def _(f, g):
    shape = g.shape(1, empty=False)
    return f(g.x(shape), g.given(g.between(-5, 5)), g.given(g.axis(shape)))


@recipe("reverse_sequence", SIGNED)
def _(f, g):
    shape = g.shape(2, empty=False)
    sequence, batch = shuffled(g, range(len(shape)))[:2]
    return f(g.x(shape), g.indices([shape[batch]], shape[sequence] + 1), sequence, batch)


@recipe("gather gather", EVERY)
def _(f, g):
    shape = g.shape(1, empty=False)
    axis = g.pick(0, g.axis(shape))
    return f(g.x(shape), g.indices(g.shape(0, 2), shape[axis]), axis=axis)


@recipe("gather", SIGNED)
def _(f, g):
    shape = g.shape(2, empty=False)
    indices = g.tf.reshape(g.indices([shape[0], 2], shape[1]) % shape[1], [shape[0], 2])
    return f(g.tf.reshape(g.x(shape), shape), indices, axis=1, batch_dims=1)


@recipe("gather_nd", COMMON)
def _(f, g):
    shape = g.shape(1, empty=False)
    depth = g.between(1, len(shape))
    return f(g.x(shape), g.indices([*g.shape(0, 2), depth], min(shape[:depth])))


@recipe("scatter_nd tensor_scatter_add tensor_scatter_sub tensor_scatter_update", WIDE + INDEX)
def _(f, g):
    shape, count = g.shape(1, empty=False), g.size()
    depth = g.between(1, len(shape))
    indices, updates = g.indices([count, depth], min(shape[:depth]), "int32"), g.x([count, *shape[depth:]])
    return f(indices, updates, g.given(shape)) if f is g.tf.scatter_nd else f(g.x(shape), indices, updates)


@recipe("one_hot", SIGNED)
def _(f, g):
    shape, depth = g.shape(0, 2), g.size()
    on, off = (g.x([]), g.x([])) if g.chance() else (None, None)
    indices = g.indices(shape, depth + 1, low=-1)
    return f(indices, g.given(depth), on, off, g.between(-1, len(shape)), g.tf.as_dtype(g.dtype))


@recipe("where", COMMON)
def _(f, g):
    shape = g.shape()
    return f(g.x(g.pick(shape, shape, shape[:1]), "bool"), g.x(shape), g.x(shape))


@recipe("where_v2", COMMON)
def _(f, g):
    shape = g.shape()
    return f(g.x(g.broadcastable(shape), "bool"), g.x(g.broadcastable(shape)), g.x(g.broadcastable(shape)))


@recipe("where", ("bool", "float32", "int32"))
def _(f, g):
    return f(g.x())


@recipe("boolean_mask", COMMON)
def _(f, g):
    shape = g.shape(1)
    masked = shape[: g.between(1, len(shape))]
    return f(g.x(shape), g.tf.reshape(g.x(masked, "bool"), masked))


@recipe("unique unique_with_counts", (*WIDE, *INDEX, "string"))
def _(f, g):
    return f(g.x([g.between(0, 8)], domain="finite"))


@recipe("setdiff1d", INDEX)
def _(f, g):
    return f(g.x([g.between(0, 6)]), g.x([g.size()]))


@recipe("sequence_mask", ("bool", "float32", "int32"))
def _(f, g):
    return f(g.indices(g.shape(1, 2, empty=False), 5), g.pick(None, 3), g.tf.as_dtype(g.dtype))


@recipe("dynamic_partition", SIGNED)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), g.indices(shape[: g.between(1, len(shape))], 2, "int32"), 2)


@recipe("dynamic_stitch", SIGNED)
def _(f, g):
    order, rest = shuffled(g, range(4)), g.shape(0, 1, empty=False)
    return f([g.given(order[:3]), g.given(order[2:])], [g.x([3, *rest]), g.x([2, *rest])])


# NaN has no place in an order, and where TensorFlow puts it depends on its position.
@recipe("nn.top_k", REAL)
def _(f, g):
    shape = g.shape(1, empty=False)
    return f(g.x(shape, domain="finite"), g.given(g.between(0, shape[-1])))


@recipe("sort argsort", WIDE + INDEX)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape, domain="finite"), g.axis(shape), g.pick("ASCENDING", "DESCENDING"))


@recipe("searchsorted", WIDE + INDEX)
def _(f, g):
    rows = g.size(False)
    ordered = np.sort(g.values([rows, 4], g.dtype))
    return f(ordered, g.x([rows, g.size(False)], domain="finite"), g.pick("left", "right"))


@recipe("linalg.diag diag", WIDE + INDEX + COMPLEX)
def _(f, g):
    return f(g.x(g.shape(1, 2, empty=False)))


@recipe("linalg.band_part", SIGNED)
def _(f, g):
    shape = g.shape(2)
    return f(g.x(shape), g.between(-1, shape[-2]), g.between(-1, shape[-1]))


@recipe("linalg.set_diag", SIGNED)
def _(f, g):
    shape = g.shape(2, empty=False)
    return f(g.x(shape), g.x([*shape[:-2], min(shape[-2:])]))


@recipe("eye", SIGNED)
def _(f, g):
    return f(g.given(g.size()), g.pick(None, 3), g.pick(None, [2]), g.tf.as_dtype(g.dtype))


@recipe("meshgrid", SIGNED)
def _(f, g):
    return f(g.x([g.size(False)]), g.x([g.size(False)]), indexing=g.pick("xy", "ij"))


@recipe("repeat", WIDE + INDEX)
def _(f, g):
    shape = g.shape(1, 2, empty=False)
    axis = g.axis(shape)
    return f(g.tf.reshape(g.x(shape), shape), g.pick(2, [g.between(0, 2) for _ in range(shape[axis])]), axis)


@recipe("space_to_depth depth_to_space", SIGNED)
def _(f, g):
    return f(g.x([g.size(False), 2, 4, 4]), 2)


@recipe("space_to_batch_nd batch_to_space_nd", SIGNED)
def _(f, g):
    return f(g.x([2, 4, g.size(False)]), g.given([2]), g.given([g.pick([0, 0], [1, 1], [0, 2])]))


@recipe("strings.length strings.strip strings.lower strings.upper io.encode_base64", ["string"])
@recipe("as_string", (*WIDE, *INDEX, "bool"))
def _(f, g):
    return f(g.x(domain="any" if g.dtype == "string" else "finite"))


@recipe("strings.to_hash_bucket strings.to_hash_bucket_fast", ["string"])
def _(f, g):
    return f(g.x(), g.pick(1, 7, 2**40))


@recipe("strings.join", ["string"])
def _(f, g):
    shape = g.shape()
    return f([g.x(shape), g.x(g.pick(shape, []))], g.pick("", "-"))


@recipe("strings.reduce_join", ["string"])
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), g.axis(shape), g.chance(), g.pick("", "-"))


@recipe("strings.substr", ["string"])
def _(f, g):
    return f(g.x(), g.pick(0, 0, 1, -1), g.between(0, 3))


@recipe("strings.regex_replace", ["string"])
def _(f, g):
    return f(g.x(), g.pick("a", "[0-9]+", " *", "(.)b"), g.pick("", r"<\0>"), g.chance())


@recipe("string_split", ["string"])
def _(f, g):
    words = f(g.x([g.size()]), g.pick(" ", ", ", ""), g.chance())
    return words.indices, words.values, words.dense_shape


def sparse(g, shape):
    indices = np.argwhere(g.values(shape, "bool"))
    return g.tf.SparseTensor(indices, g.x([len(indices)], domain="finite"), shape)


@recipe("sparse.to_dense sparse.transpose sparse.softmax", WIDE)
def _(f, g):
    result = f(sparse(g, g.shape(2, empty=False)))
    return (result.indices, result.values) if isinstance(result, g.tf.SparseTensor) else result


@recipe("sparse.reduce_sum sparse.reduce_max", WIDE + INDEX)
def _(f, g):
    shape = g.shape(2, empty=False)
    return f(sparse(g, shape), g.pick(None, g.axis(shape)), g.chance())


@recipe("sparse.sparse_dense_matmul", WIDE)
def _(f, g):
    m, k, n = g.shape(3, 3, empty=False)
    return f(sparse(g, [m, k]), g.x([k, n]))


@recipe("sparse.add", WIDE + INDEX)
def _(f, g):
    shape = g.shape(1, empty=False)
    if g.chance():
        return f(sparse(g, shape), g.x(shape))
    total = f(sparse(g, shape), sparse(g, shape))
    return total.indices, total.values
