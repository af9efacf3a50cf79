"""Makes sessions whose variables are ready: SessionManager, and the session creators over it."""

from __future__ import annotations

import abc
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.runtime.hosts import job, meetings
from graphlift.runtime.session import Session
from graphlift.training.checkpoints.directory import get_checkpoint_state
from graphlift.training.monitoring.scaffold import Scaffold


def _problem(session: Session, report: Any) -> str | None:
    """Why a model is not ready, going by an op that lists uninitialized variables or fails on one."""
    if report is None:
        return None
    try:
        names = session.run(report)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in str(error):
            raise
        return str(error)
    if not isinstance(names, np.ndarray) or names.dtype.kind != "O" or not names.size:
        return None
    return "Variables not initialized: " + ", ".join(name.decode() for name in names.flat)


class SessionManager:
    """Makes a session, and restores or initializes its variables."""

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("If you pass a ready_for_local_init_op you must also pass a local_init_op.")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._recovery_wait_secs = recovery_wait_secs

    @contextlib.contextmanager
    def _new_session(self, master: str, config: Any) -> Iterator[Session]:
        """A session that stays open unless the block fails."""
        session = Session(master, self._graph, config)
        try:
            yield session
        except BaseException:
            session.close()
            raise

    def _restore(self, session: Session, saver: Any, directory: Any, prefix: Any, patience: float) -> bool:
        if directory and prefix:
            raise ValueError("Can not provide both checkpoint_dir and checkpoint_filename_with_path.")
        if not saver or not (directory or prefix):
            return False
        if prefix:
            saver.restore(session, prefix)
            return True
        is_joint, find = job.is_joint(self._graph), functools.partial(self._checkpoints, directory, patience)
        found = job.from_chief("the checkpoint to restore", find) if is_joint else find()
        if found:
            saver.restore(session, found[0])
            saver.recover_last_checkpoints(found[1:])
            if is_joint:  # The chief is about to write this checkpoint again.
                meetings.meet("the end of restoring")
        return bool(found)

    def _checkpoints(self, directory: Any, patience: float) -> list[str]:
        """The latest, and then all that are kept."""
        end = time.monotonic() + patience
        while (state := get_checkpoint_state(directory)) is None:
            if time.monotonic() >= end:
                return []
            logs.info("Waiting for checkpoint to be available.")
            time.sleep(self._recovery_wait_secs)
        return [state.model_checkpoint_path, *state.all_model_checkpoint_paths]

    def _finish(self, session: Session) -> str | None:
        """Initialize what is local, and say what keeps the model from being ready, if anything does."""
        if self._local_init_op is not None:
            if problem := _problem(session, self._ready_for_local_init_op):
                return f"Init operations did not make model ready for local_init. {problem}"
            logs.info("Running local_init_op.")
            session.run(self._local_init_op, options=self._local_init_run_options)
            logs.info("Done running local_init_op.")
        problem = _problem(session, self._ready_op)
        return problem and f"Init operations did not make model ready. {problem}"

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        """A session restored from the checkpoint or, with none, set up by `init_op` and `init_fn`."""
        patience = max_wait_secs if wait_for_checkpoint else 0
        with self._new_session(master, config) as session:
            if not self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience):
                if init_op is None and not init_fn and self._local_init_op is None:
                    raise RuntimeError(
                        "Model is not initialized and no init_op or init_fn or local_init_op was given"
                    )
                if init_op is not None:
                    session.run(init_op, init_feed_dict)
                if init_fn:
                    init_fn(session)
            if problem := self._finish(session):
                raise RuntimeError(problem)
            return session

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
    ) -> tuple[Session, bool]:
        """A session, and whether a checkpoint has made it ready."""
        patience = max_wait_secs if wait_for_checkpoint else 0
        with self._new_session(master, config) as session:
            restored = self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
            problem = self._finish(session)
            if restored:
                logs.info(
                    f"Restoring did not make the model ready: {problem}" if problem else "Restored model."
                )
            return session, restored and not problem

    def wait_for_session(
        self, master: str, config: Any = None, max_wait_secs: float = float("inf")
    ) -> Session:
        """A session that is ready with local initialization alone.

        Sessions share no variables, so no chief could make any other ready: it fails at once.
        """
        with self._new_session(master, config) as session:
            if problem := self._finish(session):
                message = f"Session was not ready, and there is no chief whose variables it shares. {problem}"
                raise errors.DeadlineExceededError(None, None, message)
            return session


class SessionCreator(abc.ABC):
    """Makes the sessions of a MonitoredSession."""

    @abc.abstractmethod
    def create_session(self) -> Any:
        """A new session that is ready to run."""


def _manager_for(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)


class ChiefSessionCreator(SessionCreator):
    """Restores the given checkpoint, or a directory's latest; initializes if there is none."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._checkpoint_dir, self._checkpoint = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager_for(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            self._checkpoint_dir,
            self._checkpoint,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Initializes only what is local; see `SessionManager.wait_for_session`."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        max_wait_secs: float = 1800,
    ) -> None:
        self._scaffold, self._arguments = scaffold or Scaffold(), (master, config, max_wait_secs)

    def create_session(self) -> Session:
        return _manager_for(self._scaffold).wait_for_session(*self._arguments)
