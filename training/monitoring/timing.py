"""When a hook is due: timers, and the base of the hooks that go by the global step."""

from __future__ import annotations

import time
from typing import Any

from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.training.monitoring.protocol import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)


class SecondOrStepTimer:
    """Is due at first, and then each time that so many seconds, or so many steps, have passed."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if every_secs is None and every_steps is None:
            raise ValueError("Either every_secs or every_steps should be provided.")
        if every_secs is not None and every_steps is not None:
            raise ValueError("Can not provide both every_secs and every_steps.")
        self._every_secs: Any = every_secs
        self._every_steps = every_steps
        self.reset()

    def reset(self) -> None:
        """Forget the last trigger."""
        self._last_triggered_step: Any = None
        self._last_triggered_time = 0.0

    def should_trigger_for_step(self, step: Any) -> bool:
        """Whether the timer is due. It is never due twice at one step."""
        last = self._last_triggered_step
        if last is None or step == last:
            return last is None
        if self._every_steps is None:
            return time.time() >= self._last_triggered_time + self._every_secs
        return bool(step >= last + self._every_steps)

    def update_last_triggered_step(self, step: Any) -> tuple[Any, Any]:
        """Record a trigger, and give the seconds and steps since the one before, or two Nones."""
        last, then = self._last_triggered_step, self._last_triggered_time
        self._last_triggered_step, self._last_triggered_time = step, time.time()
        return (None, None) if last is None else (self._last_triggered_time - then, step - last)

    def last_triggered_step(self) -> Any:
        """The step of the last trigger, or None."""
        return self._last_triggered_step


class GlobalStepHook(SessionRunHook):
    """A hook that fetches the global step with every run."""

    _global_step_tensor: Any = None

    def begin(self) -> None:
        self._global_step_tensor = get_global_step()
        if self._global_step_tensor is None:
            raise RuntimeError(f"Global step should be created to use {type(self).__name__}.")

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._global_step_tensor)

    def _set_steps_per_run(self, steps_per_run: int) -> None:
        """A hint: the step is read after every run, however many steps that made."""

    def _step_after(self, run_context: SessionRunContext, fetched: Any) -> Any:
        """The step at the end of a run. A fetched ref variable shows it; any other may be from before."""
        step = self._global_step_tensor
        return fetched if step.dtype.is_ref else run_context.session.run(step)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._after_step(run_context, self._step_after(run_context, run_values.results))

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        """Called after each run, with the global step as the run left it."""
