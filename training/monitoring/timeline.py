"""Turns the step statistics in a RunMetadata into a trace for Chrome's viewer."""

import json
import warnings
from typing import Any


class Timeline:
    """The ops in a `StepStats`, with a process for each device. `graph` is a hint."""

    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        """The trace, as JSON. Both arguments are hints: it shows when ops ran, and nothing else."""
        events: list[dict[str, Any]] = []
        for pid, device in enumerate(self._step_stats.dev_stats):
            events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device.device}})
            for node in device.node_stats:
                span = {"ts": node.all_start_micros, "dur": node.all_end_rel_micros}
                events.append({"ph": "X", "name": node.node_name, "pid": pid, "tid": node.thread_id, **span})
        if not events:
            warnings.warn(
                "The timeline is empty, since a compiled step has no times for single ops. "
                "tf.train.ProfilerHook and jax.profiler.trace record what does run.",
                stacklevel=2,
            )
        return json.dumps({"traceEvents": events})
