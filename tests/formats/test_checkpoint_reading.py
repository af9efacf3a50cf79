import struct

import numpy as np
import pytest

from graphlift.formats import errors, files
from graphlift.formats.checkpoint import open_checkpoint, snappy, table, varints
from graphlift.formats.checkpoint.slices import Region, slice_key
from graphlift.formats.checkpoint.state import read_state, write_state
from graphlift.formats.checksums import crc32c, mask
from graphlift.formats.protos import BundleEntryProto

W = np.arange(15, dtype=np.float32).reshape(5, 3)
VALUES = {"step": 7, "w": W.tolist(), "words": [b"a\0", b"", b"xyz"]}


def contents(prefix):
    with open_checkpoint(prefix) as reader:
        return {name: reader.read(name).tolist() for name in reader.tensors}


@pytest.mark.parametrize("prefix", ["v2", "v2_sharded", "v1", "v1_sharded-?????-of-00002"])
def test_tensorflows_checkpoints(samples, prefix):
    assert contents(samples / prefix) == VALUES
    reader = open_checkpoint(samples / prefix)
    assert reader.debug_string() == b"step (DT_INT64) []\nw (DT_FLOAT) [5,3]\nwords (DT_STRING) [3]\n"
    assert reader.get_variable_to_shape_map() == {"step": [], "w": [5, 3], "words": [3]}
    assert reader.get_variable_to_dtype_map() == {"step": np.int64, "w": np.float32, "words": object}
    assert type(reader.get_tensor(b"step")) is np.int64
    np.testing.assert_array_equal(reader.read("w", (2, 1), (2, 2)), W[2:4, 1:], strict=True)
    assert not reader.has_tensor("b")
    with pytest.raises(errors.NotFoundError, match="Key b not found in checkpoint"):
        reader.get_tensor("b")
    with pytest.raises(errors.InvalidArgumentError, match="does not lie in"):
        reader.read("w", (4, 0), (2, 3))


@pytest.mark.parametrize(
    ("prefix", "error", "phrase"),
    [
        ("none", errors.NotFoundError, "matching files for .*none"),
        ("no/none", errors.NotFoundError, "matching files"),
        ("v2.index", errors.DataLossError, "pass the prefix .*v2$"),
        (".", errors.DataLossError, "directory"),
        ("checkpoint", errors.DataLossError, "bad magic number"),
    ],
)
def test_wrong_paths_are_explained(samples, prefix, error, phrase):
    with pytest.raises(error, match=phrase):
        open_checkpoint(samples / prefix)


def test_shapes_need_no_data_file(samples):
    (samples / "v2.data-00000-of-00001").unlink()
    reader = open_checkpoint(samples / "v2")
    assert reader.describe("w").shape == (5, 3)
    with pytest.raises(errors.NotFoundError, match=r"v2\.data-00000"):
        reader.read("w")


def damaged(whole):
    for position, byte in enumerate(whole):
        yield whole[:position]
        yield whole[:position] + bytes([byte ^ 0x81]) + whole[position + 1 :]


@pytest.mark.parametrize("method", ["read", "verify"])
def test_all_damage_to_data_is_reported_with_its_key(samples, method):
    path = samples / "v2.data-00000-of-00001"
    for data in damaged(path.read_bytes()):
        path.write_bytes(data)
        reader = open_checkpoint(samples / "v2")
        with pytest.raises(errors.DataLossError, match=r"read (step|w|words) from checkpoint .*v2"):
            for name in VALUES:
                getattr(reader, method)(name)


@pytest.mark.parametrize(("name", "prefix"), [("v2_sharded.index", "v2_sharded"), ("v1", "v1")])
def test_damage_to_a_table_never_changes_a_value(samples, name, prefix):
    for data in damaged((samples / name).read_bytes()):
        (samples / name).write_bytes(data)
        try:
            assert contents(samples / prefix) == VALUES  # the footer's padding and the meta block are unused
        except errors.DataLossError as error:
            assert prefix in error.message


def rewrite(path, change):
    entries = dict(table.Table(str(path)).items())
    change(entries)
    with open(path, "wb") as stream:
        table.write_table(stream, entries)


@pytest.mark.parametrize("dtype", ["DT_UINT8", "DT_STRING"])
@pytest.mark.parametrize("fields", [{"size": 2**30}, {"size": 8}, {"size": 2**30, "offset": -(2**30)}])
def test_an_entry_cannot_claim_more_than_its_file_holds(samples, dtype, fields, allocating_under):
    entry = BundleEntryProto(dtype=dtype, shape={"dim": [{"size": 2**30}]}, **fields)
    rewrite(samples / "v2.index", lambda entries: entries.update({b"w": entry.SerializeToString()}))
    with allocating_under(1 << 20), pytest.raises(errors.DataLossError, match="read w from"):
        open_checkpoint(samples / "v2").read("w")


def test_slice_keys_widen_with_their_numbers():
    key = slice_key("v", Region((63, 8191), (64, 8192)).to_proto())
    assert key == b"\0v\0\1\1\2" + bytes.fromhex("bf c040 dfff e02000")


def test_snappy_literals_and_copies():
    literal = bytes(range(256)) + b"ab"
    block = b"\xf4\x01\x01" + literal + b"\x05\x02" + b"\x21\x06" + b"\x06\x09\x01" + b"\x03\x01\0\0\0"
    assert snappy.decompress(varints.encode(270) + block) == literal + b"ababa\1\2\3\4\2\3\3"
    for bad in (b"\x05\0a", b"\x05\0a\x01\x02", b"\x02\x04a"):
        with pytest.raises(ValueError, match="compressed block"):
            snappy.decompress(bad)


def test_a_table_with_a_compressed_block(tmp_path):
    def stored(block, kind):
        return block + kind + struct.pack("<I", mask(crc32c(block + kind)))

    restarts = struct.pack("<II", 0, 1)
    # The entry "k": twenty "v", as five literal bytes, a copy of nineteen, and eight literal bytes.
    packed = b"\x20" + b"\x10\0\1\x14kv" + b"\x4a\1\0" + b"\x1c" + restarts
    data, index = stored(packed, b"\1"), b"\0\1\2k\0" + bytes([len(packed)]) + restarts
    footer = bytes([0, 0, len(data), len(index)]).ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    (tmp_path / "t").write_bytes(data + stored(index, b"\0") + footer)
    assert list(table.Table(str(tmp_path / "t")).items()) == [(b"k", b"v" * 20)]


def test_the_state_file_round_trips_also_as_windows_saves_it(samples):
    original = (samples / "checkpoint").read_bytes()
    (samples / "edited").write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n\r\n"))
    state = read_state(samples / "edited")
    assert state.model_checkpoint_path == "model-2"
    write_state(samples / "ours", state)
    assert (samples / "ours").read_bytes() == original


def test_a_malformed_state_file_is_named_with_the_line(root):
    files.write_string_to_file(f"{root}/checkpoint", '\nmodel_checkpoint_path: "open')
    with pytest.raises(errors.DataLossError, match=r"checkpoint is not a checkpoint state file.*: 2:"):
        read_state(f"{root}/checkpoint")
