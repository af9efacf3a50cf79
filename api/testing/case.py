"""`tf.test.TestCase`: a fresh graph for each test, with its sessions and threads."""

from __future__ import annotations

import contextlib
import os
import pathlib
import random
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend.graph.graph import GRAPHS, Graph
from graphlift.frontend.graph.scopes import get_default_graph, reset_default_graph
from graphlift.runtime.session import Session
from graphlift.testing import environment
from graphlift.testing.assertions import Assertions

DEFAULT_GRAPH_SEED = 87654321


class _Captured(NamedTuple):
    contents: Callable[[], str]


class _CheckedThread(threading.Thread):
    """A thread whose exception fails the test when it is joined."""

    error: Exception | None = None
    joined = False

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            self.error = error

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        self.joined = not self.is_alive()
        if self.error is not None:
            raise AssertionError(f"Error in checkedThread: {self.error}") from self.error


class TensorFlowTestCase(Assertions):
    """The base of a user's tests.

    Sessions run on JAX's default device, so `use_gpu` is a hint with no effect. `force_gpu` needs a GPU.
    """

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._threads: list[_CheckedThread] = []
        self._temp_dir: str | None = None
        self._cached: tuple[Session, tuple[Any, ...]] | None = None

    def setUp(self) -> None:
        """Start with an empty default graph, and with every source of random numbers seeded."""
        super().setUp()
        self._close_cached_session()
        random.seed(DEFAULT_GRAPH_SEED)
        np.random.seed(DEFAULT_GRAPH_SEED)
        GRAPHS.entries.clear()
        reset_default_graph()
        get_default_graph().seed = DEFAULT_GRAPH_SEED
        if self._testMethodName == "test_session":
            self.skipTest("Not a test.")

    def tearDown(self) -> None:
        """Close the cached session, and check that the test joined its threads."""
        self._close_cached_session()
        super().tearDown()
        if not all(thread.joined for thread in self._threads):
            self.fail("A checked thread was not joined.")

    def _close_cached_session(self) -> None:
        if self._cached is not None:
            self._cached[0].close()
        self._cached = None

    _ClearCachedSession = _close_cached_session

    def get_temp_dir(self) -> str:
        """A directory of this test's own."""
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=environment.get_temp_dir())
        return self._temp_dir

    @contextlib.contextmanager
    def captureWritesToStream(self, stream: Any) -> Iterator[_Captured]:
        """Collect what is written to `stream`'s file descriptor; the result's `contents()` gives it."""
        descriptor, path = tempfile.mkstemp(dir=self.get_temp_dir())
        stream.flush()
        original = os.dup(stream.fileno())
        os.dup2(descriptor, stream.fileno())
        try:
            yield _Captured(pathlib.Path(path).read_text)
        finally:
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)
            os.close(descriptor)

    def checkedThread(
        self, target: Callable[..., Any], args: Any = None, kwargs: Any = None
    ) -> threading.Thread:
        """A thread, to be started and joined, whose failure is the test's."""
        self._threads.append(_CheckedThread(target=target, args=args or (), kwargs=kwargs))
        return self._threads[-1]

    @contextlib.contextmanager
    def _as_default(self, session: Session, force_gpu: bool) -> Iterator[Session]:
        if force_gpu and not environment.is_gpu_available():
            self.fail("force_gpu is set, but JAX has no GPU here.")
        with session.graph.as_default(), session.as_default():
            yield session

    @contextlib.contextmanager
    def session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[Session]:
        """A new session that is the default within the block, and is closed after it."""
        with Session(graph=graph, config=config) as session, self._as_default(session, force_gpu):
            yield session

    def _reuse(self, graph: Graph | None, config: Any, force_gpu: bool) -> tuple[Session, tuple[Any, ...]]:
        self._cached = self._cached or (Session(graph=graph, config=config), (graph, config, force_gpu))
        return self._cached

    def cached_session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> contextlib.AbstractContextManager[Session]:
        """Like `session`, but one session serves the whole test, so variables keep their values."""
        session, settings = self._reuse(graph, config, force_gpu)
        if settings != (graph, config, force_gpu):
            raise ValueError(
                "The graph, config or force_gpu differs from the one that the cached session was made with. "
                "Use self.session() for another session."
            )
        return self._as_default(session, force_gpu)

    def test_session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        """The cached session, or a new one if a graph is given."""
        if self._testMethodName == "test_session":  # Runners take it for a test, by its name.
            self.skipTest("Not a test.")
        if graph is not None:
            return self.session(graph, config, use_gpu, force_gpu)
        return self._as_default(self._reuse(None, config, force_gpu)[0], force_gpu)

    def _session_for_evaluation(self) -> contextlib.AbstractContextManager[Any]:
        return self._as_default(self._reuse(None, None, False)[0], False)
