"""`combinations`: one test for each choice of arguments."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from absl.testing import parameterized

from graphlift.frontend.graph.graph import Graph

Choice = dict[str, Any]
_SETTINGS = ("mode", "tf_api_version")


@dataclasses.dataclass(repr=False)
class NamedObject:
    """An argument that appears as `name` in a test's name, and otherwise stands for `obj`."""

    name: str
    obj: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self.obj, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.obj(*args, **kwargs)

    def __iter__(self) -> Any:
        return iter(self.obj)

    def __repr__(self) -> str:
        return self.name


def times(*combined: list[Choice]) -> list[Choice]:
    """Join one choice from each list, in every way."""
    joined = []
    for parts in itertools.product(*combined):
        joined.append({key: value for part in parts for key, value in part.items()})
        if len(joined[-1]) != sum(map(len, parts)):
            raise ValueError(f"Keys need to not overlap: {[list(part) for part in parts]}")
    return joined


def combine(**kwargs: Any) -> list[Choice]:
    """Every way to pick one value for each keyword. A value that is no list is the only pick."""
    picks = {key: value if isinstance(value, list) else [value] for key, value in sorted(kwargs.items())}
    return times(*([{key: value} for value in values] for key, values in picks.items()))


def _name(choice: Choice) -> str:
    words = ("".join(filter(str.isalnum, str(word))) for pair in choice.items() for word in pair)
    return "_".join(["_test", *words])


def generate(combinations: list[Choice]) -> Callable[[Any], Any]:
    """Repeat a test, or each test of a class, for every choice. Eager and 2.x choices are skipped."""

    def decorate(test: Any) -> Any:
        if isinstance(test, type):
            for name, member in list(vars(test).items()):
                if name.startswith("test") and callable(member):
                    delattr(test, name)
                    # absl expands a parameterized test while it creates a class.
                    expanded = parameterized.TestGeneratorMetaclass("", (), {name: decorate(member)})
                    for case in (case for case in vars(expanded) if case.startswith(name)):
                        setattr(test, case, vars(expanded)[case])
            return test
        wanted = inspect.signature(test).parameters

        @functools.wraps(test)
        def run(self: Any, **choice: Any) -> None:
            if choice.get("mode") == "eager" or choice.get("tf_api_version") == 2:
                self.skipTest("graphlift has only TensorFlow 1.x's graph mode")
            arguments = {key: value for key, value in choice.items() if key in wanted or key not in _SETTINGS}
            with Graph().as_default() if "mode" in choice else contextlib.nullcontext():
                test(self, **arguments)

        named = ({**choice, "testcase_name": _name(choice)} for choice in combinations)
        return parameterized.named_parameters(*named)(run)

    return decorate
