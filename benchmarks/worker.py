"""One contender's side of the benchmark: times the workload that each line of standard input names."""

import json
import statistics
import sys
import time

SECONDS_A_ROUND = 0.4


def _median_step(step):
    times, end = [], time.perf_counter() + SECONDS_A_ROUND
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(workloads, prepare):
    """Answer a new name with the time to its first step, a repeated one with its step time, else null."""
    builders = {build.__name__: build for build in workloads}
    current = step = None
    for line in sys.stdin:
        name, seconds = line.strip(), None
        if name == current:
            seconds = _median_step(step)
        elif name in builders:
            current, step, start = name, None, time.perf_counter()
            step = prepare(builders[name])
            step()
            seconds = time.perf_counter() - start
            step()
        print(json.dumps(seconds), flush=True)
