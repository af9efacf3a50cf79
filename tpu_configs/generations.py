"""Reads and validates the file that describes a generation of TPU."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import math
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

_TOPOLOGY = re.compile(r"[1-9]\d*(x[1-9]\d*){1,2}")
_NAME = re.compile(r"[a-z][a-z0-9_]*")


@dataclasses.dataclass(frozen=True)
class Generation:
    """The fields are the keys of the file. Figures are for one chip, unless they say otherwise."""

    name: str
    """As the TPU compiler knows it."""
    cores_per_chip: int
    devices_per_chip: int
    hbm_gib: float
    usable_hbm_gib: float
    """What a program may take on one device."""
    bf16_teraflops: float
    hbm_gb_per_second: float
    topologies: list[str]
    """Shapes of slices, in chips. A size in cores means the first that has it."""
    most_cubes: int = 0
    """Any shape built of up to this many 4x4x4 cubes is valid too."""
    aliases: list[str] = dataclasses.field(default_factory=list)
    sources: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def usable_bytes(self) -> int:
        return int(self.usable_hbm_gib * 2**30)


def _matches(pattern: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and bool(pattern.fullmatch(value))


_COUNT = "a whole number above 0", lambda x: type(x) is int and x > 0
_AMOUNT = "a number above 0", lambda x: type(x) in (int, float) and 0 < x < math.inf
_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "name": ('a name in lower case, such as "v5e"', functools.partial(_matches, _NAME)),
    **dict.fromkeys(("cores_per_chip", "devices_per_chip", "most_cubes"), _COUNT),
    **dict.fromkeys(("hbm_gib", "usable_hbm_gib", "bf16_teraflops", "hbm_gb_per_second"), _AMOUNT),
    "topologies": (
        'a list of shapes, such as ["2x2", "2x4"]',
        lambda x: isinstance(x, list) and x and all(_matches(_TOPOLOGY, entry) for entry in x),
    ),
    "aliases": (
        "a list of names in lower case",
        lambda x: isinstance(x, list) and all(_matches(_NAME, entry) for entry in x),
    ),
    "sources": (
        "a table that gives a text for keys of the file",
        lambda x: isinstance(x, dict) and all(k in _KINDS and isinstance(v, str) for k, v in x.items()),
    ),
}
_OPTIONAL = ("most_cubes", "aliases", "sources")


def near(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest of `known`; empty if none is close."""
    found = difflib.get_close_matches(word, list(known), n=4)
    return f" Did you mean {' or '.join(found)}?" if found else ""


def _problems(entries: dict[str, Any]) -> list[str]:
    problems = [f"'{key}' is not a key.{near(key, _KINDS)}" for key in entries if key not in _KINDS]
    for key, (kind, accepts) in _KINDS.items():
        if key not in entries and key not in _OPTIONAL:
            problems.append(f"'{key}' is missing.")
        elif key in entries and not accepts(entries[key]):
            problems.append(f"'{key}' must be {kind}, but is {entries[key]!r}.")
    if problems:
        return problems
    if entries["cores_per_chip"] % entries["devices_per_chip"]:
        problems.append("'devices_per_chip' must divide 'cores_per_chip'.")
    if entries["usable_hbm_gib"] * entries["devices_per_chip"] > entries["hbm_gib"]:
        problems.append("'usable_hbm_gib' is for one device, and cannot exceed its share of 'hbm_gib'.")
    if len({shape.count("x") for shape in entries["topologies"]}) > 1:
        problems.append("'topologies' must all have the same number of axes.")
    return problems


def read_generation(path: str | Path) -> Generation:
    """Raises ValueError, with all that is wrong with the file."""
    try:
        entries = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    if problems := _problems(entries):
        raise ValueError("\n  ".join([f"{path} does not describe a TPU:", *problems]))
    return Generation(**entries)


def generations(own_file: str | None = None) -> list[Generation]:
    """Those that graphlift knows, oldest first. A user's file is added, or replaces the one of its name."""
    shipped = map(read_generation, Path(__file__).parent.glob("*.toml"))
    found = sorted(shipped, key=lambda generation: generation.name.lstrip("tpuv"))
    return list({g.name: g for g in [*found, *([read_generation(own_file)] if own_file else [])]}.values())
