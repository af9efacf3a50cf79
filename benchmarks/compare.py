"""Compares graphlift with hand-written JAX and with any TensorFlow, and prints Markdown tables.

    python benchmarks/compare.py --peer PYTHON [--peer PYTHON] [WORKLOAD ...]

Each peer is a Python that has a TensorFlow. docs/performance.md has the method. The exit status is 1 if any
results disagree.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from typing import NamedTuple

import contenders
import numpy as np
from contenders import Process

WORKLOADS = ["tiny", "mlp", "cnn", "resnet", "depthwise", "transformer", "lstm", "lengths"]
WORKLOADS += ["pinn", "embedding", "decode", "records"]
NOT_IN_JAX, START_ONLY = ("records", "bert"), ("bert",)
TOLERANCE = 1e-3


class Measured(NamedTuple):
    """Each dict is by the contender's label."""

    rounds: dict
    first_steps: dict
    memory: dict
    difference: float
    """The furthest that any contender's results lie from graphlift's, relative to the largest."""
    share_of_peak: float | None

    def speed_up(self, label):
        return statistics.median(b / a for a, b in zip(self.rounds["graphlift"], self.rounds[label]))

    def over_fastest_tensorflow(self):
        return min((self.speed_up(label) for label in self.rounds if label.startswith("TF")), default=None)


def measure(workload, others, count, limit):
    with tempfile.TemporaryDirectory() as cache, contextlib.ExitStack() as running:
        with Process(contenders.graphlift(cache), workload) as cold:
            first_steps = {"cold": (cold.first_step, cold.after_import)}
            cold.ask("warm")
            memory = {"cold": cold.ask("memory")}
        able = [x for x in others if not (x.label == "JAX" and workload in NOT_IN_JAX)]
        processes = {}
        for contender in contenders.graphlift(cache), *able:
            with contextlib.ExitStack() as alone, contextlib.suppress(TimeoutError):
                keeper = alone if workload in START_ONLY else running
                patience = None if contender.label == "graphlift" else limit
                process = processes[contender.label] = keeper.enter_context(
                    Process(contender, workload, patience)
                )
                first_steps[contender.label] = process.first_step, process.after_import
                process.ask("warm")
                memory[contender.label] = process.ask("memory")
        if workload in START_ONLY:
            return Measured({}, first_steps, memory, 0, None)
        rounds, shares = {label: [] for label in processes}, []
        for number in range(count):
            for label in list(rounds)[:: -1 if number % 2 else 1]:
                rounds[label].append(processes[label].ask("round", number))
            if "JAX" in processes and (at_peak := processes["JAX"].ask("seconds_at_peak")):
                shares.append(at_peak / rounds["graphlift"][-1])
        results = np.array([process.ask("results") for process in processes.values()])
    difference = np.abs(results - results[0]).max() / np.abs(results[0]).max()
    return Measured(rounds, first_steps, memory, difference, statistics.median(shares) if shares else None)


def print_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"{title}\n", *("| " + " | ".join(line) + " |" for line in lines), "", sep="\n")


def shown(value, form):
    return "" if value is None else format(value, form)


def report(found, labels):
    timed = {workload: x for workload, x in found.items() if x.rounds}
    rows = [
        [
            workload,
            f"{statistics.median(x.rounds['graphlift']) * 1e3:.3g}",
            *(f"{x.speed_up(label):.2f}" if label in x.rounds else "" for label in labels),
            shown(x.share_of_peak, ".0%"),
            f"{x.difference:.0e}",
        ]
        for workload, x in timed.items()
    ]
    print_table("Times as fast as:", ["workload", "step, ms", *labels, "of matmul peak", "difference"], rows)
    ratios = [x.over_fastest_tensorflow() for workload, x in timed.items() if workload != "tiny"]
    if ratios and all(ratios):
        mean = statistics.geometric_mean(ratios)
        print(f"Over the fastest TensorFlow, but tiny: geometric mean {mean:.2f}, least {min(ratios):.2f}.\n")
    columns, header = ["cold", "graphlift", *labels], ["workload", "cold", "warm", *labels]
    rows = [
        [workload, *("{:.1f} ({:.1f})".format(*x.first_steps[c]) if c in x.memory else "" for c in columns)]
        for workload, x in found.items()
    ]
    print_table(
        "Seconds to the first step from the start of the process (and from after the import):", header, rows
    )
    rows = [
        [workload, *(f"{x.memory[c] / 2**20:.0f}" if c in x.memory else "" for c in columns)]
        for workload, x in found.items()
    ]
    print_table("Peak memory, MiB:", header, rows)


def draw(found, path):
    from matplotlib import pyplot  # noqa: PLC0415 (only a chart needs it)

    ratios = {workload: x.over_fastest_tensorflow() for workload, x in found.items() if x.rounds}
    with pyplot.rc_context({"svg.fonttype": "none"}):
        figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
        axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.2f", padding=3)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(
            xscale="log", xlim=(0.5, 30), xlabel="graphlift's step: times as fast as the fastest TensorFlow"
        )
        axes.set_xticks([0.5, 1, 2, 4, 8, 16], labels=["0.5", "1", "2", "4", "8", "16"])
        axes.invert_yaxis()
        figure.savefig(path, metadata={"Date": None})


def stream(others, count, limit):
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for contender in contenders.graphlift(cache), *others:
            with Process(contender, "lengths") as process:
                is_done = process.ask("steps", count, limit)
                rows.append(
                    [
                        contender.label,
                        f"{'' if is_done else 'over '}{time.perf_counter() - process.started:.0f}",
                    ]
                )
    print_table(f"Seconds for {count} steps of `lengths`, from a cold start:", ["contender", "seconds"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", action="append", default=[], metavar="PYTHON")
    parser.add_argument(
        "--without", action="append", default=[], metavar="PASS", help="also time graphlift without it"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", metavar="FILE", help="draw the step times, with matplotlib")
    parser.add_argument(
        "--stream", type=int, metavar="STEPS", help="only time so many steps of `lengths` in all"
    )
    parser.add_argument(
        "--limit", type=float, default=200, help="the seconds that a peer has for its first step, or a stream"
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}, bert")
    options = parser.parse_args()
    if unknown := set(options.workloads).difference(WORKLOADS, START_ONLY):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.rounds < 1 or (options.chart and not options.peer):
        parser.error("--rounds must be at least 1, and --chart needs a --peer")

    others = [contenders.graphlift("", without) for without in options.without]
    others += [
        contenders.hand_written(),
        *(x for python in options.peer for x in contenders.tensorflows(python)),
    ]
    if options.stream:
        return stream(others, options.stream, options.limit)
    found = {}
    for workload in options.workloads or [*WORKLOADS, *START_ONLY]:
        x = found[workload] = measure(workload, others, options.rounds, options.limit)
        print(
            workload,
            *(f"{label}: {x.speed_up(label):.2f}" for label in list(x.rounds)[1:]),
            sep="  ",
            file=sys.stderr,
        )
    report(found, [contender.label for contender in others])
    if options.chart:
        draw(found, options.chart)
    if apart := [workload for workload, x in found.items() if not x.difference <= TOLERANCE]:
        sys.exit(f"The results disagree: {', '.join(apart)}")


if __name__ == "__main__":
    main()
