"""From the name that a user types to a slice of TPU chips."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from graphlift.tpu_configs.generations import Generation, generations, near

_TYPED = re.compile(r"(?:tpu[-_ ]?(?=v))?([a-z][a-z0-9_]*?)(?:[-:_ ](\d+(?:x\d+)*))?")
_CUBE_SIDE = 4


class Target(NamedTuple):
    generation: Generation
    shape: tuple[int, ...]
    """In chips."""

    @property
    def topology(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def chips(self) -> int:
        return math.prod(self.shape)

    @property
    def cores(self) -> int:
        return self.chips * self.generation.cores_per_chip

    @property
    def devices(self) -> int:
        return self.chips * self.generation.devices_per_chip

    @property
    def name(self) -> str:
        """As Cloud TPU counts: in cores."""
        return f"{self.generation.name}-{self.cores}"


def _shape(topology: str) -> tuple[int, ...]:
    return tuple(map(int, topology.split("x")))


def slices(generation: Generation) -> list[Target]:
    """The slices that a generation's file lists."""
    return [Target(generation, _shape(topology)) for topology in generation.topologies]


def _sized(generation: Generation, size: str) -> Target | None:
    if "x" not in size:
        return next((target for target in slices(generation) if target.cores == int(size)), None)
    target = Target(generation, _shape(size))
    of_cubes = len(target.shape) == 3 and not any(side % _CUBE_SIDE for side in target.shape)
    if of_cubes and 0 < target.chips <= generation.most_cubes * _CUBE_SIDE**3:
        return target
    return next((x for x in slices(generation) if sorted(x.shape) == sorted(target.shape)), None)


def find_target(typed: str, known: Sequence[Generation] | None = None) -> Target:
    """The slice that a name like `v3-8`, `v5litepod-16` or `v5e:2x4` means. Raises ValueError if none."""
    known = known or generations()
    by_name = {name: g for g in known for name in (g.name, *g.aliases)}
    text = typed.strip().lower()
    name, size = match.groups() if (match := _TYPED.fullmatch(text)) else (text, None)
    if name not in by_name:
        close = near(text, (target.name for generation in known for target in slices(generation)))
        raise ValueError(
            f"Unknown target '{typed}'.{close} The generations are {', '.join(g.name for g in known)}; "
            "`graphlift targets` lists their sizes."
        )
    generation = by_name[name]
    if size and (target := _sized(generation, size)):
        return target
    sizes = ", ".join(f"{x.name} ({x.topology})" for x in slices(generation))
    cubes = f"; or any shape of 4x4x4 cubes, as in {name}:4x4x12" if generation.most_cubes else ""
    problem = f"Unknown target '{typed}'" if size else f"The target '{typed}' needs a size"
    raise ValueError(f"{problem}. {generation.name} comes as {sizes}{cubes}.")
