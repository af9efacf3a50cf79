"""Builds a random graph from a seed. It runs under graphlift, and under TensorFlow 1.15 on Python 3.7.

No choice depends on anything that `tf` reports about a shape, so both build the same graph.
"""

import collections
import random

import numpy as np

from tests.random_graphs import arithmetic, arrays, networks, programs
from tests.random_graphs.recipes import FLOATS

RECIPES = [*arithmetic.RECIPES, *arrays.RECIPES, *networks.RECIPES]
WORDS = [b"", b"a", b"Bc", b" a b ", b"12", b"-3", b"a,b", "\u00e9t\u00e9".encode()]

# `dtypes` are those that the step computed with; the coarsest sets its tolerance. A gradient has a `source`.
Result = collections.namedtuple("Result", "step tensor dtypes source", defaults=[None])


class RandomGraph:
    """A few steps, each made by a recipe from fresh inputs and earlier results, and then their gradients.

    If `ordered` is false, the steps mostly touch variables, in no stated order. TensorFlow would race.
    """

    def __init__(self, tf, seed, steps=None, ordered=True):
        self.tf, self.seed, self.ordered = tf, seed, ordered
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.results, self.effects, self.sources, self.story = [], [], [], []
        self.inputs = {}  # How to draw the value of each placeholder.
        self.links = {}  # The place in `results` of each tensor that a later step takes.
        self.state, self.dtype, self._dtypes = None, None, set()
        self._steps = steps or self.pick(1, 1, 1, 1, 2, 2, 3)

    def build(self, orders=2):
        """Add the steps, and gradients up to this order."""
        is_stateful = not self.ordered or self.chance(0.04)
        if is_stateful:
            self.state = programs.State(self)
        for number in range(self._steps + is_stateful):
            if is_stateful and self.chance(0.8):
                self.add(self.pick(*programs.STATEFUL))
            elif self.chance(0.03):
                self.add(self.pick(*programs.CONTROL))
            else:  # Consecutive seeds go through the whole table.
                self.add(self.pick(*RECIPES) if number else RECIPES[self.seed % len(RECIPES)])
        if orders and self.chance(0.45):
            first = self.add_gradients("gradient", self.results)
            if orders > 1 and self.chance(0.2):
                self.add_gradients("second gradient", first)

    def add(self, recipe):
        earlier = [x.tensor for x in self.results] + self.effects if self.state else []
        if not self.ordered:
            earlier = self.random.sample(earlier, min(len(earlier), self.pick(0, 0, 1, 2)))
        self._dtypes = set()
        with self.tf.control_dependencies(earlier):
            for made in self.make(recipe):
                if isinstance(made, self.tf.Operation):
                    self.effects.append(made)
                else:
                    self._dtypes.add(made.dtype.base_dtype.name)
                    self.results.append(Result(recipe.name, made, self._dtypes))

    def make(self, recipe):
        """What one recipe builds, as a list."""
        outer, self.dtype = self.dtype, self.pick(*recipe.dtypes)
        self.story.append(f"{recipe.name}:{self.dtype}")
        made = recipe.build(self.tf, self)
        self.dtype = outer
        return list(made) if isinstance(made, (list, tuple)) else [made]

    def add_gradients(self, step, results):
        ys = [x.tensor for x in results if x.tensor is not None and x.tensor.dtype.name in FLOATS][-2:]
        if not (ys and self.sources):
            return []
        self.story.append(step)
        tf, dtypes, added = self.tf, set().union(*(x.dtypes for x in self.results)), []
        sources = self.sources[-4:]
        for source, gradient in zip(sources, tf.gradients(ys, sources, [self._weights(y) for y in ys])):
            kind = f"sparse {step}" if isinstance(gradient, tf.IndexedSlices) else step
            dense = None if gradient is None else tf.convert_to_tensor(gradient)
            added.append(Result(kind, dense, dtypes, source))
        self.results = self.results + added
        return added

    def _weights(self, y):
        """An incoming gradient that varies from entry to entry, and is sometimes zero."""
        tf = self.tf
        weights = tf.constant(np.resize([1, -0.5, 2, 0, 1.5, -1, 0.25], 2048), y.dtype)
        return tf.reshape(tf.slice(weights, [0], [tf.size(y)]), tf.shape(y))

    def feeds(self, special):
        """New values for the placeholders; with `special`, infinities and NaN are among them."""
        return {placeholder: draw(special) for placeholder, draw in self.inputs.items()}

    # What recipes choose with.

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def between(self, low, high):
        return self.random.randint(low, high)

    def size(self, empty=True):
        return 0 if empty and self.chance(0.04) else self.pick(1, 2, 2, 3, 3, 4)

    def shape(self, low=0, high=3, empty=True):
        return [self.size(empty) for _ in range(self.between(low, high))]

    def axis(self, shape):
        return self.between(-len(shape), len(shape) - 1)

    def broadcastable(self, shape):
        return [1 if self.chance(0.2) else n for n in shape[self.pick(0, 0, self.between(0, len(shape))) :]]

    def values(self, shape, dtype, domain="any", special=False):
        """Small multiples of a quarter, so that zeros and ties are common and sums are exact."""
        draw = self.numbers.randint
        if dtype == "string":
            return np.array(WORDS, object)[draw(len(WORDS), size=shape), ...]
        if dtype == "bool":
            return np.asarray(draw(2, size=shape) > 0)
        if dtype.startswith("complex"):
            real, imaginary = (self.values(shape, "float32", domain) for _ in range(2))
            return np.asarray(real + 1j * imaginary, dtype)
        if "int" in dtype:
            low = 1 if domain == "positive" else 0 if dtype.startswith("u") else -5
            return np.asarray(draw(low, 8, size=shape), dtype)
        low, high = {"positive": (1, 13), "unit": (1, 4)}.get(domain, (-10, 11))
        x = np.asarray(draw(low, high, size=shape) / 4)
        if low < 0:
            x = np.where(draw(4, size=shape) == 0, draw(-1, 2, size=shape), x)
        if special and domain == "any":
            rare = np.array([np.nan, np.inf, -np.inf, -0.0, 40, -40])[draw(6, size=shape)]
            x = np.where(draw(4, size=shape) == 0, rare, x)
        return np.asarray(x, "float32" if dtype == "bfloat16" else dtype)

    def x(self, shape=None, dtype=None, domain="any"):
        """An operand that will have this shape: an earlier result, or a new input."""
        shape, dtype = self.shape() if shape is None else list(shape), dtype or self.dtype
        self._dtypes.add(dtype)
        if domain == "any" and self.results and self.chance(0.6):
            index = self.between(max(0, len(self.results) - 3), len(self.results) - 1)
            given = self.results[index].tensor.dtype.base_dtype.name
            if given == dtype or {given, dtype}.isdisjoint(["string", "bfloat16", "uint32", "uint64"]):
                link = self.tf.identity(self.results[index].tensor)
                self.links[link] = index
                return self.fit(link, shape, dtype)
        x = self.input(shape, dtype, lambda special: self.values(shape, dtype, domain, special))
        if dtype in FLOATS or dtype.startswith("complex"):
            self.sources.append(x)
        return x

    def fit(self, x, shape, dtype):
        """The first entries of `x`, filled up to `shape`."""
        tf, size = self.tf, int(np.prod(shape))
        x = tf.reshape(x, [-1])
        x = x if x.dtype.base_dtype.name == dtype else tf.cast(x, dtype)
        filler = self.constant(self.values([size], dtype), dtype)
        return tf.reshape(tf.slice(tf.concat([x, filler], 0), [0], [size]), self.constant(shape, "int32"))

    def constant(self, value, dtype):
        if dtype == "bfloat16":
            return self.tf.cast(self.tf.constant(value), dtype)
        return self.tf.constant(value, dtype)

    def input(self, shape, dtype, draw):
        """A constant, or a placeholder whose shape is known, partly known or unknown."""
        tf, kind = self.tf, self.pick("constant", "known", "known", "known", "partial", "partial", "unknown")
        with tf.control_dependencies(None):  # This also leaves any cond or loop.
            if kind == "constant":
                return self.constant(draw(False), dtype)
            declared = [None if kind == "partial" and self.chance() else n for n in shape]
            is_unknown = kind == "unknown" and self.chance()
            x = tf.placeholder("float32" if dtype == "bfloat16" else dtype, None if is_unknown else declared)
            self.inputs[x] = draw
            return tf.cast(x, dtype) if dtype == "bfloat16" else x

    def indices(self, shape, limit, dtype=None, low=0, arrange=np.asarray):
        """Integers below `limit`. A few graphs get one that is not, in the run with special values."""
        dtype, strays = dtype or self.pick("int32", "int64"), self.chance(0.1)

        def draw(special):
            high = max(limit, low + 1) + (special and strays)
            return np.asarray(arrange(self.numbers.randint(low, high, size=shape)), dtype)

        return self.input(shape, dtype, draw)

    def given(self, value):
        """An integer argument: as a rule the value itself, and sometimes a tensor that is fed it."""
        if self.chance(0.8) or np.size(value) == 0:
            return value
        with self.tf.control_dependencies(None):
            x = self.tf.placeholder("int32", np.shape(value))
        self.inputs[x] = lambda special: np.asarray(value, "int32")
        return x
