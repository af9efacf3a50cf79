"""Processes meet before every exchange, in the key-value store of `jax.distributed`, and say what for.

A collective that one process leaves out, or enters with other shapes, would hang or mix up buffers, and its
transport gives up on a process that is merely slow. A meeting turns the first into an error, and outwaits the
second. A process that has died is found by JAX's heartbeats.
"""

from __future__ import annotations

import itertools
import json
import threading
from typing import Any

import jax
from jax._src import distributed

from graphlift.formats import errors
from graphlift.frontend import logs

STOP = "the end of training"
EXIT = "the end of the program"
_SLICE_SECS = 2
"""A wait cannot be interrupted, so Ctrl-C is heard between slices."""
_SLICES_BEFORE_NOTICE = 5
_NUMBERS = itertools.count()
_LOCK = threading.Lock()


def _exchange(purpose: str, value: Any) -> list[Any]:
    """The purpose and the value of each process."""
    state: Any = distributed.global_state
    client, slices = state.client, 0
    with _LOCK:
        number = next(_NUMBERS)
        keys = [f"graphlift/{number}/{rank}" for rank in range(state.num_processes)]
        found = {keys[state.process_id]: json.dumps([purpose, value])}
        client.key_value_set(*next(iter(found.items())))
        while missing := [key for key in keys if key not in found]:
            try:
                found[missing[0]] = client.blocking_key_value_get(missing[0], 1000 * _SLICE_SECS)
            except jax.errors.JaxRuntimeError as error:
                if "DEADLINE_EXCEEDED" not in str(error):
                    raise lost_contact(error) from None
                if (slices := slices + 1) == _SLICES_BEFORE_NOTICE:
                    logs.info("Waiting for process %d, for %s.", keys.index(missing[0]), purpose)
            if len(missing) > 1:
                found.update(client.key_value_dir_get(f"graphlift/{number}/"))
        if state.process_id == 0 and number:  # All have come, so all have read the last meeting's keys.
            client.key_value_delete(f"graphlift/{number - 1}/")
    return [json.loads(found[key]) for key in keys]


def lost_contact(error: Exception) -> errors.OpError:
    """Not an UnavailableError, after which a MonitoredSession would try again for ever."""
    message = "An exchange with the other processes failed, most likely because one has died."
    return errors.InternalError(None, None, f"{message} Start them all again to resume.\n{error}")


def _raise_if_ended(purpose: str, found: list[Any]) -> None:
    for rank, (other, reason) in enumerate(found):
        if other == EXIT != purpose:
            how = f"failed ({reason})" if reason else "ended"
            raise errors.InternalError(None, None, f"Process {rank} has {how}, but is needed for {purpose}.")


def meet(purpose: str, value: Any = None) -> list[Any]:
    """The JSON `value` of each process. If one has stopped training, this is the end of input for all."""
    found = _exchange(purpose, value)
    _raise_if_ended(purpose, found)
    purposes = [other for other, _ in found]
    if STOP in purposes:
        raise errors.OutOfRangeError(None, None, f"Process {purposes.index(STOP)} has stopped training.")
    for rank, other in enumerate(purposes):
        if other != purposes[0]:
            problem = (
                "All processes must make the same exchanges in the same order, but process 0 has come for "
                f"{purposes[0]}, and process {rank} for {other}."
            )
            raise errors.FailedPreconditionError(None, None, problem)
    return [value for _, value in found]


def wait_for_all(purpose: str, value: Any = None) -> None:
    """Attend every meeting until all processes have come for STOP, or all for EXIT."""
    while True:
        found = _exchange(purpose, value)
        if all(other == purpose for other, _ in found):
            return
        _raise_if_ended(purpose, found)
