"""What `graphlift compile` tells of a rehearsal: as data, and as text. See docs/targets.md."""

from __future__ import annotations

import collections
from typing import Any

from graphlift.lowering.targets.arithmetic import total
from graphlift.tpu_configs.targets import Target
from graphlift.training.compiling.rehearsal import Compiled, Rehearsal

Report = dict[str, Any]
_MOST_LINES = 12
_ESTIMATED = "XLA's for the CPU, so memory, traffic and collectives are estimates"


def _seconds(part: Compiled, target: Target) -> tuple[float, float]:
    """The least time that an executable takes for its arithmetic, and for its memory traffic."""
    generation, share = target.generation, target.generation.devices_per_chip
    return (
        part.work.bf16_flops / len(part.devices) / (generation.bf16_teraflops * 1e12 / share),
        part.needs.bytes_accessed / (generation.hbm_gb_per_second * 1e9 / share),
    )


def make_report(rehearsal: Rehearsal, target: Target, estimate: bool) -> Report:
    """Raises ValueError if no part of the run is for a device."""
    parts = rehearsal.compiled
    if not parts:
        raise ValueError("Every op of this run stays on the host, so there is nothing to compile")
    sizes = [None if part.needs.memory is None else part.needs.memory + part.other_bytes for part in parts]
    needed = None if None in sizes else max(filter(None, sizes), default=0)
    available = target.generation.usable_bytes
    refusal = next(filter(None, (part.needs.out_of_memory for part in parts)), None)
    exchanges: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    clocks = dict.fromkeys(range(target.devices), 0.0)
    for part in parts:
        for kind, amounts in part.needs.collectives.items():
            exchanges[kind].update(amounts)
        for device in part.devices:
            clocks[device] += max(_seconds(part, target))
    work = total([part.work for part in parts])
    computing, moving = map(sum, zip(*(_seconds(part, target) for part in parts)))
    return {
        "target": target.name,
        "topology": target.topology,
        "devices": target.devices,
        "devices_used": len({device for part in parts for device in part.devices}),
        "compiler": "cpu" if estimate else "tpu",
        "options": rehearsal.plan.state.options.numerics(),
        "fits": refusal is None and needed is not None and needed <= available,
        "hbm_needed_bytes": needed,
        "hbm_available_bytes": available,
        "variable_bytes": max(part.variable_bytes + part.other_bytes for part in parts),
        "out_of_memory": refusal,
        "flops": work.flops,
        "bf16_flops": work.bf16_flops,
        "loops_counted_once": work.open_loops,
        "roofline_seconds": max(clocks.values()),
        "bound_by": "compute" if computing >= moving else "memory",
        "collectives": {kind: dict(amounts) for kind, amounts in exchanges.items()},
        "executables": len(parts),
        "device_ops": sum(part.ops for part in parts),
        "host_ops": [{"name": node.op.name, "type": node.op.type} for node in rehearsal.on_host],
        "ran_gradients_on_cpu": rehearsal.ran_gradients,
    }


def _size(count: float | None) -> str:
    if count is None:
        return "more than there is"
    unit = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**unit:.{2 if unit else 0}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[unit]}"


def describe(report: Report) -> list[str]:
    """The lines of the text report."""
    is_estimate, refusal = report["compiler"] != "tpu", report["out_of_memory"]
    passes = report["bf16_flops"] / max(report["flops"], 1)
    exchanges = [f"{x['count']} {kind} ({_size(x['bytes'])})" for kind, x in report["collectives"].items()]
    types = collections.Counter(op["type"] for op in report["host_ops"])
    needed, available, variables = (
        _size(report[f"{x}_bytes"]) for x in ("hbm_needed", "hbm_available", "variable")
    )
    loops, milliseconds = report["loops_counted_once"], report["roofline_seconds"] * 1e3
    rows = {
        "target": "{target} ({topology}); the run uses {devices_used} of {devices} devices".format(**report),
        "compiler": _ESTIMATED if is_estimate else "libtpu",
        "HBM": f"{needed} needed of {available} a device; variables take {variables}",
        "FLOPs": f"{report['flops']:.3g} in products and convolutions"
        + f", with one turn of {loops} loop(s) of unknown length" * bool(loops),
        "roofline": f"at least {milliseconds:.4g} ms for those, bound by {report['bound_by']}"
        + f"; a product takes {passes:.2g} bfloat16 passes" * (passes > 1),
        "collectives": ", ".join(exchanges) or ("not known" if refusal else "none"),
        "on the device": "{device_ops} ops in {executables} executable(s)".format(**report),
        "on the host": ", ".join(f"{count} {kind}" for kind, count in types.most_common()) or "nothing",
    }
    lines = [f"{label:<15}{text}" for label, text in rows.items()]
    if report["ran_gradients_on_cpu"]:
        lines.append("Gradients were computed on this CPU, as a host op or a shape depends on them.")
    lines += (refusal or "").splitlines()[:_MOST_LINES]
    verdict = "it fits." if report["fits"] else "it does not fit."
    return [*lines, f"By this estimate {verdict}" if is_estimate else verdict.capitalize()]
