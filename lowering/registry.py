"""The table from op types to the functions that compute them."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining.definition import Call, OpDef, keyword_names

Array = Any
"""A JAX array or tracer, or a NumPy array where the value is static or on the host."""
Namespace = Any
"""`numpy` or `jax.numpy`."""
Function = TypeVar("Function", bound=Callable[..., Any])


class Check(Protocol):
    """Fails the run unless the scalar `ok` is true. A rule gets it by naming the keyword-only `check`.

    `message` is a format string, or a function, of the `details`: small numeric arrays (15 numbers in all at
    most) whose values at the time of failure fill it in. The rule must still return something harmless.
    """

    def __call__(
        self, ok: Array, message: str | Callable[..., str], *details: Array, error: type[errors.OpError] = ...
    ) -> None: ...


class Rule(NamedTuple):
    function: Callable[..., Any]
    folds: bool
    light: bool
    surrogate: Callable[..., Any] | None
    mixes: bool


RULES: dict[str, Rule] = {}


def rule(
    *op_types: str,
    folds: bool = False,
    heavy: bool = False,
    surrogate: Callable[..., Any] | None = None,
    mixes: bool = False,
) -> Callable[[Function], Function]:
    """Register the function that computes these ops.

    It takes the operands by position, and as keyword-only parameters the attributes and any of: `check`;
    `key`, a random op's key; `options`; `op`; and in a host kernel `resources`, the session's state.
    Its results are cast to the declared dtypes, and its operands have passed the shape function.

    Args:
        folds: The function takes `xp` first, and works with NumPy as well as with `jax.numpy`. It can then
            compute shapes while tracing, and serve strings and other values on the host.
        heavy: It folds, but is too costly to be moved to the host by choice.
        surrogate: A function like the rule, whose derivative stands for the rule's at kinks and ties.
        mixes: Under mixed precision its float32 operands and its result are bfloat16.
    """

    def register(function: Function) -> Function:
        for op_type in op_types:
            if op_type in RULES:
                raise ValueError(f"The op {op_type} has two rules")
            RULES[op_type] = Rule(function, folds, folds and not heavy, surrogate, mixes)
        return function

    return register


@functools.cache
def load_rules(package: str) -> None:
    """Import every module of a package of rules or kernels."""
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)


def find_rule(definition: OpDef) -> Rule:
    """The rule or kernel of an op."""
    if definition.rule not in RULES:
        load_rules("graphlift.lowering.rules")
        if definition.rule not in RULES:
            raise NotImplementedError(f"graphlift has no rule for {definition.type} here")
    return RULES[definition.rule]


def _narrowed(x: Array) -> Array:
    return x.astype(dtypes.bfloat16.numpy) if x.dtype == "float32" else x


def invoke(
    rule: Rule, call: Call, xp: Namespace, operands: Sequence[Any], extras: dict[str, Any]
) -> list[Any]:
    """Call a rule with the attributes and the extras that it names."""
    definition, attrs = call
    names = keyword_names(rule.function)
    keywords = {
        name: extras[name] if name in extras else attrs[name]
        for name in names
        if name in extras or name in attrs
    }
    mixed = rule.mixes and extras["options"].mixed_precision and any(x.dtype == "float32" for x in operands)
    arguments = definition.group(list(map(_narrowed, operands)) if mixed else operands, attrs)
    results = (
        rule.function(xp, *arguments, **keywords) if rule.folds else rule.function(*arguments, **keywords)
    )
    if mixed:  # NumPy's rules widen what they are given.
        results = _narrowed(results)
    return [] if results is None and definition.writes else definition.flat_results(results)


def sizes(operand: Array) -> tuple[Any, ...]:
    """The entries of a constant operand, as Python integers or an export's symbolic sizes."""
    return tuple(operand.ravel().tolist())
