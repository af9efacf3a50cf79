"""FileWriter, which puts summaries and graphs into an event file."""

from __future__ import annotations

import threading
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from graphlift.formats.events import EventFileWriter
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.runtime.hosts import job


class FileWriter(EventFileWriter):
    """Writes what TensorBoard shows to a new file in `logdir`, unless another process is the chief."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        if session is not None:
            raise NotImplementedError("A FileWriter cannot share its file with a session's summary ops.")
        self._writes = job.writes()
        super().__init__(logdir, max_queue, flush_secs, filename_suffix)
        self._run_tags: set[str] = set()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def reopen(self) -> None:
        if self._writes:
            super().reopen()

    def add_event(self, event: Event) -> None:
        if self._writes:
            super().add_event(event)

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, step: Any, **content: Any) -> None:
        self.add_event(Event(wall_time=time.time(), step=None if step is None else int(step), **content))

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Add a Summary, or the bytes that a summary op gave."""
        self._add(global_step, summary=Summary.FromString(summary) if isinstance(summary, bytes) else summary)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        """Add a SessionLog."""
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Add a Graph or a GraphDef."""
        if graph is not None and graph_def is not None:
            raise ValueError("Please pass only graph, or graph_def (deprecated), but not both.")
        given: Any = graph_def if graph is None else graph
        convert = given.as_graph_def if isinstance(given, Graph) else None
        self._add(global_step, graph_def=(convert(add_shapes=True) if convert else given).SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        """Add a MetaGraphDef."""
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Add the RunMetadata of one run, under a tag that is new to this writer."""
        if tag in self._run_tags:
            raise ValueError("The provided tag was already used for this event type")
        self._run_tags.add(tag)
        self._add(
            global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()}
        )


class FileWriterCache:
    """One shared FileWriter for each directory."""

    _cache: dict[Any, FileWriter] = {}
    _lock = threading.RLock()

    @classmethod
    def get(cls, logdir: Any) -> FileWriter:
        """The writer of `logdir`. A new one starts with the default graph."""
        with cls._lock:
            if logdir not in cls._cache:
                cls._cache[logdir] = FileWriter(logdir, get_default_graph())
            return cls._cache[logdir]

    @classmethod
    def clear(cls) -> None:
        """Close and forget every writer."""
        with cls._lock:
            while cls._cache:
                cls._cache.popitem()[1].close()
