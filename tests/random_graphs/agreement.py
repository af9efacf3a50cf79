"""Says whether two observations of a graph agree."""

import numpy as np

from tests.random_graphs.observing import SPECIAL_RUN

# About a hundred roundings for the wide types, which a few special functions need, and ten for the narrow.
TOLERANCES = {
    "bfloat16": 4e-2,
    "float16": 1e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-10,
    "complex128": 1e-10,
}
# The kinds of difference that docs/differences.md lists. Neither is one of value.
LISTED = VAGUER_GRADIENT, ZEROS_FOR_NONE = "a gradient has only its source's static shape", "zeros for None"


def _unequal(got, want, dtypes):
    """How two arrays differ, if they do. Integers, strings, infinities and NaN must match exactly."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    wrong = np.asarray(got != want)
    if want.dtype.kind in "fc":
        tolerance = max(TOLERANCES.get(name, 0) for name in [*dtypes, want.dtype.name])
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got, want, tolerance, tolerance, equal_nan=True)
        if want.dtype.kind == "c":  # As in C, a complex number has one infinity, however its parts spell it.
            wrong &= np.isfinite(got) | np.isfinite(want)
    return f"{got[wrong][:4]} for {want[wrong][:4]}" if wrong.any() else None


def _covers(shape, other):
    """Whether all that `shape` says is also said by `other`."""
    if shape is None or other is None:
        return shape is None
    return len(shape) == len(other) and all(n in (None, m) for n, m in zip(shape, other))


def _declarations(got, want, runs):
    if len(got) != len(want):
        yield "results", f"{len(got)} for {len(want)}"
    for index, (ours, theirs) in enumerate(zip(got, want)):
        if ours["dtype"] and not theirs["dtype"]:
            values = [run["values"][index] for run in runs[:SPECIAL_RUN] if "values" in run]
            yield "dtype" if any(x.any() for x in values) else ZEROS_FOR_NONE, f"{ours['step']} for None"
        elif (ours["step"], ours["dtype"]) != (theirs["step"], theirs["dtype"]):
            yield "dtype", f"{ours['step']} {ours['dtype']} for {theirs['step']} {theirs['dtype']}"
        elif not _covers(theirs["shape"], ours["shape"]):
            is_listed = "gradient" in ours["step"] and _covers(theirs["source shape"], ours["shape"])
            kind = VAGUER_GRADIENT if is_listed else "static shape"
            yield kind, f"{ours['step']}: {ours['shape']} for {theirs['shape']}"


def _is_finite(x):
    return x.dtype.kind not in "fc" or np.isfinite(x).all()


def _run(got, want, results):
    if got.get("error") != want.get("error"):
        yield (
            "error",
            f"{got.get('error')} for {want.get('error')}: {got.get('message', want.get('message'))}",
        )
    if "error" in got or "error" in want:
        return
    is_finite = {}
    for index, value in want["values"].items():
        result, ours = results[index], got["values"].get(index)
        if ours is None:
            continue
        if not _covers(result["shape"], ours.shape):
            yield "static shape", f"{result['step']}: {result['shape']} is declared for {ours.shape}"
        order = ("second" in result["step"]) + ("gradient" in result["step"])
        is_finite[order] = is_finite.get(order, True) and _is_finite(value)
        # Where a function is not finite it has no derivative.
        if all(is_finite.get(lower, True) for lower in range(order)):
            text = _unequal(ours, value, result["dtypes"])
            if text:
                yield "value", f"{result['step']}: {text}"
    for ours, value in zip(got["variables"], want["variables"]):
        text = _unequal(ours, value, [name for result in results for name in result["dtypes"]])
        if text:
            yield "value", f"variable: {text}"


def differences(got, want):
    """A list of (kind, text). A static shape may say more than the one wanted, if what it says is true."""
    if "error" in got or "error" in want:
        text = f"{got.get('error')} for {want.get('error')}: {got.get('message', want.get('message'))}"
        return [] if got.get("error") == want.get("error") else [("building", text)]
    found = list(_declarations(got["results"], want["results"], got["runs"]))
    for number, (ours, theirs) in enumerate(zip(got["runs"], want["runs"])):
        found += [(kind, f"{text} (run {number})") for kind, text in _run(ours, theirs, got["results"])]
    return found


def _operands_differ(got, want):
    """Whether some step took an operand that was not, bit for bit, the one that it took in the other."""
    pairs = [
        (x["values"], y["values"])
        for x, y in zip(got["runs"], want["runs"])
        if "values" in x and "values" in y
    ]
    return any(
        x[i].tobytes() != y[i].tobytes() for x, y in pairs for i in got["links"] if x[i].dtype != object
    )


def examine(observe, got, want):
    """The differences, and whether they are those of a second look, taken with `observe`.

    A step such as `floor` or `1 / x` can magnify an earlier rounding without bound. So if some step had other
    operands than in `want`, each is judged again from the operands that it had there.
    """
    found = differences(got, want)
    if any(kind in ("value", "error") for kind, _ in found) and _operands_differ(got, want):
        return differences(observe(pinned=want["runs"]), want), True
    return found, False
