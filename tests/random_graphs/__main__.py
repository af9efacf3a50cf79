"""Compares graphlift with TensorFlow 1.15 on random graphs: `python -m tests.random_graphs PYTHON 0:1000`."""

import argparse
import collections
import functools
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import graphlift.v1 as tf
from tests.random_graphs.agreement import LISTED, examine
from tests.random_graphs.observing import collect_rarely, observe, read_records

FOLDER = Path(__file__).parent
_LACKING = re.compile("No OpKernel|No registered|Wrong input container")  # The last: a second gradient.
# Where TensorFlow is at fault, by the story of the graph and its first difference. None counts as agreeing.
_SLIPS = {
    "atan2's gradient ignores broadcasting": r"atan2.* \| (gradient: \w+\[.*for|None for Invalid)",
    "a truncating division by zero is an InternalError": "for InternalError: Integer division by zero",
    "floor-dividing the lowest integer overflows": r"\| (floor)?div: \[[^]]*-\d{9}.* for \[[^]]*\d{9}",
    "a weighted bincount refuses values past maxlength": r"\| None for Invalid.*node [\w/]*bincount",
    "sort fails at the last axis of an unknown rank": r"\| None for Invalid.*node [\w/]*sort\w*/range",
    "igamma's second gradient drops a term": r"\| Unimplemented.*igamma_grad_a",
    "max_pool's gradient goes to a NaN that begins a window": r"max_pool:.* \| gradient: .*\(run 2\)$",
    "a complex zero to the power 0": r"\| pow: \[1\.\+0\.j.* for \[nan\+nanj",
    "a complex number to an infinite power": r"pow:complex.* \| pow: \[nan\+nanj.*\(run 2\)$",
    "batch norm's statistics get no second gradient": r"fused_batch_norm.* \| second gradient for None",
    "a product's second gradient is NaN at a zero": r"_prod:.* \| second gradient: .* for \[ *nan",
    "angle's gradient at zero": r"angle:.* \| gradient: \[nan\] for \[-?inf\]",
    "the gradient of no segments is unset memory": r"sparse_segment.* \| gradient: \[[0. ]*\] for .*e-\d",
    "a weighted bincount has a static length": r"\| bincount: \[None\] for \[\d+\]$",
    "a constant index is found out of range only in the run": r"\| ValueError for None: slice index \d+ of",
    "where refuses a scalar": "Unhandled input dimensions: 0",
}


def references(python, seeds, cache):
    """TensorFlow's observations, which are kept for as long as the generator stays the same."""
    sources = sorted(set(FOLDER.glob("*.py")) - {FOLDER / "agreement.py", FOLDER / "__main__.py"})
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    path = cache.absolute() / f"{digest}.pickle"
    cache.mkdir(parents=True, exist_ok=True)
    if missing := set(seeds) - set(read_records(path)):
        command = [python, "-W", "ignore", "-m", "tests.random_graphs.observing", path, *map(str, missing)]
        quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "XLA_FLAGS": ""}  # It aborts on newer flags.
        subprocess.run(command, cwd=FOLDER.parent.parent, env=quiet, check=True)
    return read_records(path)


def judge(seed, want):
    """A verdict, and the differences."""
    if want is None:
        return "no reference: TensorFlow crashed", []
    if any(_LACKING.search(x.get("message", "")) for x in [want, *want.get("runs", [])]):
        return "no reference: TensorFlow cannot run it", []
    run = functools.partial(observe, tf, seed, tf.Session, orders=want["orders"])
    got = run()
    if "error" in want and "error" not in got:
        return "no reference: only graphlift builds it", [("building", want["message"])]
    found, is_pinned = examine(run, got, want)
    if faults := [x for x in found if x[0] not in LISTED]:
        text = f"{' '.join(want['story'])} | {faults[0][1]}"
        slips = [name for name, pattern in _SLIPS.items() if re.search(pattern, text, re.DOTALL)]
        return f"differ, as listed: {slips[0]}" if slips else "differ", faults
    if found:
        return f"agree in value, but as listed: {found[0][0]}", []
    if "error" in want:
        return "agree: both refuse to build it", []
    return "agree: once each step has TensorFlow's operands" if is_pinned else "agree", []


def seed_range(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main():
    parser = argparse.ArgumentParser("python -m tests.random_graphs", description=__doc__)
    parser.add_argument("python", help="a Python that has TensorFlow 1.15")
    parser.add_argument("seeds", nargs="+", type=seed_range, help="seeds, or ranges such as 0:1000")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/random_graphs"), help="for TensorFlow's side"
    )
    parser.add_argument("--verbose", action="store_true", help="print the verdict on every seed")
    options = parser.parse_args()
    seeds = [seed for given in options.seeds for seed in given]
    wanted, counts = references(options.python, seeds, options.cache), collections.Counter()
    collect_rarely()
    for seed in seeds:
        try:
            verdict, found = judge(seed, wanted[seed])
        except Exception as error:
            verdict, found = "differ", [("crash", repr(error)[:300])]
        counts[verdict] += 1
        if found or options.verbose:
            story = " ".join(wanted[seed]["story"]) if wanted[seed] else ""
            details = [f"{kind}: {' '.join(text.split())}" for kind, text in found[:2]]
            print(seed, verdict, story, *details, sep=" | ", flush=True)
    print(*(f"{count:6} {verdict}" for verdict, count in sorted(counts.items())), sep="\n")
    sys.exit(bool(counts["differ"]))


if __name__ == "__main__":
    main()
