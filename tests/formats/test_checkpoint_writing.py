import errno
import itertools
import os
import shutil

import ml_dtypes
import numpy as np
import pytest

from graphlift.formats import errors, files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.bundle_writer import BundleWriter
from graphlift.formats.checkpoint.table import Table

W = np.arange(15, dtype=np.float32).reshape(5, 3)


def save(prefix, values, num_shards=1):
    with BundleWriter(prefix, num_shards) as writer:
        for number, (name, value) in enumerate(values.items()):
            writer.add(name, value, shard=number % num_shards)


def load(prefix):
    with open_checkpoint(prefix) as reader:
        return {name: reader.read(name).tolist() for name in reader.tensors}


def test_the_files_hold_what_tensorflows_hold(samples):
    with BundleWriter(samples / "ours", 2) as writer:
        writer.add("step", np.int64(7))
        writer.add("words", [b"a\0", b"", b"xyz"])
        writer.add("w", W[:3], full_shape=W.shape, offset=(0, 0), shard=1)
        writer.add("w", W[3:], full_shape=W.shape, offset=(3, 0), shard=1)
    for suffix in ("data-00000-of-00002", "data-00001-of-00002"):
        assert (samples / f"ours.{suffix}").read_bytes() == (samples / f"v2_sharded.{suffix}").read_bytes()
    ours, theirs = (list(Table(f"{samples}/{name}.index").items()) for name in ("ours", "v2_sharded"))
    # TensorFlow also notes a shard, which nothing reads, in the entry that lists the slices.
    assert ours == [(key, value.replace(b"\x18\1", b"") if key == b"w" else value) for key, value in theirs]


def test_all_dtypes_and_layouts_round_trip_over_an_older_checkpoint(root):
    values = {str(dtype): W.astype(dtype).T for dtype in [*"efdFDbhilBHIL?", ml_dtypes.bfloat16]}
    values |= {"é": np.array(b"x" * 200, object), "none": np.zeros((0, 2)), "strided": W[::2, 1]}
    save(f"{root}/new/m[1]", {"old": 1})
    save(f"{root}/new/m[1]", values)
    reader = open_checkpoint(f"{root}/new/m[1]")
    assert reader.tensors.keys() == values.keys()
    for name, value in values.items():
        reader.verify(name)
        np.testing.assert_array_equal(reader.read(name), value, strict=True)
    assert files.listdir(f"{root}/new") == ["m[1].data-00000-of-00001", "m[1].index"]


def test_an_index_of_many_blocks(tmp_path):
    values = {f"layer_{number}/{'x' * 1000}": number for number in range(600)}
    save(tmp_path / "m", values)
    assert load(tmp_path / "m") == values
    table = Table(f"{tmp_path}/m.index")
    assert all(table.get(name.encode()) for name in values)
    assert table.get(b"layer_5") is table.get(b"z") is None


def save_slices(prefix, corners):
    with BundleWriter(prefix) as writer:
        for top, bottom, left, right in corners:
            writer.add("w", W[top:bottom, left:right], full_shape=W.shape, offset=(top, left))
    return open_checkpoint(prefix)


def test_any_slice_is_read_from_a_grid_of_slices(tmp_path):
    reader = save_slices(tmp_path / "m", [(2, 5, 0, 1), (0, 2, 0, 1), (0, 4, 1, 3), (4, 5, 1, 3)])
    for (top, bottom), (left, right) in itertools.product(
        *(itertools.combinations_with_replacement(range(size + 1), 2) for size in W.shape)
    ):
        result = reader.read("w", (top, left), (bottom - top, right - left))
        np.testing.assert_array_equal(result, W[top:bottom, left:right], strict=True)


def test_gaps_between_slices_are_never_filled_with_garbage(tmp_path):
    reader = save_slices(tmp_path / "gap", [(0, 2, 0, 3)])
    assert reader.read("w", (1, 0), (1, 3)).tolist() == [[3, 4, 5]]
    with pytest.raises(errors.InvalidArgumentError, match="do not cover"):
        reader.read("w")
    with pytest.raises(errors.DataLossError, match="overlap"):
        save_slices(tmp_path / "overlap", [(0, 3, 0, 3), (2, 4, 0, 3)]).read("w")


@pytest.mark.parametrize(
    ("name", "where"),
    [("w", {}), ("", {}), ("w", {"full_shape": (9, 3)}), ("v", {"full_shape": (6, 3), "offset": (2, 0)})],
)
def test_a_bad_tensor_saves_nothing(tmp_path, name, where):
    with pytest.raises(errors.InvalidArgumentError), BundleWriter(tmp_path / "m") as writer:
        writer.add("w", W)
        writer.add(name, W, **where)
    assert os.listdir(tmp_path) == []


def before_each_step(monkeypatch, action):
    for name in ("fsync", "link", "replace", "remove"):
        real = getattr(os, name)

        def step(*arguments, real=real, name=name):
            action(name)
            return real(*arguments)

        monkeypatch.setattr(os, name, step)


OLD, NEW = {"a": 1, "b": [2, 3]}, {"b": [4, 5], "a": 6}


@pytest.mark.parametrize(("old_shards", "new_shards"), [(1, 1), (2, 2), (2, 1)])
def test_a_save_killed_at_any_step_leaves_a_whole_checkpoint(tmp_path, old_shards, new_shards):
    def states_while_saving(directory, values):
        states = []

        def snapshot(_):
            states.append(shutil.copytree(directory, f"{directory}-{len(states)}"))

        with pytest.MonkeyPatch.context() as patch:
            before_each_step(patch, snapshot)
            save(f"{directory}/m", values, new_shards)
        assert len(files.glob(f"{directory}/m.*")) == new_shards + 1
        return states

    save(tmp_path / "run/m", OLD, old_shards)
    states = states_while_saving(tmp_path / "run", NEW)
    found = [load(f"{state}/m") for state in states]
    assert [values for values, _ in itertools.groupby(found)] == [OLD, NEW]
    # The next save starts from the leftovers of the first moment of the new checkpoint, and is killed too.
    found = [load(f"{state}/m") for state in states_while_saving(states[found.index(NEW)], OLD)]
    assert [values for values, _ in itertools.groupby(found)] == [NEW, OLD]


@pytest.mark.parametrize("failing", range(3))
def test_a_full_disk_leaves_just_the_old_checkpoint(tmp_path, monkeypatch, failing):
    save(tmp_path / "m", OLD)
    syncs = itertools.count()

    def fill(step):
        if step == "fsync" and next(syncs) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    before_each_step(monkeypatch, fill)
    with pytest.raises(errors.ResourceExhaustedError, match=r"m\.(data|index).*No space"):
        save(tmp_path / "m", NEW)
    assert load(tmp_path / "m") == OLD
    assert files.listdir(tmp_path) == ["m.data-00000-of-00001", "m.index"]


def test_saving_and_verifying_copy_nothing_and_reading_copies_once(tmp_path, allocating_under):
    big = np.ones(2 << 20, np.float32)
    with allocating_under(big.nbytes / 2):
        save(tmp_path / "m", {"a": big, "b": big})
        open_checkpoint(tmp_path / "m").verify("a")
    with allocating_under(big.nbytes * 1.2):
        assert open_checkpoint(tmp_path / "m").read("b").sum() == big.size
