"""Definitions and rules match, so that no op lacks a rule and no attribute is silently ignored."""

import inspect
import re
import sys

import pytest

from graphlift.frontend.graph.defining.definition import DEFINITIONS, keyword_names
from graphlift.lowering.registry import RULES, load_rules

SETTLED_BY_THE_PLAN = {"Const", "NoOp", "Parameter", "Placeholder", "VarHandleOp", "VariableV2"}
EXTRAS = {"check", "context", "key", "op", "options", "resources"}


@pytest.fixture(autouse=True, scope="module")
def everything_loaded():
    for package in "frontend", "lowering.rules", "runtime.kernels", "training":
        load_rules(f"graphlift.{package}")


def computed():
    return [d for d in DEFINITIONS.values() if d.rule in RULES]


def read_from_the_op(function):
    """For a kernel that takes the whole op: the words that it, or `shared` for it, can use as keys."""
    modules = (
        inspect.getmodule(getattr(function, "func", function)),
        sys.modules["graphlift.runtime.kernels.sharing"],
    )
    return {word for module in modules for word in re.findall(r'"(\w+)"', inspect.getsource(module))}


def ignored_attributes(definition):
    function = RULES[definition.rule].function
    named = {*keyword_names(function), *definition.hints}
    named.update(keyword_names(definition.shape) if definition.shape else ())
    # Operands are checked against these, and results cast to them.
    named.update(x for arg in definition.operands + definition.results for x in (arg.type, arg.count))
    if "key" in named:
        named |= {"seed", "seed2"}
    if "op" in named and definition.stateful:
        named |= read_from_the_op(function)
    return set(definition.attrs) - named


def test_every_op_has_a_rule_or_a_kernel():
    assert {name for name, d in DEFINITIONS.items() if d.rule not in RULES} == SETTLED_BY_THE_PLAN


def test_every_rule_has_an_op():
    # A rule called HostX serves the op X where that is driven from the host.
    assert not {name.removeprefix("Host") for name in RULES} - {d.rule for d in DEFINITIONS.values()}


def test_every_attribute_is_used_or_is_a_hint():
    assert not {d.type: names for d in computed() if (names := ignored_attributes(d))}


def test_a_rule_requires_only_keywords_that_it_is_given():
    def lacking(definition):
        function = RULES[definition.rule].function
        unknown = set(keyword_names(function)) - set(definition.attrs) - EXTRAS
        return {
            name
            for name in unknown
            if inspect.signature(function).parameters[name].default is inspect.Parameter.empty
        }

    assert not {d.type: names for d in computed() if (names := lacking(d))}


def test_no_random_op_has_the_generic_gradient_which_lacks_its_key():
    assert not [d.type for d in computed() if d.is_random and d.gradient == "generic"]


def test_a_definition_names_only_its_own_operands_and_attributes():
    def strays(d):
        listed = [
            field
            for field in (d.constant, d.linear, d.frozen)
            if not (callable(field) or isinstance(field, bool))
        ]
        operands = {name for field in listed for name in field} - {arg.name for arg in d.operands}
        return operands | (set(d.types) - set(d.attrs))

    assert not {d.type: names for d in DEFINITIONS.values() if (names := strays(d))}


def test_an_op_and_its_rule_are_in_the_same_family():
    def family(module):
        return re.match(r"graphlift\.(frontend\.ops|lowering\.rules|runtime\.kernels)\.(\w+)|", module)[2]

    homes = {
        op_type: family(name)
        for name, module in list(sys.modules.items())
        if name.startswith("graphlift.frontend.ops.")
        for op_type in re.findall(r'define\(\s*"(\w+)\(', inspect.getsource(module))
    }
    functions = {name: RULES[name].function for name in homes.keys() & RULES.keys()}
    found = {name: family(inspect.getmodule(getattr(f, "func", f)).__name__) for name, f in functions.items()}
    assert len(found) > 200
    assert not {name: place for name, place in found.items() if place not in (None, homes[name])}
