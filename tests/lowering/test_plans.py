"""Compiled plans against the op-by-op interpreter, on random graphs."""

import copy
import functools

import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from tests.random_graphs.agreement import differences, examine
from tests.random_graphs.generator import RECIPES
from tests.random_graphs.observing import observe


def observed(seed, options, **how):
    return observe(tf, seed, functools.partial(tf.Session, graphlift_options=options), **how)


def compare(seed, **how):
    want = observed(seed, Options(interpret=True), **how)
    compiled = functools.partial(observed, seed, Options(compile_all=bool(seed % 2)), **how)
    assert examine(compiled, compiled(), want)[0] == []
    assert any("values" in run for run in want["runs"])


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_plan_orders_reads_and_writes_as_the_interpreter_does(seed):
    compare(seed, steps=7, ordered=False)


@pytest.mark.parametrize("seed", range(5, len(RECIPES), 40))
def test_a_plan_computes_what_the_interpreter_does(seed):
    compare(seed, steps=2)


def test_the_comparison_notices_each_kind_of_difference():
    want = observed(5, Options(interpret=True), steps=1, orders=0)
    changes = {
        "value": lambda seen: seen["runs"][0]["values"].update({0: seen["runs"][0]["values"][0] + 0.5}),
        "dtype": lambda seen: seen["results"][0].update(dtype="int8"),
        "static shape": lambda seen: seen["results"][0].update(shape=[7] * 5),
        "error": lambda seen: seen["runs"][1].update(error="InvalidArgumentError"),
    }
    for kind, change in changes.items():
        got = copy.deepcopy(want)
        change(got)
        assert {found for found, _ in differences(got, want)} == {kind}
