"""Coordinator, which stops a group of threads together and carries their first error to the main one."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from graphlift.formats import errors
from graphlift.frontend import logs

_POLL_SECONDS = 0.05


class Coordinator:
    """Stops threads together. `clean_stop_exception_types` (OutOfRangeError by default) are not raised."""

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean_stop_exception_types = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._lock = threading.Lock()
        self._stop_event = threading.Event()
        self._error: BaseException | None = None
        self._registered_threads: set[threading.Thread] = set()
        self._joined = False

    @property
    def joined(self) -> bool:
        return self._joined

    def request_stop(self, ex: Any = None) -> None:
        """Ask the threads to stop. `join` raises the first request's `ex`: an error or `exc_info()`."""
        if isinstance(ex, tuple):
            if len(ex) != 3 or not isinstance(ex[1], BaseException | None):
                ex = ValueError(f"ex must be an exception or a tuple from sys.exc_info(), but is {ex!r}")
            else:
                ex = ex[1]
        if isinstance(ex, self._clean_stop_exception_types):
            ex = None
        with self._lock:
            if self._joined and ex is not None:
                raise ex  # No later `join` would report it.
            if not self._stop_event.is_set():
                if ex is not None:
                    logs.get_logger().info("Error reported to Coordinator: %s, %s", type(ex), ex)
                self._error = ex
                self._stop_event.set()

    def clear_stop(self) -> None:
        """Forget the request to stop, and its error."""
        with self._lock:
            self._joined, self._error = False, None
            self._stop_event.clear()

    def should_stop(self) -> bool:
        """Whether a stop was requested."""
        return self._stop_event.is_set()

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception in the block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait for a request to stop; False if `timeout` seconds pass first."""
        return self._stop_event.wait(timeout)

    def register_thread(self, thread: threading.Thread) -> None:
        """Add a thread to those that `join` waits for."""
        with self._lock:
            self._registered_threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for these and the registered threads to end, then raise the reported error, if any.

        Threads that outlive a request to stop by more than the grace period cause a RuntimeError.
        """
        with self._lock:
            awaited = self._registered_threads.union(threads or ())
        while any(thread.is_alive() for thread in awaited) and not self.wait_for_stop(_POLL_SECONDS):
            pass
        end = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, awaited):
            thread.join(max(end - time.monotonic(), 0))
        with self._lock:
            self._joined, self._registered_threads = True, set()
        self.raise_requested_exception()
        if stragglers := " ".join(thread.name for thread in awaited if thread.is_alive()):
            problem = f"Coordinator stopped with threads still running: {stragglers}"
            if not ignore_live_threads:
                raise RuntimeError(problem)
            logs.get_logger().info(problem)

    def raise_requested_exception(self) -> None:
        """Raise the error that was passed to `request_stop`, if there was one."""
        if (error := self._error) is not None:
            raise error


class LooperThread(threading.Thread):
    """Calls `target`, or `run_loop`, every `timer_interval_secs` (or back to back) until `coord` stops."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Any = None,
        kwargs: Any = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"'coord' argument must be a Coordinator: {coord}")
        if target is None and (args or kwargs):
            raise ValueError("'args' and 'kwargs' argument require that you also pass 'target'")
        super().__init__(daemon=True)
        self._coord, self._timer_interval_secs = coord, timer_interval_secs
        self._target, self._args, self._kwargs = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        """A LooperThread that is already started."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._timer_interval_secs or 0
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called once, before the loop."""

    def stop_loop(self) -> None:
        """Called once, after a loop that raised nothing."""

    def run_loop(self) -> None:
        """One round of the loop."""
        if self._target:
            self._target(*self._args, **self._kwargs)
