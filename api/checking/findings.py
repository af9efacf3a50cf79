"""One thing that would stop a program, and where it is."""

from typing import NamedTuple

ABSENT, ARGUMENT, OP, OUT_OF_SCOPE, UNREADABLE = "absent", "argument", "op", "out of scope", "unreadable"
ADDED = "added"
"""No finding, but a note that the program sets this name itself, for its other files to use."""


class Problem(NamedTuple):
    kind: str
    name: str
    message: str


class Finding(NamedTuple):
    path: str
    cell: int | None
    """In a notebook, counting all cells from 1."""
    line: int | None
    kind: str
    name: str
    message: str
    guarded: bool = False
    """The program is prepared for it, with `try`, `hasattr` or a test of the version."""

    def __str__(self) -> str:
        place = [self.path, self.cell and f"cell {self.cell}", self.line]
        return f"{':'.join(str(part) for part in place if part)}: {self.kind}: {self.message}"
