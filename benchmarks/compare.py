"""Times graphlift, hand-written JAX and any TensorFlow on the same workloads, in interleaved rounds.

    python benchmarks/compare.py --peer PYTHON [--peer PYTHON] [WORKLOAD ...]

Each peer is a Python that has a TensorFlow. Prints a Markdown table.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = ["tiny", "mlp", "cnn", "transformer", "lstm", "pinn", "embedding", "decode", "records"]
# No compilation cache, so that the first step is a cold one.
ENVIRONMENT = os.environ | {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_USE_LEGACY_KERAS": "1",
    "GRAPHLIFT_CACHE_DIR": "",
}


class Contender:
    """A process that keeps one workload built, and times it on request."""

    def __init__(self, label, *command):
        self.label = label
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT
        )

    def ask(self, workload):
        print(workload, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.label} stopped at {workload}")
        return json.loads(answer)

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def tensorflow_label(python):
    probe = [python, "-c", "import tensorflow; print(tensorflow.__version__)"]
    found = subprocess.run(probe, capture_output=True, text=True, env=ENVIRONMENT)
    if found.returncode:
        sys.exit(f"{python} cannot import tensorflow:\n{found.stderr}")
    return f"TensorFlow {found.stdout.strip()}"


def measure(workload, contenders, rounds):
    """A table row. Each ratio is graphlift's time over the other's, the median of those within a round."""
    firsts = {contender: contender.ask(workload) for contender in contenders}
    times = {contender: [] for contender in contenders if firsts[contender] is not None}
    for number in range(rounds):
        for contender in list(times)[:: -1 if number % 2 else 1]:
            times[contender].append(contender.ask(workload))
    ours = times[contenders[0]]
    cells = [workload, f"{statistics.median(ours) * 1e3:.3g}"]
    for other in contenders[1:]:
        cells.append(
            f"{statistics.median(a / b for a, b in zip(ours, times[other])):.2f}" if other in times else ""
        )
    return cells + [" / ".join("-" if first is None else f"{first:.1f}" for first in firsts.values())]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", action="append", default=[], metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}")
    options = parser.parse_args()
    if unknown := set(options.workloads).difference(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    programs = HERE / "tf1_workloads.py"
    labels = list(map(tensorflow_label, options.peer))
    contenders = [
        Contender("graphlift", sys.executable, "-m", "graphlift", "run", programs),
        Contender("JAX", sys.executable, HERE / "jax_workloads.py"),
        *(Contender(label, python, programs) for label, python in zip(labels, options.peer)),
    ]
    for contender in contenders:
        contender.ask("")  # Wait until all have started, so that none disturbs another.
    header = ["workload", "step, ms", *(f"÷ {c.label}" for c in contenders[1:]), "first step of each, s"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for workload in options.workloads or WORKLOADS:
        print("| " + " | ".join(measure(workload, contenders, options.rounds)) + " |", flush=True)
    for contender in contenders:
        contender.close()


if __name__ == "__main__":
    main()
