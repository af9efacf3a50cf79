"""`bfloat16_scope`: a model computes in bfloat16, while its variables stay float32."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.variables.scope import VariableScope, variable_scope


def _kept_wide(getter: Callable[..., Any], *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
    if dtype is None or dtypes.as_dtype(dtype).base_dtype is not dtypes.bfloat16:
        return getter(*args, dtype=dtype, **kwargs)
    return cast(getter(*args, dtype=dtypes.float32, **kwargs), dtypes.bfloat16)


@contextlib.contextmanager
def bfloat16_scope() -> Iterator[VariableScope]:
    """Within the block, a bfloat16 `get_variable` makes a float32 variable and gives its rounded value.

    The scope has an empty name, so inside another one it puts a second slash into variables' names.
    """
    with variable_scope("", custom_getter=_kept_wide) as scope:
        yield scope
