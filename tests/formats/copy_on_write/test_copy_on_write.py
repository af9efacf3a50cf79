"""The same changes, made for real and in a shadow, must look the same; and the shadow must change nothing."""

import contextlib
import functools
import os
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.formats import file_systems
from graphlift.formats.copy_on_write.calls import ShadowedCalls
from graphlift.formats.copy_on_write.remote import ShadowedRemote
from graphlift.formats.copy_on_write.shadow import Shadow


def populated(folder):
    (folder / "d/e").mkdir(parents=True)
    for name in "a", "d/a", "d/e/a":
        (folder / name).write_text(name)
    (folder / "near").symlink_to("d")
    (folder / "far").symlink_to(folder / "d/a")
    return folder


def contents(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            state = "link" if path.is_symlink() else path.is_dir() or path.read_bytes()
            found[str(path.relative_to(folder))] = state, path.lstat().st_mode
    return found


@pytest.fixture
def shadowed(tmp_path):
    (tmp_path / "scratch").mkdir()
    calls = ShadowedCalls(Shadow(str(tmp_path / "scratch")))

    @contextlib.contextmanager
    def within():
        with pytest.MonkeyPatch.context() as patch:
            for replacement in calls.replacements():
                patch.setattr(*replacement)
            yield calls

    return within


def write(path, mode):
    with open(path, mode) as stream:
        stream.write("new")
        return stream.name


def of_os(name):
    """Whichever function has that name when it is called."""
    return lambda *paths: getattr(os, name)(*paths)


NAMES = ["a", "b", "d", "d/a", "d/b", "d/e", "d/e/a", "near", "near/a", "near/e/../b", "far", "b/c"]
ONE = [of_os(name) for name in ("remove", "mkdir", "makedirs", "rmdir")]
ONE += [functools.partial(write, mode=mode) for mode in ("w", "a", "x", "r+")]
ONE += [shutil.rmtree, os.path.exists, lambda x: os.chmod(x, 0o700), lambda x: os.truncate(x, 1)]
ONE += [lambda x: sorted(os.listdir(x)), lambda x: Path(x).read_text()]
TWO = [of_os("replace"), of_os("symlink"), shutil.copy2]


def play(folder, seed):
    choose, outcomes = random.Random(seed).choice, []
    with contextlib.chdir(folder):
        for _ in range(12):
            action = choose(ONE + TWO)
            names = [choose(NAMES) for _ in range(1 + (action in TWO))]
            try:
                outcomes.append((action, names, action(*names)))
            except OSError:
                outcomes.append((action, names, OSError))
    return outcomes, contents(folder)


def test_random_changes_look_real_and_are_not(tmp_path, shadowed):
    for seed in [*range(24), 508]:
        real, kept = populated(tmp_path / f"real{seed}"), populated(tmp_path / f"kept{seed}")
        before, want = contents(kept), play(real, seed)
        shutil.rmtree(tmp_path / "scratch")
        (tmp_path / "scratch").mkdir()
        Shadow(str(tmp_path / "scratch"))
        with shadowed():
            got = play(kept, seed)
        assert got == want, seed
        assert contents(kept) == before, seed


def test_libraries_write_and_read_back_in_a_new_directory(tmp_path, shadowed):
    variable, saver = tf.Variable(3.0), tf.train.Saver()
    with shadowed(), tf.Session() as session:
        tf.gfile.MakeDirs(str(tmp_path / "model"))
        with contextlib.chdir(tmp_path / "model"):
            assert os.getcwd() == str(tmp_path / "model")
            np.save("x.npy", [1, 2])
            session.run(variable.initializer)
            saver.save(session, "./weights")
        assert np.load(tmp_path / "model/x.npy").tolist() == [1, 2]
        assert tf.train.load_variable(str(tmp_path / "model"), "Variable") == 3
        with pytest.raises(FileNotFoundError, match=f"'{tmp_path}/model/absent'$"):
            (tmp_path / "model/absent").read_text()
    assert os.listdir(tmp_path) == ["scratch"]


def test_shadows_of_one_scratch_folder_may_change_it_at_once(tmp_path):
    """Each process of a program has a Shadow of its own."""
    folders = [populated(tmp_path / str(number)) for number in range(20)]
    (scratch := tmp_path / "scratch").mkdir()

    def change(_):
        shadow = Shadow(str(scratch))
        return [Path(shadow.to_change(f"{folder}/d/e/a")).read_text() for folder in folders]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(change, range(4))) == [["d/e/a"] * 20] * 4


def test_a_write_that_would_pass_the_shadow_is_refused(tmp_path, shadowed):
    with shadowed() as calls:
        for event in [("open", ("/model/x", "w", os.O_WRONLY)), ("sqlite3.connect", ("runs.db",))]:
            with pytest.raises(PermissionError, match="would change the real file"):
                calls.refuse_escapes(True, *event)
        with pytest.raises(PermissionError, match=r"--allow-programs.*mkdir out"):
            calls.refuse_escapes(False, "os.system", (b"mkdir out",))
        calls.refuse_escapes(True, "os.system", (b"mkdir out",))
        calls.refuse_escapes(False, "open", ("/model/x", "r", os.O_RDONLY))


def test_a_bucket_is_only_read(tmp_path, monkeypatch):
    gfile, root, memory = tf.gfile, f"memory://{uuid.uuid4().hex}", fsspec.filesystem("memory")
    memory.pipe({f"{root}/{name}": name.encode() for name in ("a", "b", "d/a", "e/a")})
    before = memory.cat(memory.find(root))
    layer = functools.cache(functools.partial(ShadowedRemote, scratch=str(tmp_path)))
    monkeypatch.setattr(file_systems, "LAYERS", [layer])
    with gfile.Open(f"{root}/a", "a") as stream:
        stream.write("+")
    gfile.Remove(f"{root}/b")
    gfile.DeleteRecursively(f"{root}/d")
    gfile.MakeDirs(f"{root}/d/new")
    gfile.Rename(f"{root}/e", f"{root}/f")
    gfile.Copy(f"{root}/a", f"{root}/d/c")
    listed = [(folder.removeprefix(root), *rest) for folder, *rest in gfile.Walk(root)]
    assert listed == [("", ["d", "f"], ["a"]), ("/d", ["new"], ["c"]), ("/d/new", [], []), ("/f", [], ["a"])]
    assert [gfile.Open(f"{root}/{name}").read() for name in ("d/c", "f/a")] == ["a+", "e/a"]
    assert gfile.Stat(f"{root}/a").length == 2
    with pytest.raises(tf.errors.NotFoundError):
        gfile.Open(f"{root}/d/a").read()
    assert memory.cat(memory.find(root)) == before
