"""Functions whose parameters are put together from those of others, for families with a long common tail."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_signature(
    model: Callable[..., Any], parameters: list[inspect.Parameter], body: Callable[[dict[str, Any]], Any]
) -> Callable[..., Any]:
    """A function, named as `model`, that takes `parameters` and gives `body` the arguments by name."""
    signature = inspect.Signature(parameters)

    @functools.wraps(model)
    def function(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return body(bound.arguments)

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
