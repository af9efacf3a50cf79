"""Compiled plans against the op-by-op interpreter, on random graphs."""

import random

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options

WIDTH = 3


class RandomGraph:
    """Pools of tensors, grown one random op at a time. Values stay small integers, so results are exact."""

    def __init__(self, seed, size):
        self.random = random.Random(seed)
        self.x, self.n = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
        self.flag, self.word = tf.placeholder(tf.bool, []), tf.placeholder(tf.string, [])
        self.rows = [tf.Variable(np.arange(WIDTH, dtype="f") + i, use_resource=bool(i)) for i in range(2)]
        self.counter = tf.Variable(1, use_resource=self.random.random() < 0.5)
        self.growing = tf.Variable([1.0], validate_shape=False)
        self.label = tf.Variable("a")
        self.vectors, self.scalars = [self.x, *self.rows, self.growing], [tf.constant(2.0)]
        self.sizes, self.words = [self.n, self.counter], [self.word, self.label]
        self.effects = []
        for _ in range(size):
            self.grow()

    def pools(self):
        return self.vectors, self.scalars, self.sizes, self.words, self.effects

    def pick(self, pool):
        return self.random.choice(pool[-3:] if self.random.random() < 0.5 else pool)

    def vector(self):
        return tf.reshape(self.pick(self.vectors), [-1])

    def shapeless(self):
        return tf.placeholder_with_default(self.vector(), None)

    def scalar(self):
        return self.pick(self.scalars)

    def size(self):
        return self.pick(self.sizes) % 4

    def row(self):
        return tf.concat([self.vector(), tf.ones(WIDTH)], 0)[:WIDTH] % 5

    def predicate(self):
        return self.choose(lambda: self.flag, lambda: self.scalar() > 1, lambda: self.size() > 1)

    def choose(self, *makers):
        return self.random.choice(makers)()

    def grow(self):
        known = [x for pool in self.pools() for x in pool if not isinstance(x, tf.Variable)]
        with tf.control_dependencies(self.random.sample(known, self.random.choice([0, 0, 1, 2]))):
            makers = self.new_vector, self.new_scalar, self.new_size, self.new_word, self.new_effect
            kind = self.random.choices(range(5), [4, 2, 2, 1, 4])[0]
            self.pools()[kind].append(makers[kind]())

    def new_vector(self):
        return self.choose(
            lambda: (self.vector() * self.scalar() + 1) % 7,
            lambda: self.row() - self.random.choice(self.rows),
            lambda: tf.concat([self.vector(), self.vector()], 0)[:6],
            lambda: tf.fill([self.size()], self.scalar()),
            lambda: tf.cast(tf.range(self.size()), tf.float32),
            lambda: self.vector()[: self.size()],
            lambda: tf.tile(self.row(), [self.size()]),
            lambda: tf.unique(self.vector())[0],
            lambda: tf.boolean_mask(v := self.vector(), v > 1),
            lambda: tf.cast(tf.where(self.vector() > 2)[:, 0], tf.float32),
            lambda: self.random.choice(self.rows).read_value(),
            lambda: self.random.choice(self.rows).assign(self.row()) * 1.0,
            lambda: self.random.choice(self.rows).assign_add(self.row()),
            lambda: self.branches(self.vector),
            self.gradient,
        )

    def new_scalar(self):
        return self.choose(
            lambda: tf.reduce_sum(self.vector()) % 5,
            lambda: tf.cast(self.size(), tf.float32),
            lambda: tf.gather(self.row(), self.size()),
            lambda: self.branches(self.scalar),
        )

    def new_size(self):
        return self.choose(
            lambda: tf.shape(self.vector())[0],
            lambda: self.size() * 2 + self.size(),
            lambda: tf.cast(self.scalar(), tf.int32),
            lambda: tf.strings.length(self.pick(self.words)),
            lambda: self.counter.assign_add(1),
            lambda: self.branches(self.size),
        )

    def new_word(self):
        return self.choose(
            lambda: tf.as_string(self.size()),
            lambda: tf.substr(self.pick(self.words) + self.pick(self.words), 0, 5),
            lambda: self.label.assign(self.pick(self.words)),
        )

    def new_effect(self):
        row = self.random.choice(self.rows)
        return self.choose(
            lambda: row.assign(self.row()).op,
            lambda: row.assign_sub(self.row()).op,
            lambda: tf.scatter_add(row, [self.size(), 0], self.row()[:2]).op,
            lambda: tf.scatter_update(row, self.size() % WIDTH, self.scalar()).op,
            lambda: self.counter.assign(self.size()).op,
            lambda: tf.assign(self.growing, self.vector() % 5, validate_shape=False).op,
            lambda: tf.Assert(self.predicate() | self.predicate(), [self.scalar()]),
            lambda: (self.shapeless() + self.shapeless()).op,
        )

    def branches(self, result):
        def branch():
            lengths = [len(pool) for pool in self.pools()]
            for _ in range(self.random.randrange(3)):
                self.grow()
            with tf.control_dependencies(self.effects[lengths[-1] :]):
                value = result() * 1
            for pool, length in zip(self.pools(), lengths):
                del pool[length:]
            return value

        return tf.cond(self.predicate(), branch, branch)

    def gradient(self):
        source = self.random.choice([self.x, *self.rows])
        loss = tf.reduce_sum(self.vector() * tf.reduce_sum(source))
        return tf.convert_to_tensor(tf.gradients(loss, source)[0]) % 7

    def fetches(self):
        return [self.pick(pool) for pool in self.pools() if pool for _ in range(2)]

    def feeds(self):
        draw = self.random.randrange
        x = [float(draw(5)) for _ in range(draw(5))]
        return {self.x: x, self.n: draw(4), self.flag: draw(3) > 0, self.word: "b" * draw(4)}


def outcome(session, fetches, feeds):
    try:
        return session.run(fetches, feeds)
    except tf.errors.InvalidArgumentError as error:
        return error


def compare(seed, size=10, runs=5):
    """Returns how many runs succeeded."""
    graph = RandomGraph(seed, size)
    fetches, variables = graph.fetches(), tf.global_variables()
    succeeded = 0
    with (
        tf.Session(graphlift_options=Options(compile_all=bool(seed % 2))) as compiled,
        tf.Session(graphlift_options=Options(interpret=True)) as interpreted,
    ):
        for session in compiled, interpreted:
            session.run(tf.global_variables_initializer())
        for _ in range(runs):
            feeds = graph.feeds()
            got, want = outcome(compiled, fetches, feeds), outcome(interpreted, fetches, feeds)
            assert isinstance(got, list) == isinstance(want, list), (got, want)
            if isinstance(want, list):
                succeeded += 1
                np.testing.assert_equal(got, want)
                np.testing.assert_equal(compiled.run(variables), interpreted.run(variables))
            else:  # A write that has no stated order with the failure may or may not have happened.
                for variable, value in zip(variables, compiled.run(variables)):
                    interpreted.variable_store.put(variable.op, np.asarray(value))
    return succeeded


@pytest.mark.parametrize("seed", range(14))
def test_a_plan_agrees_with_the_interpreter(seed):
    compare(seed)
