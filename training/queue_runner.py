"""QueueRunner, whose threads keep a queue filled, and the functions that collect and start runners."""

from __future__ import annotations

import atexit
import contextlib
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from graphlift.formats import errors
from graphlift.formats.protos import QueueRunnerDef
from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import add_to_collection, get_default_graph
from graphlift.frontend.graph.sessions import get_default_session
from graphlift.frontend.serialization.collection_defs import register_proto_function
from graphlift.runtime.session import Session
from graphlift.training.coordinator import Coordinator

_EXIT_GRACE_SECONDS = 5
_EXITING = threading.Event()
_RUNNING: dict[threading.Thread, tuple[Session, Operation]] = {}
"""The threads that enqueue, each with the session and the op that wake it."""


@atexit.register
def _stop_threads() -> None:
    """Bring daemon threads out of XLA, where the interpreter's end would abort the process."""
    _EXITING.set()
    running, end = _RUNNING.copy(), time.monotonic() + _EXIT_GRACE_SECONDS
    for session, cancel_op in running.values():
        _run_if_open(session, cancel_op)
    for thread in running:
        thread.join(max(end - time.monotonic(), 0))


def _run_if_open(session: Session, op: Operation) -> None:
    with contextlib.suppress(RuntimeError):  # Closing a session closes its queues too.
        session.run(op)


class QueueRunner:
    """Runs each of `enqueue_ops` over and over in a thread, and closes the queue when all have run out."""

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Operation | None = None,
        cancel_op: Operation | None = None,
        queue_closed_exception_types: Any = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        ends = queue_closed_exception_types
        if queue_runner_def is not None:
            if queue or enqueue_ops:
                raise ValueError("queue_runner_def and queue are mutually exclusive.")
            saved, prefix = queue_runner_def, f"{import_scope}/" if import_scope else ""
            names = [saved.queue_name, saved.close_op_name, saved.cancel_op_name, *saved.enqueue_op_name]
            find = get_default_graph().as_graph_element
            queue, close_op, cancel_op, *enqueue_ops = (find(prefix + name) for name in names)
            ends = (
                tuple(map(errors.exception_type_from_error_code, saved.queue_closed_exception_types)) or None
            )
        if not queue or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        if ends is not None and not (
            isinstance(ends, tuple) and ends and all(issubclass(kind, errors.OpError) for kind in ends)
        ):
            raise TypeError(f"queue_closed_exception_types must be a tuple of tf.errors types, but is {ends}")
        self.queue, self.enqueue_ops = queue, enqueue_ops
        self.close_op = close_op or queue.close()
        self.cancel_op = cancel_op or queue.close(cancel_pending_enqueues=True)
        self.queue_closed_exception_types = ends or (errors.OutOfRangeError,)
        self.exceptions_raised: list[Exception] = []
        """The errors of threads that had no Coordinator to report to."""
        self._lock = threading.Lock()
        self._active: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        return self.queue.name

    def create_threads(
        self, sess: Session, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each op, and with `coord` one to cancel them; none if they run in `sess` already."""
        with self._lock:
            if self._active.get(sess):
                return []
            self._active[sess], self.exceptions_raised = len(self.enqueue_ops), []
        jobs: list[tuple[Any, ...]] = [
            (getattr(op, "name", "enqueue"), self._fill, (sess, op, coord)) for op in self.enqueue_ops
        ]
        if coord:
            jobs.append(("close_on_stop", self._cancel_on_stop, (sess, coord)))
        threads = [
            threading.Thread(None, job, f"QueueRunnerThread-{self.name}-{label}", args, daemon=daemon or None)
            for label, job, args in jobs
        ]
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _fill(self, sess: Session, enqueue_op: Any, coord: Coordinator | None) -> None:
        _RUNNING[threading.current_thread()] = sess, self.cancel_op
        ran_out = False
        try:
            enqueue = sess.make_callable(enqueue_op)
            while not _EXITING.is_set() and not (coord and coord.should_stop()):
                enqueue()
        except self.queue_closed_exception_types:
            ran_out = True
        except Exception as error:
            # Whatever fails once the session or the process is ending only reflects that.
            ending = _EXITING.is_set() or getattr(sess, "_closed", False)
            if coord:
                coord.request_stop(None if ending else error)
            elif not ending:
                logs.get_logger().error("Exception in QueueRunner: %s", error)
                self.exceptions_raised.append(error)
                raise
        finally:
            with self._lock:
                self._active[sess] -= 1
                is_last = not self._active[sess]
            if ran_out and is_last:
                _run_if_open(sess, self.close_op)
            del _RUNNING[threading.current_thread()]

    def _cancel_on_stop(self, sess: Session, coord: Coordinator) -> None:
        coord.wait_for_stop()
        _run_if_open(sess, self.cancel_op)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A QueueRunnerDef, or None if the queue is outside `export_scope`."""
        prefix = f"{export_scope}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        return QueueRunnerDef(
            queue_name=self.name.removeprefix(prefix),
            enqueue_op_name=[op.name.removeprefix(prefix) for op in self.enqueue_ops],
            close_op_name=self.close_op.name.removeprefix(prefix),
            cancel_op_name=self.cancel_op.name.removeprefix(prefix),
            queue_closed_exception_types=map(
                errors.error_code_from_exception_type, self.queue_closed_exception_types
            ),
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        """The runner that a QueueRunnerDef describes, in the default graph."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


register_proto_function(GraphKeys.QUEUE_RUNNERS, QueueRunnerDef, QueueRunner.to_proto, QueueRunner.from_proto)


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Add a runner to those that `start_queue_runners` starts."""
    add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Make, and by default start, the threads of all runners in the session's graph."""
    sess = sess or get_default_session()
    if sess is None:
        raise ValueError("Cannot start queue runners: No default session is registered.")
    if type(sess).__name__ in ("MonitoredSession", "SingularMonitoredSession"):
        return []  # It has started them itself.
    if not isinstance(sess, Session):
        raise TypeError(f"sess must be a `tf.Session` object. Given class: {type(sess)}")
    runners = sess.graph.get_collection(collection)
    return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]
