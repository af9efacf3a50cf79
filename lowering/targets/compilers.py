"""Compiles a traced step for a TPU that is not here, and reads off what it needs."""

from __future__ import annotations

import collections
import math
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from graphlift.lowering.targets import hardware
from graphlift.tpu_configs.targets import Target

OFFLINE = {
    "TPU_SKIP_MDS_QUERY": "1",
    "JAX_PLATFORMS": "cpu",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
}
"""With these libtpu asks no metadata service where it is. They do not choose what it compiles for."""
NO_LIBTPU = (
    "The TPU compiler, libtpu, is not installed. The extra graphlift[tpu] has it, for Linux on x86-64. "
    "--estimate needs none, and takes the memory from XLA's compiler for the CPU."
)

_ONE_HOST = {2: "2x2", 3: "2x2x1"}
_USED = re.compile(r"Used ([\d.]+)([KMGT]?)i?B? of [\d.]+[KMGT]?i?B? hbm", re.IGNORECASE)
_COLLECTIVE = re.compile(
    r"^\s*(?:ROOT )?\S+ = (.*?) "
    r"(all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-done)?\(",
    re.MULTILINE,
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


def tpu_devices(target: Target) -> Sequence[Any]:
    """Devices that can be compiled for, and not run on. This loads libtpu."""
    if not hardware.has_libtpu():
        raise RuntimeError(NO_LIBTPU)
    os.environ.update(OFFLINE)
    # The compiler lays out whole hosts, of four chips.
    topology = target.topology if target.chips >= 4 else _ONE_HOST[len(target.shape)]
    devices = topologies.get_topology_desc(f"{target.generation.name}:{topology}", "tpu").devices
    if len(devices) != max(target.chips, 4) * target.generation.devices_per_chip:
        raise RuntimeError(
            f"The compiler has {len(devices)} devices in {target.generation.name}:{topology}, which does not "
            f"agree with devices_per_chip = {target.generation.devices_per_chip}"
        )
    return devices[: target.devices]


class Needs(NamedTuple):
    """What an executable takes on each of its devices."""

    memory: int | None
    """In bytes, with its arguments. None if the compiler ran out of memory and gave no figure."""
    bytes_accessed: float = 0
    collectives: dict[str, dict[str, int]] = {}
    out_of_memory: str | None = None
    """The compiler's message, if it gave up."""


def collectives(hlo: str) -> dict[str, dict[str, int]]:
    """How many exchanges of each kind a compiled program has, and the bytes of their results."""
    found: dict[str, Any] = collections.defaultdict(lambda: {"count": 0, "bytes": 0})
    for result, kind in _COLLECTIVE.findall(hlo):
        found[kind]["count"] += 1
        for bits, shape in _ARRAY.findall(result):
            found[kind]["bytes"] += int(bits or 8) * math.prod(int(n) for n in shape.split(",") if n) // 8
    return dict(found)


def needs(traced: jax.stages.Traced, platform: str) -> Needs:
    """Compile a step that was traced for devices of this platform."""
    if platform != "tpu":  # What JAX cannot lower for a TPU is then refused all the same.
        traced.lower(lowering_platforms=("tpu",))
    try:
        compiled = traced.lower().compile()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        used = _USED.search(str(error))
        size = used and round(float(used[1]) * 1024 ** ("KMGT".find(used[2].upper() or "-") + 1))
        return Needs(size, out_of_memory=str(error))
    memory: Any = compiled.memory_analysis()
    total = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    total += memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    accessed = max((compiled.cost_analysis() or {}).get("bytes accessed", 0), 0)
    return Needs(total, accessed, collectives(compiled.as_text() or ""))
