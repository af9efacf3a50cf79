"""What an expression of the user's stands for in graphlift's namespace, as far as can be told unrun."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphlift.checking import reference
from graphlift.checking.findings import ABSENT, ARGUMENT, OUT_OF_SCOPE, Problem
from graphlift.manifest import public_names
from graphlift.namespace import Finder, Namespace

_FINDER = Finder("tensorflow")
_MISSING = object()


class Value(NamedTuple):
    path: str
    """As in the manifest: `tf.nn.relu`."""
    thing: Any
    is_instance: bool = False
    """`thing` is then its class."""

    @property
    def is_missing(self) -> bool:
        return self.thing is _MISSING


def root(name: str) -> Value | None:
    """The top-level module of this name, if graphlift provides it."""
    path = public_names().canonical("tf" if name == "tensorflow" else name)
    is_ours = name != "tf" and path and path in public_names().children
    return Value(path, _FINDER.module(path)) if is_ours else None


def _relatives(kind: type) -> Iterator[type]:
    yield from kind.__mro__[:-1]
    pending = [kind]
    while pending:
        children: list[type] = type.__subclasses__(pending.pop())
        pending += children
        yield from children


@functools.cache
def _may_have(kind: Any, name: str) -> bool:
    """Whether an instance could have the attribute: from a subclass, or set by a method, under any name."""
    members = [pair for relative in _relatives(kind) for pair in vars(relative).items()]
    codes = [getattr(inspect.unwrap(x), "__code__", None) for _, x in members if inspect.isfunction(x)]
    is_member = any(key in (name, "__getattr__") for key, _ in members)
    return is_member or any({name, "setattr"}.intersection(code.co_names) for code in codes if code)


def attribute(value: Value, name: str) -> Value | None:
    """None if there is no telling."""
    path = f"{value.path}.{name}"
    if value.is_missing:
        return Value(path, _MISSING)
    if isinstance(value.thing, Namespace):
        return Value(public_names().canonical(path), getattr(value.thing, name, _MISSING))
    if not inspect.isclass(value.thing):  # It may be `FLAGS`, which gains attributes as the program runs.
        return None
    if not hasattr(value.thing, name):
        kind: Any = value.thing
        return None if value.is_instance and _may_have(kind, name) else Value(path, _MISSING)
    found = getattr(value.thing, name)
    if value.is_instance and inspect.isfunction(inspect.getattr_static(value.thing, name, None)):
        found = found.__get__(value)  # Binding it takes `self` out of its signature.
    return Value(path, found)


def result(function: Value) -> Value | None:
    """What a call gives, if that is an instance of one of graphlift's classes."""
    kind = function.thing
    if function.is_instance or function.is_missing:
        return None
    is_class = inspect.isclass(kind)
    declared: Any = kind if is_class else getattr(kind, "__annotations__", {}).get("return")
    if isinstance(declared, str):
        declared = getattr(sys.modules.get(kind.__module__), declared, None)
    is_ours = inspect.isclass(declared) and declared.__module__.startswith("graphlift.")
    if not is_ours or hasattr(declared, "DESCRIPTOR"):  # The fields of a message are not in its class.
        return None
    return Value(function.path if is_class else declared.__name__, declared, True)


def absence(first: str, whole: str) -> Problem:
    """`first` is the shortest part of the name `whole` that is missing."""
    if subject := reference.out_of_scope(whole):
        return Problem(OUT_OF_SCOPE, whole, f"{whole} belongs to {subject}")
    lacking = (
        "Neither graphlift nor TensorFlow 1.15 has" if reference.is_unknown(first) else "graphlift lacks"
    )
    return Problem(ABSENT, whole, f"{lacking} {first}" + f", and so {whole}" * (whole != first))


def call_problems(function: Value, positional: int, keywords: Sequence[str]) -> Iterator[Problem]:
    if reference.REFUSING.match(function.path):
        yield absence(function.path, function.path)
    if function.is_instance or function.is_missing:
        return
    with contextlib.suppress(TypeError, ValueError):  # It has no signature.
        parameters = inspect.signature(function.thing).parameters
        kinds = [parameter.kind for parameter in parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            for keyword in (keyword for keyword in keywords if keyword not in parameters):
                name = f"{function.path}({keyword}=)"
                yield Problem(ARGUMENT, name, f"{function.path} takes no argument `{keyword}`")
        most = sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)
        if inspect.Parameter.VAR_POSITIONAL not in kinds and positional > most:
            message = f"{function.path} takes {most} positional arguments, but is given {positional}"
            yield Problem(ARGUMENT, function.path, message)
