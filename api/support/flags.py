"""`tf.flags` and `tf.app.run`: absl's, with parsing on first use and the old keyword names."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from absl import app, flags

# `--help` lists the flags of the module that defined them, which must not be taken to be this one.
flags.disclaim_key_flags()

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _LazyFlags:
    """Stands for absl's FLAGS, and parses `sys.argv` when a flag is read before anything has been parsed."""

    def __getattribute__(self, name: str) -> Any:
        # Methods and internals come straight from absl, since programs read `FLAGS.__dict__["__flags"]`.
        try:
            return object.__getattribute__(flags.FLAGS, name)
        except AttributeError:
            # Tools probe any object for names such as `__wrapped__`; that must not parse their own argv.
            if not flags.FLAGS.is_parsed() and not name.startswith("__"):
                flags.FLAGS(sys.argv)
        return getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(flags.FLAGS, name)

    def __getitem__(self, name: str) -> flags.Flag:
        return flags.FLAGS[name]

    def __setitem__(self, name: str, flag: flags.Flag) -> None:
        flags.FLAGS[name] = flag

    def __iter__(self) -> Iterator[str]:
        return iter(flags.FLAGS)

    def __len__(self) -> int:
        return len(flags.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(flags.FLAGS)

    def __str__(self) -> str:
        return str(flags.FLAGS)

    def __call__(self, *args: Any, **kwargs: Any) -> list[str]:
        return flags.FLAGS(*args, **kwargs)


FLAGS = _LazyFlags()


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def define_flag(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return define_flag


DEFINE_boolean = _with_old_keywords(flags.DEFINE_boolean)
DEFINE_float = _with_old_keywords(flags.DEFINE_float)
DEFINE_integer = _with_old_keywords(flags.DEFINE_integer)
DEFINE_string = _with_old_keywords(flags.DEFINE_string)


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parse the known flags, call `main` (by default the script's) with the rest, exit with its result."""
    parse = functools.partial(flags.FLAGS, known_only=True)
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=parse)
