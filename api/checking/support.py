"""Prints docs/support.md: `python -m graphlift.checking.support > docs/support.md`."""

import functools
from collections.abc import Iterator

from graphlift.checking import reference, values

_HEADER = """\
# What is there

The public names of TensorFlow 1.15 that it does not mark as deprecated, module by module, against those in
graphlift's manifest. Names that are [out of scope](check.md#out-of-scope), `contrib` and the internal paths
are not counted. To ask about one program, use [`graphlift check`](check.md).

`python -m graphlift.checking.support > docs/support.md` writes this page.
"""
_MOST_LISTED = 40


def is_present(path: str) -> bool:
    start = values.root("tensorflow")
    found = functools.reduce(lambda x, name: x and values.attribute(x, name), path.split(".")[1:], start)
    return bool(found and not found.is_missing and not reference.REFUSING.match(path))


def _tally(module: str, names: list[str]) -> tuple[int, list[str]]:
    """How many of the names are there, and those that are not and should be."""
    absent = [name for name in names if not is_present(f"{module}.{name}")]
    return len(names) - len(absent), [x for x in absent if not reference.out_of_scope(f"{module}.{x}")]


def page() -> Iterator[str]:
    functions, others = reference.names("functions"), reference.names("others")
    yield _HEADER
    yield "| Module | Functions | Classes and constants | Absent |\n|---|---|---|---|"
    whole, total, present = [], 0, 0
    for module in sorted(functions.keys() | others.keys()):
        tallies = [_tally(module, table.get(module, [])) for table in (functions, others)]
        absent = sorted(name for _, names in tallies for name in names)
        count = sum(there for there, _ in tallies)
        total, present = total + count + len(absent), present + count
        if absent:
            shares = [f"{n} of {n + len(names)}" if n or names else "" for n, names in tallies]
            listed = " ".join(f"`{name}`" for name in absent[:_MOST_LISTED]) + " ..." * (
                len(absent) > _MOST_LISTED
            )
            yield f"| `{module}` | {shares[0]} | {shares[1]} | {listed if count else 'all'} |"
        elif count:
            whole.append(f"`{module}` ({count})")
    yield f"\nThese have all their names: {', '.join(whole)}."
    yield f"\nIn all, {present:,} of {total:,} names are there."


if __name__ == "__main__":
    print(*page(), sep="\n")
