"""`tf.test.Benchmark`: times a run, and prints the figures."""

from __future__ import annotations

import json
import statistics
import time
from typing import Any

from tensorboard.compat.proto.config_pb2 import ConfigProto


def benchmark_config() -> Any:
    """The session settings for a benchmark, which are the default ones."""
    return ConfigProto()


class Benchmark:
    """The base of a class whose methods time ops."""

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: dict[str, Any] | None = None,
        name: str | None = None,
        metrics: Any = None,
    ) -> None:
        """Print the figures that are given, as one line of JSON."""
        times = {"iters": iters, "cpu_time": cpu_time, "wall_time": wall_time, "throughput": throughput}
        figures = {"name": name or type(self).__name__, **times, "extras": extras, "metrics": metrics}
        print(json.dumps({key: value for key, value in figures.items() if value is not None}, default=str))

    def run_op_benchmark(
        self,
        sess: Any,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: dict[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report and return the median time of a run. Traces and memory use are not recorded."""
        if store_trace:
            raise NotImplementedError("store_trace needs TensorFlow's profiler; use jax.profiler instead")
        seconds = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            seconds.append(time.perf_counter() - start)
        median = statistics.median(seconds[burn_iters:])
        figures: dict[str, Any] = {"iters": min_iters, "wall_time": median, "throughput": mbs / median}
        figures |= {"extras": extras or {}, "name": name}
        self.report_benchmark(**figures)
        return figures
