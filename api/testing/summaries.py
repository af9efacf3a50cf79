"""Helpers for tests of code that writes summaries."""

from __future__ import annotations

import collections
import os
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from graphlift.formats import files, records
from graphlift.training import summary_writer

_REAL = summary_writer.FileWriter


class FakeSummaryWriter:
    """Keeps in memory what a FileWriter would write."""

    @classmethod
    def install(cls) -> None:
        """Make FileWriterCache hand out writers of this class."""
        vars(summary_writer)["FileWriter"] = cls

    @classmethod
    def uninstall(cls) -> None:
        """Undo `install`."""
        vars(summary_writer)["FileWriter"] = _REAL

    def __init__(self, logdir: Any, graph: Any = None) -> None:
        self.summaries: dict[int, list[Summary]] = {}
        self._given: dict[str, Any] = collections.defaultdict(list, logdir=logdir, graph=graph)

    def add_summary(self, summ: Any, current_global_step: int) -> None:
        """Keep a Summary under its step."""
        summary = Summary.FromString(summ) if isinstance(summ, bytes) else summ
        self.summaries.setdefault(current_global_step, []).append(summary)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Keep a graph."""
        self._given["added_graphs"].append(graph)

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        """Keep a MetaGraphDef."""
        self._given["added_meta_graphs"].append(meta_graph_def)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        """Keep a SessionLog."""
        self._given["session_logs"].append(session_log)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Keep a RunMetadata."""
        self._given["run_metadata"].append((tag, run_metadata))

    def flush(self) -> None:
        """There is no file to flush, close or reopen."""

    close = reopen = flush

    def assert_summaries(self, test_case: Any, expected_summaries: Any = None, **expected: Any) -> None:
        """Check the scalars of some steps, by tag, and any `expected_logdir` and the like."""
        for name, value in expected.items():
            if value is not None:
                test_case.assertEqual(value, self._given[name.removeprefix("expected_")])
        for step, scalars in (expected_summaries or {}).items():
            test_case.assertIn(step, self.summaries)
            found = {v.tag: v.simple_value for summary in self.summaries[step] for v in summary.value}
            found.pop("global_step/sec", None)
            test_case.assertEqual(scalars, found)


def latest_events(base_dir: str) -> list[Event]:
    """The events of the newest event file in a directory."""
    paths = sorted(files.glob(os.path.join(base_dir, "events.*")))
    return list(map(Event.FromString, records.read_records(paths[-1]))) if paths else []


def latest_summaries(base_dir: str) -> list[Event]:
    """Those of them that hold a summary."""
    return [event for event in latest_events(base_dir) if event.HasField("summary")]
