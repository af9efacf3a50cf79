"""The decorators of `tensorflow.python.util`, which code copied out of TensorFlow's tree still carries."""

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.frontend import logs

Function = Callable[..., Any]

_silencers: list[object] = []


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """Log no deprecation warnings for the length of a `with` block."""
    _silencers.append(object())
    try:
        yield
    finally:
        _silencers.pop()


def _deprecation(
    date: str | None, instructions: str, warn_once: bool, watched: dict[str, Callable[[Any], bool]] | None
) -> Function:
    """A decorator that warns of each argument whose test in `watched` holds, or of any call if it is None."""
    if date is not None and not re.match(r"20\d\d-[01]\d-[0-3]\d", date):
        raise ValueError("Date must be YYYY-MM-DD.")
    if not instructions:
        raise ValueError("Don't deprecate things without conversion instructions!")
    when = "in a future version" if date is None else f"after {date}"

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        if missing := [name for name in watched or () if name not in signature.parameters]:
            raise ValueError(
                f"These deprecated arguments are not present in the function signature: {missing}"
            )
        subject = f"{function.__qualname__} (from {function.__module__})"
        warned: set[str] = set()

        @functools.wraps(function)
        def warn_and_call(*args: Any, **kwargs: Any) -> Any:
            uses = [subject]
            if watched is not None:
                given = signature.bind(*args, **kwargs).arguments
                hits = [name for name, test in watched.items() if name in given and test(given[name])]
                uses = [f"calling {subject} with {name}" for name in hits]
            caller = sys._getframe(1)
            for use in uses:
                if not _silencers and not (warn_once and use in warned):
                    warned.add(use)
                    logs.warning(
                        f"From {caller.f_code.co_filename}:{caller.f_lineno}: {use} is deprecated and will "
                        f"be removed {when}.\nInstructions for updating:\n{instructions}"
                    )
            return function(*args, **kwargs)

        return warn_and_call

    return decorate


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Function:
    """Decorate a function so that calling it logs a warning."""
    return _deprecation(date, instructions, warn_once, None)


def deprecated_args(
    date: str | None, instructions: str, *deprecated_arg_names_or_tuples: Any, warn_once: bool = True
) -> Function:
    """Decorate a function so that passing a named argument logs a warning; (name, value) allows one value."""
    pairs = [arg if isinstance(arg, tuple) else (arg, object()) for arg in deprecated_arg_names_or_tuples]
    watched = {name: functools.partial(lambda ok, value: value is not ok, ok) for name, ok in pairs}
    return _deprecation(date, instructions, warn_once, dict(watched))


def deprecated_arg_values(
    date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any
) -> Function:
    """Decorate a function so that passing one of the given values logs a warning."""
    watched = {
        name: functools.partial(lambda old, value: (value == old) is True, old)
        for name, old in deprecated_kwargs.items()
    }
    return _deprecation(date, instructions, warn_once, dict(watched))


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    """The value given under either name of a renamed argument."""
    if old_value is not None and new_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{new_name}'")
    return new_value if old_value is None else old_value


class api_export:
    """Marks a symbol for TensorFlow's own API generator, and so has no effect on a running program."""

    def __init__(self, *args: str, **kwargs: Any) -> None:
        pass

    def __call__(self, func: Any) -> Any:
        """Return `func` as it is."""
        return func

    def export_constant(self, module_name: str, name: str) -> None:
        """Mark a constant likewise."""


def make_decorator(
    target: Function,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: inspect.FullArgSpec | None = None,
) -> Any:
    """Give `decorator_func` the name, docstring and signature of `target`, which it wraps.

    `decorator_name` and `decorator_doc` only label the decorator, and are not kept.
    """
    functools.update_wrapper(decorator_func, target)
    if decorator_argspec is not None:
        decorator_func._declared_argspec = decorator_argspec
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[Any], Any]:
    """The wrappers around a function, outermost first, and the function itself."""
    wrappers: list[Any] = []
    return wrappers, inspect.unwrap(maybe_tf_decorator, stop=wrappers.append)
