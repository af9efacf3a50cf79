"""A session's variables, and the guard that keeps them whole while an executable consumes their buffers."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found,unused-ignore]
import signal
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.registry import Array

_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_SIGNALS = [int(number) for number in signal.Signals if number.name in _NAMES]


class VariableStore:
    """The value of each initialized variable, on the devices that last used it. No two share a buffer.

    Hold `lock` to use `values`, and let no array from it outlive the lock: the next step may consume it.
    """

    def __init__(self, sharded: Placement | None = None) -> None:
        self.sharded = sharded
        """The devices among which variables are divided, if they are."""
        self.is_spread = False
        """Whether a variable may have left the default device."""
        self.is_shared = False
        """Whether all processes have taken the chief's first values."""
        self.lock = threading.RLock()
        self.values: dict[Operation, Array] = {}
        self.layout = 0
        """Changes whenever a variable appears, goes or changes shape."""

    def _home(self, value: Array) -> Any:
        return self.sharded and self.sharded.for_variable(value.shape)

    def spread(
        self, variables: Sequence[Operation], placement: Placement, specs: Sequence[Any]
    ) -> list[Array]:
        """Move variables to an executable's devices."""
        self.is_spread = True
        for variable, spec in zip(variables, specs):
            self.values[variable] = placement.put(self.values[variable], spec.sharding)
        return [self.values[variable] for variable in variables]

    def copy(self, variable: Operation) -> np.ndarray | None:
        """The value as a new NumPy array, or None if there is none."""
        with self.lock:
            value = self.values.get(variable)
            return None if value is None else np.array(value)

    def _on_device(self, value: np.ndarray) -> Array:
        """A CPU device copies an array, unless that is so aligned that it can serve as the buffer."""
        with jax.enable_x64():
            stored = jax.device_put(value, self._home(value)).block_until_ready()
            on_cpu = not self.sharded and stored.device.platform == "cpu"
            if on_cpu and stored.unsafe_buffer_pointer() == value.ctypes.data:
                return jax.device_put(stored, may_alias=False).block_until_ready()
            return stored

    def put(self, variable: Operation, value: Array) -> None:
        """Store a copy of `value`."""
        dtype = variable.attrs["dtype"]
        if isinstance(value, jax.Array):
            value = jax.device_put(value.astype(dtype.numpy), self._home(value), may_alias=False)
        else:
            must_copy = dtype.on_host or self.sharded is not None
            value = np.array(value, dtype.numpy, order="C", copy=must_copy or None)
            value = value if dtype.on_host else self._on_device(value)
        with self.lock:
            old = self.values.get(variable)
            self.layout += old is None or old.shape != value.shape
            self.values[variable] = value

    def view(self, variable: Operation) -> np.ndarray:
        """The value on the host, with no copy if it is there. Let go of it before the lock."""
        value = self.values[variable]
        if isinstance(value, jax.Array) and value.is_fully_replicated:
            value = value.addressable_data(0) if self.is_spread else value
        if isinstance(value, jax.Array) and [device.platform for device in value.devices()] != ["cpu"]:
            with jax.enable_x64():  # An array keeps its host copy for as long as it lives.
                value = jax.device_put(value, may_alias=False)
        return np.asarray(value)

    def adopt(self, variable: Operation, value: np.ndarray) -> None:
        """Store an array of the right dtype that nothing else holds, freeing the old value first."""
        with self.lock, jax.enable_x64():
            self.values.pop(variable, None)
            self.layout += 1
            on_host = variable.attrs["dtype"].on_host
            self.values[variable] = (
                value if on_host else jax.device_put(value, self._home(value)).block_until_ready()
            )

    def clear(self) -> None:
        with self.lock:
            self.values.clear()
            self.layout += 1

    def drop_lost(self, variables: list[Operation]) -> list[Operation]:
        """Forget, and return, those of `variables` whose buffers went with a failed step."""
        lost = []
        with self.lock:
            for variable in variables:
                try:
                    jax.block_until_ready(self.values.get(variable))
                except RuntimeError:
                    lost.append(variable)
                    del self.values[variable]
                    self.layout += 1
        return lost


class SignalsHeld:
    """Puts off Python's signal handlers, Ctrl-C among them, until the end of the block.

    A handler that ran between a step and the storing of its results would find the variables consumed.
    `_signal` is used because `signal`'s wrappers cost more than the rest of a small run.
    """

    def __enter__(self) -> None:
        self._held: dict[int, Any] = {}
        self._caught: list[tuple[int, Any]] = []
        if threading.current_thread() is threading.main_thread():
            try:
                for number in _SIGNALS:
                    handler = _signal.getsignal(number)
                    if callable(handler):
                        self._held[number] = handler
                        _signal.signal(number, self._note)
            except BaseException:  # From the handler of a signal that was not held yet.
                self.__exit__()
                raise

    def _note(self, number: int, frame: Any) -> None:
        self._caught.append((number, frame))

    def __exit__(self, *_: object) -> None:
        for number, handler in reversed(self._held.items()):
            _signal.signal(number, handler)
        for number, frame in self._caught:
            self._held[number](number, frame)
