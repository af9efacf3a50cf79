"""`tf.contrib.summary`: ops that write to an event file themselves, as host calls use them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.formats.file_systems import as_path
from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import add_to_collection, get_collection, get_default_graph
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.control.scripts import py_func
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.optimizers.global_step import get_or_create_global_step
from graphlift.training.summary_writer import FileWriter

_COLLECTION = "_SUMMARY_V2"
_WRITER, _RECORDING = object(), object()


@contextlib.contextmanager
def _setting(key: Any, value: Any) -> Iterator[Any]:
    settings = get_default_graph().attachments
    before, settings[key] = settings.get(key), value
    try:
        yield value
    finally:
        settings[key] = before


class SummaryWriter:
    """An event file in `logdir`, made at the first write. Nothing is held back, so the limits are hints."""

    def __init__(
        self,
        logdir: Any,
        max_queue: int | None = None,
        flush_millis: int | None = None,
        filename_suffix: str | None = None,
        name: str | None = None,
    ) -> None:
        self._logdir, self._suffix = as_path(logdir), ".v2" if filename_suffix is None else filename_suffix

    @functools.cached_property
    def _file(self) -> FileWriter:
        return FileWriter(self._logdir, filename_suffix=self._suffix)

    def _write(self, serialized: bytes, step: Any, wanted: Any) -> bool:
        if wanted:
            self._file.add_summary(serialized, step)
        return bool(wanted)

    def as_default(self) -> contextlib.AbstractContextManager[SummaryWriter]:
        """Summary ops that are built within the block write here."""
        return _setting(_WRITER, self)

    def set_as_default(self) -> None:
        """Summary ops that are added to the default graph from now on write here."""
        get_default_graph().attachments[_WRITER] = self

    def flush(self) -> Operation:
        """An op with nothing to do, as each event is written at once."""
        return no_op("flush")


def always_record_summaries() -> contextlib.AbstractContextManager[Any]:
    """Summary ops that are built within the block write whenever they run."""
    return _setting(_RECORDING, True)


def never_record_summaries() -> contextlib.AbstractContextManager[Any]:
    """Summary ops that are built within the block write nothing, as is the default."""
    return _setting(_RECORDING, False)


def record_summaries_every_n_global_steps(n: Any, global_step: Any = None) -> Any:
    """Summary ops that are built within the block write when the step is a multiple of `n`."""
    step = get_or_create_global_step() if global_step is None else global_step
    return _setting(_RECORDING, equal(step % n, 0))


def _written(
    build: Callable[..., Any], name: str, tensor: Any, family: Any, step: Any, **options: Any
) -> Any:
    settings = get_default_graph().attachments
    if (writer := settings.get(_WRITER)) is None:
        return no_op()
    step = cast(get_or_create_global_step() if step is None else step, dtypes.int64)
    wanted = False if settings.get(_RECORDING) is None else settings[_RECORDING]
    made = build(name, tensor, collections=[], family=family, **options)
    result = py_func(writer._write, [made, step, wanted], dtypes.bool, name="write_summary")
    add_to_collection(_COLLECTION, result)
    return result


def scalar(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    """Write one number, by default at the global step. Gives whether it was written."""
    return _written(summary.scalar, name, tensor, family, step)


def histogram(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    """As `scalar`, for the distribution of values."""
    return _written(summary.histogram, name, tensor, family, step)


def image(
    name: str,
    tensor: Any,
    bad_color: Any = None,
    max_images: int = 3,
    family: str | None = None,
    step: Any = None,
) -> Any:
    """As `scalar`, for the first images of a batch."""
    if bad_color is not None:
        raise NotImplementedError("bad_color is not implemented; pixels that are not finite are red.")
    return _written(summary.image, name, tensor, family, step, max_outputs=max_images)


def flush(writer: Any = None, name: str | None = None) -> Operation:
    """An op with nothing to do, as each event is written at once."""
    return no_op(name or "flush")


def summary_writer_initializer_op() -> list[Operation]:
    """The ops that writers need run first, of which there are none."""
    return []


def all_summary_ops() -> list[Any]:
    """The graph's ops that write summaries."""
    return get_collection(_COLLECTION)


def initialize(graph: Any = None, session: Any = None) -> None:
    """Write `graph`, if one is given, to the default writer. Writers need no initializing."""
    if graph is not None and (writer := get_default_graph().attachments.get(_WRITER)):
        writer._file.add_graph(graph)
