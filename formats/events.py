"""The event files that TensorBoard reads: TFRecord files of Event protos."""

import itertools
import os
import socket
import threading
import time
import warnings
from collections.abc import Iterator

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path
from graphlift.formats.records import TFRecordWriter, read_records

_NAMING = threading.Lock()


class EventFileWriter:
    """Writes events to a new file in `logdir`. Threads may share it.

    Each event goes to the file system as it is added, so a killed program loses none, and `max_queue` and
    `flush_secs` are hints with no effect.
    """

    _prefix = "events"

    def __init__(
        self, logdir: Path, max_queue: int = 10, flush_secs: float = 120, filename_suffix: str | None = None
    ) -> None:
        self._logdir = as_path(logdir)
        self._suffix = filename_suffix or ""
        self._lock = threading.RLock()
        self._records: TFRecordWriter | None = None
        self.reopen()

    def get_logdir(self) -> str:
        """Return the directory that the events go to."""
        return self._logdir

    def reopen(self) -> None:
        """Start a new file, if the writer is closed."""
        with self._lock, _NAMING:
            if self._records is not None:
                return
            files.makedirs(self._logdir)
            # A second writer within one second takes a later stamp: it overwrites nothing and sorts last.
            for stamp in itertools.count(int(time.time())):
                name = f"{self._prefix}.out.tfevents.{stamp:010d}.{socket.gethostname()}{self._suffix}"
                self.path = os.path.join(self._logdir, name)
                if not files.exists(self.path):
                    break
            self._records = TFRecordWriter(self.path)
            self.add_event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add_event(self, event: Event) -> None:
        """Append an event. A closed writer drops it, as TensorFlow's does, with a warning."""
        record = event.SerializeToString()
        with self._lock:
            if self._records is None:
                warnings.warn(f"An event was dropped: the writer of {self.path} is closed.", stacklevel=2)
                return
            self._records.write(record)
            self._records.flush()

    def flush(self) -> None:
        """Return once the events that other threads are adding are with the file system."""
        with self._lock:
            if self._records is not None:
                self._records.flush()

    def close(self) -> None:
        """Finish the file."""
        with self._lock:
            records, self._records = self._records, None
            if records is not None:
                records.close()


class EventsWriter(EventFileWriter):
    """The same writer under the names of TensorFlow's C++ class, which takes the start of the file's path."""

    def __init__(self, file_prefix: Path) -> None:
        folder, self._prefix = os.path.split(as_path(file_prefix))
        super().__init__(folder or ".")

    WriteEvent, Flush, Close = EventFileWriter.add_event, EventFileWriter.flush, EventFileWriter.close

    def FileName(self) -> bytes:
        """Return the path of the file."""
        return os.fsencode(self.path)


def summary_iterator(path: Path) -> Iterator[Event]:
    """Yield the events of an event file."""
    for number, record in enumerate(read_records(path)):
        try:
            event = Event.FromString(record)
        except DecodeError:
            message = f"record {number} of {as_path(path)} is not an Event"
            raise errors.DataLossError(None, None, message) from None
        yield event
