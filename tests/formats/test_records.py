import gzip
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphlift.formats import errors, files
from graphlift.formats.checksums import crc32c, mask
from graphlift.formats.events import Event, EventFileWriter, summary_iterator
from graphlift.formats.records import TFRecordOptions, TFRecordWriter, read_records, tf_record_iterator

KINDS = {"": ("plain", bytes), "GZIP": ("gzip", gzip.decompress), "ZLIB": ("zlib", zlib.decompress)}


@pytest.mark.parametrize("kind", KINDS)
def test_records_are_read_and_written_as_tensorflow_does(samples, kind):
    name, decompress = KINDS[kind]
    records = list(tf_record_iterator(samples / f"{name}.tfrecord", kind))
    assert records[:2] == [b"first", b""]
    with TFRecordWriter(samples / "ours", TFRecordOptions(kind, compression_level=1)) as writer:
        for record in records:
            writer.write(record)
    assert decompress((samples / "ours").read_bytes()) == (samples / "plain.tfrecord").read_bytes()
    with pytest.raises(errors.FailedPreconditionError):
        writer.write(b"late")


@pytest.mark.parametrize("kind", KINDS)
def test_large_records_survive_a_writer_left_open_and_concatenation(root, kind):
    records = [np.random.default_rng(0).bytes(1_100_000), bytes(300_000), b"end"]
    writer = TFRecordWriter(f"{root}/r", kind)
    for record in records:
        writer.write(record)
        writer.flush()
    del writer
    files.write_string_to_file(f"{root}/twice", files.read_file_to_string(f"{root}/r", True) * 2)
    assert list(read_records(f"{root}/twice", kind)) == records * 2


@pytest.mark.parametrize("kind", KINDS)
def test_every_truncation_is_noticed(samples, kind):
    whole = (samples / f"{KINDS[kind][0]}.tfrecord").read_bytes()
    boundaries = set() if kind else {21, 37}
    for size in set(range(1, len(whole))) - boundaries:
        (samples / "cut").write_bytes(whole[:size])
        with pytest.raises(errors.DataLossError, match=r"record at \d+ in .*cut"):
            list(read_records(samples / "cut", kind))


def test_every_changed_byte_is_reported_at_its_record(samples):
    whole = (samples / "plain.tfrecord").read_bytes()
    for position, byte in enumerate(whole):
        (samples / "bad").write_bytes(whole[:position] + bytes([byte ^ 4]) + whole[position + 1 :])
        start = max(start for start in (0, 21, 37) if start <= position)
        with pytest.raises(errors.DataLossError, match=f"corrupted record at {start} "):
            list(read_records(samples / "bad"))


@pytest.mark.parametrize(("kind", "compress"), [("", bytes), ("GZIP", gzip.compress)])
def test_a_huge_length_allocates_nothing(tmp_path, kind, compress, allocating_under):
    length = struct.pack("<Q", 2**31)
    (tmp_path / "r").write_bytes(compress(length + struct.pack("<I", mask(crc32c(length))) + b"short"))
    with allocating_under(4 << 20), pytest.raises(errors.DataLossError, match="truncated record at 0"):
        list(read_records(tmp_path / "r", kind))


@pytest.mark.parametrize(("name", "kind", "phrase"), [("gzip", "", "compression"), ("plain", "GZIP", "GZIP")])
def test_the_wrong_compression_is_named(samples, name, kind, phrase):
    with pytest.raises(errors.DataLossError, match=phrase):
        list(read_records(samples / f"{name}.tfrecord", kind))


def test_events_from_threads_are_readable_at_once(tmp_path):
    writer = EventFileWriter(tmp_path / "logs")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.add_event, [Event(step=step) for step in range(200)]))
    first, *events = summary_iterator(writer.path)
    assert first.file_version == "brain.Event:2"
    assert sorted(event.step for event in events) == list(range(200))


def test_reopening_overwrites_no_events(root):
    writer = EventFileWriter(root, filename_suffix=".x")
    for step in (1, 2):
        writer.reopen()
        writer.add_event(Event(step=step))
        writer.close()
    with pytest.warns(UserWarning, match="dropped"):
        writer.add_event(Event(step=3))
    paths = files.glob(f"{root}/events.out.tfevents.*.x")
    assert [[event.step for event in summary_iterator(path)] for path in paths] == [[0, 1], [0, 2]]
