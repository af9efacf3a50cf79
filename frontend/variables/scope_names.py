"""The names of the variable scopes that `default_name` must avoid. No change costs more as they grow."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator


class TakenNames:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._inside: dict[str, set[str]] = collections.defaultdict(set)
        self._before: dict[str, bool] = {}
        """For each name that has changed since the latest jump, whether it was taken then."""

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def _set(self, name: str, is_taken: bool) -> None:
        self._before.setdefault(name, name in self._names)
        if not is_taken:
            self._names.discard(name)
            return
        self._names.add(name)
        outer = name
        while "/" in outer:
            outer = outer.rpartition("/")[0]
            self._inside[outer].add(name)

    @contextlib.contextmanager
    def entered(self, name: str, is_jump: bool) -> Iterator[None]:
        """Take a name. Afterwards those inside it are free again, or after a jump all are as they were.

        Default names so start afresh at the next entry, which is how a second call finds the same variables.
        """
        self._set(name, True)
        outer = self._before
        if is_jump:
            self._before = {}
        try:
            yield
        finally:
            changes = dict(self._before) if is_jump else dict.fromkeys(self._inside.pop(name, ()), False)
            for other, is_taken in changes.items():
                self._set(other, is_taken)
            self._before = outer
