"""Which TensorFlow graphlift answers to, and the switches between its 1.x and 2.x behaviour."""

import contextlib
import datetime
import enum
import platform
from collections.abc import Iterator
from typing import Any, NoReturn

from graphlift.frontend.variables.store import disable_resource_variables

VERSION = "1.15.5"
GIT_VERSION = f"v{VERSION}-graphlift"
COMPILER_VERSION = platform.python_compiler()

#: Programs read this to learn what `cond` and `while_loop` allow, and graphlift allows what 1.x's do.
ENABLE_CONTROL_FLOW_V2 = False

_horizons = [datetime.date(2019, 8, 21)]


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether the date lies before the horizon, which for TensorFlow 1.15 is 21 August 2019."""
    return datetime.date(year, month, day) < _horizons[-1]


@contextlib.contextmanager
def forward_compatibility_horizon(year: int, month: int, day: int) -> Iterator[None]:
    """Move the horizon of `forward_compatible` for the length of a `with` block."""
    _horizons.append(datetime.date(year, month, day))
    try:
        yield
    finally:
        _horizons.pop()


def is_v2_enabled() -> bool:
    """Whether a 2.x behaviour, such as eager execution, is on. It never is."""
    return False


def disable_v2() -> None:
    """Ask for a 1.x behaviour, which is what graphlift always has."""


def disable_v2_behavior() -> None:
    """Ask for all of 1.x's behaviour. Only the default kind of variable can have been otherwise."""
    disable_resource_variables()


def enable_v2_behavior() -> NoReturn:
    """Raise, because graphlift only builds and runs graphs."""
    raise NotImplementedError(
        "Eager execution and the rest of TensorFlow 2's behaviour are out of scope for graphlift, "
        "which runs TensorFlow 1.x graphs in a Session."
    )


SYNC, ASYNC = range(2)
"""The values of `enable_eager_execution`'s `execution_mode`."""


def graph_mode() -> contextlib.AbstractContextManager[None]:
    """A scope in which ops are added to a graph, as they always are."""
    return contextlib.nullcontext()


class ExecutionCallback(enum.Enum):
    """What `errstate` asks for."""

    IGNORE, PRINT, RAISE, WARN = "ignore", "print", "raise", "warn"


def errstate(inf_or_nan: ExecutionCallback | None = None) -> contextlib.AbstractContextManager[None]:
    """A scope that watches only the ops that are run eagerly, and so none of a graph's."""
    return contextlib.nullcontext()


def enable_eager_execution(config: Any = None, device_policy: Any = None, execution_mode: Any = None) -> None:
    """Raise, because graphlift only builds and runs graphs."""
    enable_v2_behavior()
