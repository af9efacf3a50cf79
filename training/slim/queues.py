"""Queue runners that live as long as a `with` block."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from graphlift.training.coordinator import Coordinator
from graphlift.training.queue_runner import start_queue_runners

_RUNNING = threading.Lock()


class NestedQueueRunnerError(Exception):
    """`QueueRunners` was entered while it was in use."""


@contextlib.contextmanager
def QueueRunners(session: Any) -> Iterator[Coordinator]:
    """Fill the queues of the session's graph during the block."""
    if not _RUNNING.acquire(blocking=False):
        raise NestedQueueRunnerError("QueueRunners cannot be nested")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_RUNNING.release)
        coordinator = Coordinator()
        cleanup.callback(coordinator.join, start_queue_runners(session, coordinator))
        cleanup.callback(coordinator.request_stop)
        yield coordinator
