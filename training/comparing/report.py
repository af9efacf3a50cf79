"""Compares the two records of a run, and words the outcome."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphlift.training.comparing.probe.records import Record

Report = dict[str, Any]
Entry = dict[str, Any]

_KINDS = {"tensor": "inner tensors", "fetch": "fetches", "gradient": "gradients", "after": "variables"}
_LEAST_TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}
_LEAST_SCALE = 1e-3
"""What should be exactly zero, such as the mean of normalized values, is all rounding."""
_ROUNDINGS = 4


def _largest(x: np.ndarray) -> float:
    return float(np.max(np.abs(x), initial=0, where=np.isfinite(x))) if x.dtype.kind in "fc" else 0.0


@np.errstate(all="ignore")
def _measure(
    ours: np.ndarray, theirs: np.ndarray, start: Any, least: float, limit: float
) -> tuple[float, str]:
    """The largest gap as a share of the largest entry, and words for it if it is over the limit.

    A variable is measured by its change since `start`, so that a small step must be right too.
    """
    if ours.shape != theirs.shape:
        return (
            0.0,
            f"its shape is {list(ours.shape)} under graphlift and {list(theirs.shape)} under the reference",
        )
    gaps = np.asarray(ours != theirs, float)
    if theirs.dtype.kind in "fc":
        scale, slack = max(_largest(theirs), least), 0.0
        if start is not None and start.shape == theirs.shape:
            scale = max(_largest(theirs - start), least)
            slack = _ROUNDINGS * np.finfo(theirs.dtype).eps * np.abs(np.nan_to_num(theirs))
        alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        gaps = np.where(alike, 0, np.maximum(np.abs(ours - theirs).astype(float) - slack, 0) / scale)
        gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
    if not (wrong := np.count_nonzero(gaps > (limit if theirs.dtype.kind in "fc" else 0))):
        return float(gaps.max(initial=0)), ""
    place = np.unravel_index(np.argmax(gaps), gaps.shape)
    where = f"{wrong} of {gaps.size} entries differ; at {list(map(int, place))} " if place else ""
    return 0.0, f"{where}graphlift has {ours[place]!s} and the reference {theirs[place]!s}"


def _compared(
    group: str, ours: Record, theirs: Record, tolerance: float
) -> Iterator[tuple[Entry, float, str]]:
    others, before, again = theirs.group(group), ours.group("before"), theirs.group("after given gradients")
    # A gradient that is zero in theory is all rounding, of the size that the others have.
    least = _LEAST_SCALE
    if group == "gradient":
        least = max((_largest(theirs.value(x)) for x in others.values()), default=0) * 1e-2 or least
    for key, entry in ours.group(group).items():
        if key not in others:
            if group == "after":
                yield entry, 0.0, "the reference's run has no variable of this name"
        elif entry["dtype"] != others[key]["dtype"]:
            yield (
                entry,
                0.0,
                f"it is {entry['dtype']} under graphlift and {others[key]['dtype']} under the reference",
            )
        else:
            limit = max(tolerance, _LEAST_TOLERANCES.get(entry["dtype"], 0))
            start = ours.value(before[key]) if group == "after" else None
            found = _measure(ours.value(entry), theirs.value(others[key]), start, least, limit)
            if found[1] and group == "after" and key in again:
                second = _measure(ours.value(entry), theirs.value(again[key]), start, least, limit)
                found = found if second[1] else second
            yield entry, *found
    if group == "after":
        for key in sorted(others.keys() - before.keys()):
            yield others[key], 0.0, "graphlift's run has no variable of this name"


def _difference(group: str, entry: Entry, text: str) -> dict[str, Any]:
    what = {
        "gradient": f"the gradient for {entry.get('source')}",
        "after": f"the new value of {entry['name']}",
    }
    where = {"file": entry.get("file_name"), "line": entry.get("line")}
    return {"kind": _KINDS[group], "what": what.get(group, entry["name"]), **where, "how": text}


def make_report(ours: Record, theirs: Record, tolerance: float) -> Report:
    """The differences come in the order in which their tensors were built, and variables last."""
    found, counts, largest = [], dict.fromkeys(_KINDS.values(), 0), 0.0
    for group, kind in _KINDS.items():
        for entry, gap, text in _compared(group, ours, theirs, tolerance):
            counts[kind] += 1
            largest = max(largest, gap)
            if text:
                found.append((entry.get("order", np.inf), _difference(group, entry, text)))
    differences = [difference for _, difference in sorted(found, key=lambda pair: pair[0])]
    agrees = all(x["kind"] == _KINDS["tensor"] for x in differences)
    if not agrees and (draws := ours.facts["hidden draws"]):
        raise RuntimeError(
            f"The results differ, but {draws[0]} draws or reads in a cond or a loop, where the reference "
            "cannot be given its values."
        )
    if not any(count for kind, count in counts.items()):
        raise RuntimeError("The run has nothing to compare. Choose another with --run.")
    return {
        "agrees": agrees,
        "run": {key: ours.facts[key] for key in ("number", "file", "line")},
        "reference": theirs.facts["version"],
        "replayed": {
            kind: len(ours.group(group))
            for group, kind in [("before", "variables"), ("feed", "feeds"), ("input", "draws and reads")]
        },
        "compared": counts,
        "unpaired": {
            _KINDS[x]: len(ours.group(x).keys() - theirs.group(x).keys()) for x in ("tensor", "gradient")
        },
        "tolerance": tolerance,
        "largest_agreeing_gap": largest,
        "differences": differences,
    }


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{kind} {count}" for kind, count in counts.items() if count) or "nothing"


def _place(where: dict[str, Any]) -> list[str]:
    text = linecache.getline(where["file"], where["line"]).strip()
    return [f'  File "{where["file"]}", line {where["line"]}', *([f"    {text}"] if text else [])]


def describe(report: Report) -> list[str]:
    lines = [
        f"Run {report['run']['number']}, replayed under TensorFlow {report['reference']}:",
        *_place(report["run"]),
    ]
    lines += [
        f"Same on both sides: {_counts(report['replayed'])}",
        f"Compared: {_counts(report['compared'])}",
    ]
    if any(report["unpaired"].values()):
        lines.append(f"Not compared, for want of a counterpart: {_counts(report['unpaired'])}")
    differences = report["differences"]
    if report["agrees"]:
        gap, tolerance = report["largest_agreeing_gap"], report["tolerance"]
        lines.append(f"The results agree. The largest gap is {gap:.1e}, and the tolerance {tolerance:g}.")
    else:
        kinds = [x["kind"] for x in differences]
        lines.append(f"The results differ: {_counts({kind: kinds.count(kind) for kind in _KINDS.values()})}")
    if differences:
        first = differences[0]
        start = (
            "An inner tensor differs, with no effect on them,"
            if report["agrees"]
            else "The first to differ is"
        )
        lines.append(f"{start} {first['what']}: {first['how']}.")
        lines += _place(first) if first["file"] else []
    return lines
