"""Default keyword arguments for chosen functions, within a block."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

Defaults = dict[str, dict[str, Any]]

_open: list[Defaults] = [{}]


def current_arg_scope() -> Defaults:
    """The defaults in force, by each function's key."""
    return _open[-1]


def arg_scope_func_key(op: Callable[..., Any]) -> str:
    """A function's key in a scope. A wrapper made with `functools.wraps` has the key of what it wraps."""
    return getattr(op, "_key_op", str(op))


def has_arg_scope(func: Callable[..., Any]) -> bool:
    """Whether `func` takes defaults from `arg_scope`."""
    return hasattr(func, "_key_op")


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let `func` take defaults from `arg_scope`."""
    key = arg_scope_func_key(func)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **current_arg_scope().get(key, {}) | kwargs)

    scoped._key_op = key  # type: ignore[attr-defined]
    return scoped


def arg_scoped_arguments(func: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the parameters of `func` that have defaults."""
    parameters = inspect.signature(func).parameters
    return tuple(name for name, p in parameters.items() if p.default is not p.empty)


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Defaults]:
    """Add `kwargs` to the defaults of a list of functions, or go back to the defaults that a block gave."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError(
                "When attempting to re-use a scope by suppling a dictionary, kwargs must be empty."
            )
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(current_arg_scope())
        for op in list_ops_or_scope:
            if not has_arg_scope(op):
                raise ValueError(f"{getattr(op, '__name__', op)} is not decorated with @add_arg_scope")
            scope[op._key_op] = scope.get(op._key_op, {}) | kwargs
    else:
        raise TypeError("list_ops_or_scope must either be a list/tuple or reused scope (i.e. dict)")
    _open.append(scope)
    try:
        yield scope
    finally:
        _open.pop()
