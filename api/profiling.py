"""`graphlift run --profile` and `--trace`: where a program's time went."""

from __future__ import annotations

import atexit
import collections
import json
import os
import sys
import threading
import time

from graphlift.formats.files import atomic_write_string_to_file
from graphlift.lowering import timeline
from graphlift.lowering.timeline import Span

MAX_TRACED_SPANS = 1_000_000
_MOST_LISTED = 8
_INPUT_OPS = ("Iterator", "MultiDeviceIterator", "QueueDequeue", "Reader", "Unstage")
_ROWS = {
    "building": "importing, building the graph",
    "planning": "planning",
    "tracing": "tracing",
    "compiling": "compiling",
    "loading": "loading compiled steps",
    "device": "running on the device",
    "host": "host ops",
    "input": "waiting for input",
    "run": "feeding and fetching",
    "program": "the program, between runs",
}


class Profile:
    """Sums the spans of the thread that made it. The trace has those of every thread."""

    def __init__(self, keeps_spans: bool) -> None:
        self._start = self._idle_since = time.perf_counter()
        self._thread, self._graph = threading.get_ident(), ""
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._host_ops: dict[str, float] = collections.defaultdict(float)
        self._compiles: list[Span] = []
        self._runs, self._other_threads = 0, 0.0
        self._spans: list[Span] = []
        self._room = MAX_TRACED_SPANS * keeps_spans

    def add(self, span: Span) -> None:
        if len(self._spans) < self._room:
            self._spans.append(span)
        if span.kind == "preparing":
            self._compiles.append(span)
        if span.thread != self._thread:
            self._other_threads += span.own_seconds
            return
        kind = "input" if span.kind == "host" and span.label.startswith(_INPUT_OPS) else span.kind
        self._seconds["planning" if kind == "preparing" else kind] += span.own_seconds
        if kind == "host":
            self._host_ops[span.label] += span.own_seconds
        if kind == "run":  # Its label has the size of the graph, which shows whether ops were added.
            self._seconds["building"] += max(span.start - self._idle_since, 0) * (span.label != self._graph)
            self._graph, self._idle_since, self._runs = span.label, span.start + span.seconds, self._runs + 1

    def report(self) -> str:
        total = time.perf_counter() - self._start
        seconds = self._seconds | {"program": total - sum(self._seconds.values())}
        lines = [f"graphlift profile: {total:.2f} s, {self._runs} runs"]
        for kind, title in _ROWS.items():
            lines.append(f"  {title:<32}{seconds.get(kind, 0):9.2f} s {seconds.get(kind, 0) / total:5.0%}")
        if self._other_threads:
            lines.append(f"  {'in other threads, meanwhile':<32}{self._other_threads:9.2f} s")
        hosts = sorted(self._host_ops.items(), key=lambda item: -item[1])[:_MOST_LISTED]
        lines += ["Costliest host ops:"] * bool(hosts) + [f"  {spent:7.2f} s  {op}" for op, spent in hosts]
        longest = sorted(self._compiles, key=lambda span: -span.seconds)[: 2 * _MOST_LISTED]
        lines += [
            f"Steps compiled or loaded ({len(longest)} longest of {len(self._compiles)}), and why:"
        ] * bool(longest)
        lines += [
            f"  {span.seconds:7.2f} s  {span.label}" for span in sorted(longest, key=lambda span: span.start)
        ]
        return "\n".join(lines)

    def trace(self) -> str:
        """The spans in the JSON Trace Event Format, which Perfetto and chrome://tracing open."""
        events = [
            {
                "name": f"{span.kind}: {span.label}" if span.label else span.kind,
                "cat": span.kind,
                "ph": "X",
                "ts": (span.start - self._start) * 1e6,
                "dur": span.seconds * 1e6,
                "pid": os.getpid(),
                "tid": span.thread,
            }
            for span in self._spans
        ]
        return json.dumps({"traceEvents": events})


def begin(prints: bool, trace_path: str) -> None:
    """Profile this process until it exits."""
    profile, process = Profile(bool(trace_path)), os.getpid()
    trace_path = trace_path and os.path.abspath(trace_path)
    timeline.LISTENERS.append(profile.add)

    @atexit.register
    def finish() -> None:
        if os.getpid() == process:
            if prints:
                print(profile.report(), file=sys.stderr)
            if trace_path:
                atomic_write_string_to_file(trace_path, profile.trace())
