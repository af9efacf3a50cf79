"""What the tables of ops are written with."""

import collections
import operator

# `build(tf, g)` gives a tensor, an op or a list. `g` is the RandomGraph, and `g.dtype` is one of `dtypes`.
Recipe = collections.namedtuple("Recipe", "name dtypes build")

SINGLE = ("float32",)
WIDE = ("float32", "float32", "float64")
FLOATS = (*WIDE, "float32", "float16")
COMPLEX = ("complex64", "complex128")
INDEX = ("int32", "int64")
INTEGERS = (*INDEX, "int8", "int16", "uint8", "uint16")
SIGNED = FLOATS + INDEX
REAL = FLOATS + FLOATS + INTEGERS
NUMBERS = REAL + COMPLEX
EVERY = (*NUMBERS, "bool", "string", "bfloat16")


def family(names, dtypes, build):
    """A recipe for each of the functions of `tf` that `names` lists; `build(f, g)` calls the function."""

    def recipe(name):
        return Recipe(name, dtypes, lambda tf, g: build(operator.attrgetter(name)(tf), g))

    return [recipe(name) for name in names.split()]


def collector(recipes):
    """A decorator that adds `build(f, g)` to `recipes`, for each function named."""

    def add(names, dtypes):
        def decorate(build):
            recipes.extend(family(names, dtypes, build))
            return build

        return decorate

    return add
