"""A private version of the local disk, kept in a scratch folder.

The shadow of a changed directory is a real directory, in which each unchanged entry is a marked link to the
original. So deleting or renaming costs nothing, and several processes can share one shadow.
"""

import contextlib
import errno
import fcntl
import os
import posix  # The functions of `os` are replaced by ones that call this module.
import shutil
import stat
import threading
import uuid
from collections.abc import Iterator
from typing import NamedTuple

_MARK = "/./"
_DEVICES = ("/dev", "/proc", "/sys")
_RAM_DISK = "/dev/shm"
_MOST_LINKS = 40


class _Place(NamedTuple):
    seen: str
    """The absolute path that the program means, with no links among its directories."""
    actual: str


def _link_target(path: str) -> str:
    try:
        return posix.readlink(path)
    except OSError:
        return ""


def _is_directory(path: str) -> bool:
    try:
        return stat.S_ISDIR(posix.stat(path).st_mode)
    except OSError:
        return False


def _is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


class Shadow:
    """Translates paths. Devices, and all in `scratch`, are used as they are."""

    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.realpath(scratch)
        self._root = f"{self._scratch}/disk"
        self._thread = threading.local()
        with contextlib.suppress(FileExistsError):
            posix.symlink(_MARK, self._root)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep out other threads and processes, for which an entry would be missing while it is replaced."""
        if getattr(self._thread, "has_lock", False):
            yield
            return
        descriptor = posix.open(self._scratch, os.O_RDONLY)
        try:
            self._thread.has_lock = True
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(
                descriptor, fcntl.LOCK_UN
            )  # A child that was forked meanwhile has the descriptor too.
            self._thread.has_lock = False
            posix.close(descriptor)

    def is_private(self, actual: str) -> bool:
        """Whether writing to this absolute path changes none of the user's files."""
        is_device = any(_is_under(actual, folder) for folder in _DEVICES) and not _is_under(actual, _RAM_DISK)
        return is_device or _is_under(actual, self._scratch)

    def getcwd(self) -> str:
        actual = posix.getcwd()
        return (actual[len(self._root) :] or "/") if _is_under(actual, self._root) else actual

    def _original(self, actual: str) -> str:
        """What a marked link stands for; any other path as it is."""
        target = _link_target(actual) if _is_under(actual, self._root) else ""
        return target[len(_MARK) - 1 :] if target.startswith(_MARK) else actual

    def _find(self, path: str, follow: bool) -> _Place:
        if not path:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        pending = (path if path.startswith("/") else f"{self.getcwd()}/{path}").split("/")[::-1]
        trail, links = [_Place("", self._original(self._root).rstrip("/"))], 0
        while pending:
            name = pending.pop()
            if name == "..":
                posix.stat(f"{trail[-1].actual}/.")  # Only a directory that is there has a parent.
                trail = trail[:-1] or trail
            elif name not in ("", "."):
                seen = f"{trail[-1].seen}/{name}"
                if seen in _DEVICES and "/".join([seen, *pending[-1:]]) != _RAM_DISK:
                    return _Place(seen, "/".join([seen, *pending[::-1]]))
                actual = seen if seen == self._scratch else self._original(f"{trail[-1].actual}/{name}")
                target = _link_target(actual) if follow or any(pending) else ""
                if target:
                    links += 1
                    if links > _MOST_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                    pending += target.split("/")[::-1]
                    trail = trail[:1] if target.startswith("/") else trail
                else:
                    trail.append(_Place(seen, actual))
        return _Place(trail[-1].seen, trail[-1].actual or "/")

    def to_read(self, path: str, follow: bool = True) -> str:
        """Where the contents of `path` are now."""
        with self._locked():
            return self._find(path, follow).actual

    def _take(self, entry: str, with_contents: bool) -> None:
        """Replace a marked link with a copy of the file, or with a directory of marked links."""
        original, new = self._original(entry), f"{self._scratch}/{uuid.uuid4().hex}"
        if original == entry:
            return
        found = posix.lstat(original)
        if stat.S_ISDIR(found.st_mode):
            posix.mkdir(new)
            for name in posix.listdir(original):
                posix.symlink(f"{_MARK[:-1]}{original.rstrip('/')}/{name}", f"{new}/{name}")
        elif stat.S_ISLNK(found.st_mode):
            posix.symlink(posix.readlink(original), new)
        else:
            with open(posix.open(new, os.O_WRONLY | os.O_CREAT, found.st_mode & 0o777), "wb") as copy:
                if with_contents and stat.S_ISREG(found.st_mode):
                    with open(posix.open(original, os.O_RDONLY), "rb") as source:
                        shutil.copyfileobj(source, copy)
        posix.unlink(entry)
        posix.rename(new, entry)

    def entry(self, path: str, follow: bool = False) -> str:
        """Where to make, delete or rename `path`. If the file is unchanged, a marked link is there."""
        with self._locked():
            (seen, actual), entry = self._find(path, follow), self._root
            if self.is_private(seen):
                return actual
            for name in seen.split("/")[1:]:
                if _is_directory(entry):
                    self._take(entry, False)
                entry += f"/{name}"
        return entry

    def to_change(self, path: str, follow: bool = True, with_contents: bool = True) -> str:
        """Where to change `path` itself: a copy, if it was unchanged so far."""
        with self._locked():
            entry = self.entry(path, follow)
            self._take(entry, with_contents)
        return entry
