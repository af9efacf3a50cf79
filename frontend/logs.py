"""The logger named "tensorflow", and `tf.logging`'s functions over it."""

import collections
import itertools
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARN, logging.ERROR, logging.FATAL

_calls_by_line: dict[tuple[str, int], Iterator[int]] = collections.defaultdict(itertools.count)


def _make_logger() -> logging.Logger:
    """The logger gets a handler of its own unless the program has already set up logging."""
    logger = logging.getLogger("tensorflow")
    if not logging.getLogger().handlers:
        interactive = hasattr(sys, "ps1")
        if interactive:
            logger.setLevel(INFO)
        handler = logging.StreamHandler(sys.stdout if interactive else sys.stderr)
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


_LOGGER = _make_logger()


def get_logger() -> logging.Logger:
    """The logger that graphlift and `tf.logging` write to."""
    return _LOGGER


def _emit(level: int, msg: Any, args: tuple[Any, ...], stacklevel: int = 1, **kwargs: Any) -> None:
    """Log a record that carries the line which called our caller."""
    _LOGGER.log(level, msg, *args, stacklevel=stacklevel + 2, **kwargs)


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at `level`."""
    _emit(level, msg, args, **kwargs)


def _at_level(name: str, level: int) -> Callable[..., None]:
    def log_at_level(msg: Any, *args: Any, **kwargs: Any) -> None:
        _emit(level, msg, args, **kwargs)

    log_at_level.__name__ = log_at_level.__qualname__ = name
    log_at_level.__doc__ = f"Log `msg % args` at level {logging.getLevelName(level)}."
    return log_at_level


debug = _at_level("debug", DEBUG)
info = _at_level("info", INFO)
warning = _at_level("warning", WARN)
error = _at_level("error", ERROR)
fatal = _at_level("fatal", FATAL)
warn, vlog, TaskLevelStatusMessage = warning, log, error


def _earlier_calls() -> int:
    """How many times the line that called our caller has done so before."""
    frame = sys._getframe(2)
    return next(_calls_by_line[frame.f_code.co_filename, frame.f_lineno])


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Log only if `condition` holds."""
    if condition:
        _emit(level, msg, args)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log on the first call from a line, and on every `n`th after it."""
    if _earlier_calls() % n == 0:
        _emit(level, msg, args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log on the first `n` calls from a line."""
    if _earlier_calls() < n:
        _emit(level, msg, args)


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return _LOGGER.getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Log level `v` and above."""
    _LOGGER.setLevel(v)


def flush() -> None:
    """Write out whatever the logger's handlers hold."""
    for handler in _LOGGER.handlers:
        handler.flush()
