"""Reads the arguments of functions, through wrappers and partials, for `tf_inspect` and `function_utils`."""

import functools
import inspect
from typing import Any, NamedTuple


class ArgSpec(NamedTuple):
    """What Python's removed `inspect.getargspec` returned."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    """`inspect.getfullargspec` of the function under any decorators."""
    return getattr(obj, "_declared_argspec", None) or inspect.getfullargspec(inspect.unwrap(obj))


def getargspec(obj: Any) -> ArgSpec:
    """The positional arguments of `obj`; a partial's keyword values count as defaults."""
    if not isinstance(obj, functools.partial):
        return ArgSpec(*getfullargspec(obj)[:4])
    inner = getargspec(obj.func)
    names = inner.args[len(obj.args) + inspect.ismethod(obj.func) :]
    values = dict(zip(reversed(inner.args), reversed(inner.defaults or ()))) | obj.keywords
    defaulted = [name for name in names if name in values]
    if defaulted != names[len(names) - len(defaulted) :]:
        raise ValueError(f"{obj} leaves an argument with no default after one that has a default")
    return inner._replace(args=names, defaults=tuple(values[name] for name in defaulted))


def fn_args(fn: Any) -> tuple[str, ...]:
    """The names of the positional arguments that a call of `fn` can still give."""
    if isinstance(fn, functools.partial):
        return tuple(name for name in fn_args(fn.func)[len(fn.args) :] if name not in fn.keywords)
    bound = inspect.ismethod(fn) or inspect.ismethod(fn.__call__)
    return tuple(getfullargspec(fn).args[bound:])


def has_kwargs(fn: Any) -> bool:
    """Whether `fn` takes `**kwargs`."""
    if not callable(fn):
        raise TypeError(f"fn should be a function-like object, but is of type {type(fn)}.")
    return getfullargspec(fn).varkw is not None


def get_func_name(func: Any) -> str:
    """A name for any callable."""
    if not callable(func):
        raise ValueError("Argument must be callable")
    if inspect.ismethod(func):
        return f"{type(func.__self__).__name__}.{func.__name__}"
    return func.__name__ if inspect.isfunction(func) else str(type(func))
