"""One contender's side of the benchmark: builds one workload, and answers requests on standard input."""

import json
import resource
import statistics
import sys
import time

import numpy as np

SECONDS_A_ROUND = 0.4
LENGTHS, BATCHES_A_ROUND, WARMING_BATCHES, WARMING_SECONDS = 200, 4, 24, 40


def seeded(position, shape):
    """The value that every contender gives its trainable variable of this position."""
    scale = 1 / np.sqrt(np.prod(shape[:-1])) if len(shape) > 1 else 0.5
    return (np.random.RandomState(position).standard_normal(shape) * scale).astype("float32")


def sentences():
    """Batches of words, tags and lengths, each padded to its longest sentence. No two are equally long."""
    rng = np.random.RandomState(0)
    for longest in rng.permutation(LENGTHS) + 10:
        counts = np.append(rng.randint(1, longest + 1, 31), longest)
        batch = rng.randint(5000, size=(32, longest)), rng.randint(20, size=(32, longest)), counts
        yield [part.astype("int32") for part in batch]


def _seconds(step, number):
    start = time.perf_counter()
    step(number)
    return time.perf_counter() - start


def _round(step, number, is_stream):
    if is_stream:  # Every contender gets the same batches, none of which it has seen.
        first = WARMING_BATCHES + number * BATCHES_A_ROUND
        return statistics.mean(_seconds(step, first + i) for i in range(BATCHES_A_ROUND))
    times, end = [], time.perf_counter() + SECONDS_A_ROUND
    while len(times) < 3 or time.perf_counter() < end:
        times.append(_seconds(step, 0))
    return statistics.median(times)


def _steps(step, count, seconds):
    """Take steps 1 to `count - 1`. Says whether they were done in time."""
    end = time.perf_counter() + seconds
    for number in range(1, count):
        if time.perf_counter() > end:
            return False
        step(number)
    return True


def serve(prepare, **others):
    """`prepare(name)` gives `step(number)`, and a function for some results from seeded weights."""
    name, start = sys.argv[1], time.perf_counter()
    step, results = prepare(name)
    step(0)
    print(time.perf_counter() - start, flush=True)
    is_stream = name == "lengths"
    requests = {
        "warm": lambda: _steps(step, WARMING_BATCHES if is_stream else 2, WARMING_SECONDS),
        "steps": lambda count, seconds: _steps(step, count, seconds),
        "round": lambda number: _round(step, number, is_stream),
        "memory": lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        "results": lambda: np.concatenate([np.ravel(x) for x in results()]).tolist(),
        **others,
    }
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        print(json.dumps(requests[request](*arguments)), flush=True)
