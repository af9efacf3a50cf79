"""Recipes for conds, loops and variables."""

import numpy as np

from tests.random_graphs import arithmetic, arrays
from tests.random_graphs.recipes import INDEX, SINGLE, WIDE, Recipe, collector

CONTROL, STATEFUL = [], []
control = collector(CONTROL)
WIDTH = 3


def inner(g, shape):
    """A step inside a branch or a body, from new inputs, as a tensor of this shape and the outer dtype."""
    dtype, results, g.results = g.dtype, g.results, []
    recipe = g.pick(*(x for x in [*arithmetic.RECIPES, *arrays.RECIPES, *CONTROL * 5] if dtype in x.dtypes))
    made = [x for x in g.make(recipe._replace(dtypes=[dtype])) if x.dtype.name == dtype]
    g.results = results
    return g.fit(made[0], shape, dtype) if made else g.x(shape, domain="finite")


def predicate(g):
    return g.tf.reshape(g.x([], "bool"), [])


def turns(g):
    return g.between(0, 3) if g.chance() else g.tf.reshape(g.indices([], 4, "int32"), [])


@control("cond cond", WIDE + INDEX)
def _(f, g):
    shape = g.shape(0, 2)
    x = g.x(shape)
    other = shape if g.chance(0.8) else g.shape(0, 2)
    return f(predicate(g), lambda: x * inner(g, shape), lambda: x - 1 if g.chance() else inner(g, other))


@control("case", WIDE + INDEX)
def _(f, g):
    x = g.x()
    return f([(predicate(g), lambda: x * x), (predicate(g), lambda: -x)], lambda: x + 1)


@control("while_loop while_loop", WIDE + INDEX)
def _(f, g):
    tf, shape, count = g.tf, g.shape(0, 2), turns(g)
    start, factor = (tf.reshape(g.x(shape), tf.constant(shape, "int32")) for _ in range(2))

    def body(i, x):
        update = inner(g, shape) if g.chance() else tf.cond(i > 0, lambda: x, lambda: factor)
        return [i + 1, x * factor + update]

    return f(lambda i, x: i < count, body, [0, start], maximum_iterations=g.pick(None, None, 2))


@control("while_loop", WIDE)
def _(f, g):
    tf, count, start = g.tf, turns(g), g.tf.reshape(g.x([2]), [2])
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return f(lambda i, x: i < count, lambda i, x: (i + 1, tf.concat([x, x[-1:] * 2], 0)), [0, start], shapes)


@control("scan foldl foldr map_fn", WIDE + INDEX)
def _(f, g):
    shape = g.shape(1, 2, empty=False)
    rows, factor = g.tf.reshape(g.x(shape), shape), g.tf.reshape(g.x([]), [])
    return f((lambda x: x * x * factor) if f is g.tf.map_fn else (lambda total, x: total * factor + x), rows)


@control("TensorArray", WIDE + INDEX)
def _(f, g):
    shape = g.shape(0, 1, empty=False)
    array = f(g.dtype, 2, dynamic_size=g.chance(), clear_after_read=False)
    array = array.unstack(g.x([2, *shape])) if g.chance() else array.write(1, g.x(shape)).write(0, g.x(shape))
    return array.stack(), array.read(g.indices([], 2, "int32"))


class State:
    """Variables of each kind, which the steps of one graph share."""

    def __init__(self, g):
        tf, self.g = g.tf, g
        self.rows = [tf.Variable(np.arange(WIDTH, dtype="f") + i, use_resource=bool(i)) for i in range(2)]
        self.counter = tf.Variable(1, use_resource=g.chance())
        self.growing = None if g.ordered else tf.Variable([1.0], validate_shape=False)
        self.label = None if g.ordered else tf.Variable("a")
        g.sources += self.rows

    def row(self):
        return self.g.pick(*self.rows)

    def read(self, variable):
        """In TensorFlow a read shares the variable's memory, and would show later writes."""
        return -variable.read_value() if self.g.ordered else self.g.tf.convert_to_tensor(variable)

    def value(self):
        return self.read(self.row()) if self.g.chance(0.3) else self.g.x([WIDTH])

    def vector(self):
        """Its length changes from run to run."""
        tf, g = self.g.tf, self.g
        return g.pick(
            lambda: tf.fill([self.size()], self.value()[0]),
            lambda: self.value()[: self.size()],
            lambda: tf.tile(self.value(), [self.size()]),
            lambda: tf.boolean_mask(self.value(), tf.reshape(g.x([WIDTH], "bool"), [WIDTH])),
            lambda: tf.reshape(self.row() if self.growing is None else self.growing, [-1])[
                : 9 * (not g.ordered)
            ],
        )()

    def size(self):
        return self.read(self.counter) % 4 if self.g.chance() else self.g.indices([], 4, "int32")

    def word(self):
        tf = self.g.tf
        word = tf.as_string(self.size())
        return word if self.label is None else self.label.assign(tf.substr(word + self.label, 0, 5))

    def effect(self):
        tf, g, row = self.g.tf, self.g, self.row()
        scatter = g.pick(tf.scatter_add, tf.scatter_sub, tf.scatter_update, tf.scatter_mul)
        return g.pick(
            lambda: g.pick(row.assign, row.assign_add, row.assign_sub)(self.value()).op,
            lambda: g.pick(row.assign, row.assign_add, row.assign_sub)(self.value()).op,
            lambda: scatter(row, g.indices([2], WIDTH) % WIDTH, g.x([2])).op,
            lambda: tf.scatter_add(row, [self.size(), 0], g.x([2])).op,
            lambda: g.pick(self.counter.assign, self.counter.assign_add)(self.size()).op,
            lambda: tf.Assert(predicate(g) | predicate(g) | predicate(g), [self.size()]),
            lambda: self.train(row),
            lambda: tf.no_op() if g.ordered else tf.assign(self.growing, self.vector(), False).op,
        )()

    def train(self, row):
        train, gradient = self.g.tf.train, self.g.x([WIDTH], domain="finite")
        if self.g.chance():
            gradient = self.g.tf.IndexedSlices(gradient, self.g.tf.constant([2, 0, 2]))
        return train.GradientDescentOptimizer(0.5).apply_gradients([(gradient, row)])

    def branches(self):
        def branch():
            with self.g.tf.control_dependencies([self.effect() for _ in range(self.g.between(0, 1))]):
                return -self.value()

        return self.g.tf.cond(predicate(self.g), branch, branch)

    def loop(self):
        def body(i):
            with self.g.tf.control_dependencies([i]):
                update = self.row().assign_add(self.g.x([WIDTH]))
            with self.g.tf.control_dependencies([update]):
                return i + 1

        count = turns(self.g)
        return self.g.tf.while_loop(lambda i: i < count, body, [0], parallel_iterations=1)


for name in "value value vector size word effect effect effect effect branches branches loop".split():  # noqa: SIM905
    STATEFUL.append(Recipe("state " + name, SINGLE, lambda tf, g, name=name: getattr(g.state, name)()))
