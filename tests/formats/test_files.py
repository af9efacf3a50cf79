import os
import pathlib
import pickle
import zipfile

import pytest

from graphlift.formats import errors, files
from graphlift.formats.file_io import GFile
from graphlift.formats.file_systems import atomic_write

TEXT = "hé\r\nb\rc\n\nlast"


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("s/t")
    for name in ("a.txt", ".h", "s/x", "s/[a]"):
        pathlib.Path(name).write_bytes(TEXT.encode())


def test_lines_lose_carriage_returns_but_read_keeps_them(tree):
    assert GFile("a.txt").read() == TEXT
    assert list(GFile(b"a.txt")) == ["hé\n", "bc\n", "\n", "last"]
    assert GFile(pathlib.Path("a.txt"), "rb").readlines()[:2] == ["hé\n".encode(), b"bc\n"]


def test_positions_count_bytes(tree):
    file = GFile("a.txt")
    assert (file.read(3), file.tell(), file.size()) == ("hé", 3, 14)
    file.seek(2, 1)
    assert file.readline() == "bc\n"
    file.seek(-2, 2)
    assert file.read(2**60) == "st"
    file.close()
    assert file.read(1) == "h"


def test_files_open_at_first_use_and_are_finished_when_dropped(tree):
    GFile("a.txt", "w").close()
    GFile("a.txt", "a").write(b"!")
    assert files.read_file_to_string("a.txt") == TEXT + "!"


def test_libraries_accept_a_gfile(root):
    with GFile(f"{root}/p", "wb") as file:
        pickle.dump({"a": 1}, file)
    assert pickle.load(GFile(f"{root}/p", "rb")) == {"a": 1}
    with atomic_write(f"{root}/z") as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("name", "value")
    assert zipfile.ZipFile(GFile(f"{root}/z", "rb")).read("name") == b"value"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", ["./.h", "./a.txt", "./s"]),
        ("a.txt", ["./a.txt"]),
        ("[^a]*", ["./.h", "./s"]),
        ("**/x", ["./s/x"]),
        ("s/[a]", []),
        (r"s/\[a\]", ["s/[a]"]),
        ("s/../a*", ["s/../a.txt"]),
        ("s/*/", []),
        ("", []),
        ([b"s/x", "s/?"], ["s/x", "s/t", "s/x"]),
    ],
)
def test_glob(tree, pattern, expected):
    assert files.glob(pattern) == expected


@pytest.mark.parametrize(
    ("action", "error", "phrase"),
    [
        (lambda: GFile("no").read(), errors.NotFoundError, "no; No such file"),
        (lambda: GFile("no/x", "w").write(""), errors.NotFoundError, "no/x"),
        (lambda: GFile("s").read(), errors.FailedPreconditionError, "s; Is a directory"),
        (lambda: GFile("a.txt").write("x"), errors.PermissionDeniedError, "a.txt"),
        (lambda: GFile("a.txt", "w").read(), errors.PermissionDeniedError, "a.txt"),
        (lambda: GFile("a.txt", "rt"), errors.InvalidArgumentError, "mode"),
        (lambda: GFile("a.txt").seek(99), errors.OutOfRangeError, "a.txt"),
        (lambda: GFile("a.txt").seek(-1), errors.InvalidArgumentError, "negative"),
        (lambda: files.glob("no/*"), errors.NotFoundError, "no"),
        (lambda: files.listdir("a.txt"), errors.NotFoundError, "a.txt"),
        (lambda: files.mkdir("no/x"), errors.NotFoundError, "no/x"),
        (lambda: files.makedirs("a.txt/x"), errors.FailedPreconditionError, "a.txt/x"),
        (lambda: files.remove("s"), errors.FailedPreconditionError, "s"),
        (lambda: files.rmtree("no"), errors.NotFoundError, "no"),
        (lambda: files.rmtree(""), errors.NotFoundError, "No such file"),
        (lambda: files.rmtree("a.txt"), errors.FailedPreconditionError, "a.txt"),
        (lambda: files.copy("s/x", "a.txt"), errors.AlreadyExistsError, "a.txt"),
        (lambda: files.copy("no", "a.txt", True), errors.NotFoundError, "no"),
        (lambda: files.rename("s/x", "a.txt"), errors.AlreadyExistsError, "a.txt"),
        (lambda: files.rename("a.txt", "s", True), errors.FailedPreconditionError, "a.txt"),
        (lambda: files.rename("a.txt", "memory://a"), errors.UnimplementedError, "across"),
        (lambda: files.stat("no"), errors.NotFoundError, "no"),
        (lambda: files.exists("foo://x"), errors.UnimplementedError, "'foo'"),
    ],
)
def test_failures_have_tensorflows_classes_and_lose_nothing(tree, action, error, phrase):
    with pytest.raises(error, match=phrase):
        action()
    assert files.read_file_to_string("a.txt") == TEXT
    assert files.listdir(".") == [".h", "a.txt", "s"]


def test_paths_are_literal(tree):
    files.makedirs("~/a::b")
    os.symlink("nowhere", "dangling")
    assert os.path.isdir("./~/a::b")
    assert not any([files.exists(""), files.isdir(""), files.exists("dangling")])
    assert files.exists(f"file://{os.getcwd()}/s")


def test_a_directorys_life(root):
    files.makedirs(f"{root}/a/b")
    files.mkdir(f"{root}/a")
    files.write_string_to_file(f"{root}/a/f", "é")
    files.copy(f"{root}/a/f", f"{root}/a/b/g")
    files.rename(f"{root}/a", f"{root}/c")
    expected = [(f"{root}/c", ["b"], ["f"]), (f"{root}/c/b", [], ["g"])]
    assert list(files.walk(f"{root}/c")) == expected
    assert list(files.walk_v1(f"{root}/c", in_order=False)) == expected[::-1]
    assert files.glob(f"{root}/*/b/*") == [f"{root}/c/b/g"]
    status = files.stat(f"{root}/c/b/g")
    assert (status.length, status.is_directory, status.mtime_nsec > 10**18) == (2, False, True)
    files.rmtree(f"{root}/c")
    assert not files.exists(f"{root}/c")


def test_names_that_look_like_patterns_touch_no_other_file(root):
    for name in ("d1", "d[1]", "d?"):
        files.makedirs(f"{root}/{name}")
        files.atomic_write_string_to_file(f"{root}/{name}/f", name)
    files.rmtree(f"{root}/d?")
    files.rename(f"{root}/d[1]", f"{root}/e")
    assert files.listdir(root) == ["d1", "e"]
    assert [files.read_file_to_string(path) for path in files.glob(f"{root}/*/f")] == ["d1", "d[1]"]


def test_an_interrupted_atomic_write_changes_nothing(root):
    files.atomic_write_string_to_file(f"{root}/f", "old")
    with pytest.raises(KeyboardInterrupt), atomic_write(f"{root}/f") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert (files.listdir(root), files.read_file_to_string(f"{root}/f")) == (["f"], "old")
