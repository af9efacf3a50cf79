"""`tf.keras.utils.get_file` serves what the cache holds."""

import hashlib
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import graphlift.v1 as tf

get_file = tf.keras.utils.get_file


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / ".keras" / "datasets").mkdir(parents=True)
    return folder


def test_a_cached_file_is_checked_and_kept(cache):
    (cache / "a.txt").write_bytes(b"abc")
    for algorithm in hashlib.md5, hashlib.sha256:
        assert get_file("a.txt", "origin", file_hash=algorithm(b"abc").hexdigest()) == str(cache / "a.txt")
    with pytest.raises(ValueError, match="has the md5 hash"):
        get_file("a.txt", "origin", md5_hash="0" * 32)
    assert (cache / "a.txt").read_bytes() == b"abc"


def test_a_missing_file_says_where_to_put_it(cache):
    with pytest.raises(FileNotFoundError, match=f"Save origin as {cache}/b.tar.gz"):
        get_file("b", "origin", untar=True)


@pytest.mark.parametrize(
    ("kind", "name", "option"), [("gztar", "set", "untar"), ("zip", "set.zip", "extract")]
)
def test_archives_are_unpacked_beside_themselves(cache, tmp_path, kind, name, option):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "rows").write_text("1")
    shutil.make_archive(str(cache / "set"), kind, tmp_path, "set")
    assert Path(get_file(name, "origin", **{option: True})) == cache / name
    assert (cache / "set" / "rows").read_text() == "1"


def test_an_archive_cannot_write_outside_the_cache(cache):
    with tarfile.open(cache / "bad.tar.gz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("bad/first"))
        tar.addfile(tarfile.TarInfo("../../escaped"))
    with pytest.raises(tarfile.OutsideDestinationError):
        get_file("bad", "origin", untar=True)
    assert [x.name for x in cache.parent.rglob("*") if x.is_file()] == ["bad.tar.gz"]


def test_mnist_comes_from_the_cache(cache):
    np.savez(cache / "mnist.npz", x_train=1, y_train=2, x_test=3, y_test=4)
    assert tf.keras.datasets.mnist.load_data() == ((1, 2), (3, 4))
