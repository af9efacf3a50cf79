"""Waits for the chosen run, replays it, records what it gave, and ends the process.

graphlift goes first. The reference then takes its variables, feeds and draws from graphlift's record.
"""

import collections
import contextlib
import multiprocessing
import os
import sys
import threading
import traceback
from typing import Any

import numpy as np

from graphlift.training.comparing.probe.records import Record
from graphlift.training.comparing.probe.runs import Run
from graphlift.training.comparing.probe.sites import Returned, Sites, site_of

TRAINING = "training"
_WITHOUT_VALUES = ("resource", "variant")


class Unmatched(Exception):
    """The two sides did not build the same thing."""


def _has_values(x: Any) -> bool:
    """A summary is left out: it holds its numbers as bytes, which no tolerance applies to."""
    return hasattr(x, "dtype") and x.dtype.name not in _WITHOUT_VALUES and "Summary" not in x.op.type


class Replay:
    """`leader` is graphlift's record; None while that is being made."""

    def __init__(self, tf: Any, compute: Any, run: Run, record: Record, leader: Any) -> None:
        self._compute, self._run, self._record, self._leader = compute, run, record, leader
        ops = set(run.ops)
        every = run.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
        every += run.graph.get_collection(tf.GraphKeys.LOCAL_VARIABLES)
        self._every = {variable.op.name: variable for variable in every}
        self._variables = {name: x for name, x in self._every.items() if x.op in ops}
        self._inputs = {
            f"{kind} {i}/{len(group)}:{y.value_index}": y
            for kind, group in run.inputs().items()
            for i, op in enumerate(group)
            for y in op.outputs
            if _has_values(y)
        }

    def _load(self, record: Record) -> None:
        for name, entry in record.group("before").items():
            if name in self._every:  # A feed is copied, so a second load finds the first values again.
                initializer = self._every[name].initializer
                self._compute(initializer, {initializer.inputs[1]: record.value(entry)})

    def _feeds(self, record: Record) -> dict[Any, Any]:
        """The run's own feeds, and the results of its draws and reads, as `record` has them."""
        given, inputs = record.group("feed"), record.group("input")
        keys = list(self._run.feeds)
        if len(keys) != len(given):
            raise Unmatched(f"the run has {len(given)} feeds under graphlift, and {len(keys)} here")
        by_name = {x.name: x for x in keys}
        keys = [by_name[name] for name in given] if set(by_name) == set(given) else keys
        if set(inputs) != set(self._inputs):
            names = [x["name"] for key, x in inputs.items() if key not in self._inputs]
            own = [x.name for key, x in self._inputs.items() if key not in inputs]
            raise Unmatched(f"the run draws or reads {names} under graphlift, and {own} here")
        pairs = [*zip(keys, given.values()), *((self._inputs[key], x) for key, x in inputs.items())]
        return {tensor: record.value(entry) for tensor, entry in pairs}

    def _keep(self, group: str, returned: dict[str, Returned], values: dict[str, Any]) -> None:
        for key, x in returned.items():
            details = {"name": x.value.name, "order": x.value.op._id, "source": x.gradient_for}
            self._record.add(group, key, values[key], file_name=x.site.file, line=x.site.line, **details)

    def _step(self, feeds: dict[Any, Any], more: dict[str, Any]) -> dict[str, Any]:
        """The run as the program asked for it. Gives the values of `more`."""
        fetched, values = self._compute([self._run.fetches, more], feeds)
        for i, (x, value) in enumerate(zip(self._run.fetches, fetched)):
            if _has_values(x):
                file, line = tuple(x.op.traceback[-1])[:2]
                self._record.add(
                    "fetch", str(i), value, name=x.name, order=x.op._id, file_name=file, line=line
                )
        self._keep_variables("after")
        return values

    def _keep_variables(self, group: str) -> None:
        for name, variable in self._variables.items():
            self._record.add(group, name, self._compute(variable), name=name)

    def _watch(self, group: str, returned: dict[str, Returned], feeds: dict[Any, Any]) -> None:
        if returned:
            self._keep(group, returned, self._compute({key: x.value for key, x in returned.items()}, feeds))

    def lead(self, gradients: dict[str, Returned], tensors: dict[str, Returned]) -> None:
        """The step is made without the inner tensors, so that it compiles as it does for the program."""
        record = self._record
        self._keep_variables("before")
        for x, value in self._run.feeds.items():
            is_text = x.dtype.name == "string"
            record.add("feed", x.name, value if is_text else np.asarray(value, x.dtype.as_numpy_dtype))
        more = dict(self._inputs, **{key: x.value for key, x in gradients.items()})
        values = self._step(self._run.feeds, more)
        for key, x in self._inputs.items():
            record.add("input", key, values[key], name=x.name)
        self._keep("gradient", gradients, values)
        self._load(record)
        self._watch("tensor", tensors, self._feeds(record))

    def follow(self, gradients: dict[str, Returned], tensors: dict[str, Returned]) -> None:
        leader, feeds = self._leader, self._feeds(self._leader)
        for group, returned in ("gradient", gradients), ("tensor", tensors):
            self._load(leader)
            wanted = leader.group(group)
            self._watch(group, {key: x for key, x in returned.items() if key in wanted}, feeds)
        self._load(leader)
        self._step(feeds, {})
        # Adam turns the rounding in a zero gradient into a full update, so the step is also made from
        # graphlift's gradients. Only its variables are kept: its updates no longer wait for the forward pass.
        own, given = self._record.group("gradient"), {}
        for key, entry in leader.group("gradient").items():
            if key in own and list(own[key]["shape"]) == entry["shape"]:
                tensor = gradients[key].value
                if hasattr(tensor, "value_index") and self._run.graph.is_feedable(tensor):
                    given[tensor] = leader.value(entry)
        if given:
            self._load(leader)
            self._compute(self._run.fetches, {**feeds, **given})
            self._keep_variables("after given gradients")


def _leave() -> None:
    """An exception would let the program's handlers go on to save, evaluate or wait for its threads."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    for child in multiprocessing.active_children():
        child.terminate()
    os._exit(0)


class Watcher:
    """Stands in for `Session.run`."""

    def __init__(self, tf: Any, job: dict[str, Any], original: Any) -> None:
        self._tf, self._job, self._original = tf, job, original
        self._leader = Record(job["leader"]) if job["leader"] else None
        self._counts: dict[str, int] = collections.Counter()
        self._sites = Sites(tf)
        if Record(job["folder"]).is_complete:  # The program starts one Python after another.
            _leave()

    def __call__(self, session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        # Queue runners have threads of their own, and their runs come at no fixed time.
        if threading.current_thread() is threading.main_thread():
            trace = sys.gettrace()
            sys.settrace(None)
            self._consider(session, fetches, feed_dict)
            try:
                return self._original(session, fetches, feed_dict, *args, **kwargs)
            finally:
                sys.settrace(trace)
        return self._original(session, fetches, feed_dict, *args, **kwargs)

    def _consider(self, session: Any, fetches: Any, feed_dict: Any) -> None:
        try:
            run = Run(session.graph, fetches, feed_dict)
        except (TypeError, ValueError, KeyError):
            return  # The session says what is wrong with the request.
        if not run.computes():
            return
        site = site_of(sys._getframe())
        self._counts[site.statement] += 1
        number, place = sum(self._counts.values()), [site.statement, self._counts[site.statement]]
        if self._leader:
            is_chosen = place == self._leader.facts["place"]
        else:
            is_chosen = run.trains() if self._job["run"] == TRAINING else number == self._job["run"]
        if is_chosen:
            record = Record(self._job["folder"])
            record.facts = {"number": number, "place": place, "file": site.file, "line": site.line}
            record.facts["version"] = self._tf.__version__
            record.facts["hidden draws"] = [op.name for op in run.hidden_draws()]
            try:
                self._replay(session, run, record)
            except (Unmatched, self._tf.errors.OpError) as error:
                record.facts["error"] = f"{type(error).__name__}: {getattr(error, 'message', error)}"
            except Exception:
                record.facts["error"] = traceback.format_exc()
            record.close()
            _leave()

    def _replay(self, session: Any, run: Run, record: Record) -> None:
        ops, returned = run.computable(), self._sites.in_graph(run.graph)
        # The result of an assignment is the variable's own memory, and shows whatever is written later.
        live = {key: x for key, x in returned.items() if x.value.op in ops and _has_values(x.value)}
        live = {key: x for key, x in live.items() if not x.value.dtype.name.endswith("_ref")}
        replay = Replay(self._tf, lambda *args: self._original(session, *args), run, record, self._leader)
        (replay.follow if self._leader else replay.lead)(
            {key: x for key, x in live.items() if x.gradient_for},
            {key: x for key, x in live.items() if not x.gradient_for},
        )
