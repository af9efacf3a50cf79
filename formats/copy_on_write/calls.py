"""Puts Python's own file functions, and so `shutil`, `pathlib`, NumPy and `tf.gfile`, on a Shadow."""

import builtins
import contextlib
import errno
import functools
import io
import os
import posix
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

from graphlift.formats.copy_on_write.shadow import Shadow

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OPEN = io.open
_LOOKING = ("stat", "access", "listdir", "chdir", "statvfs", "getxattr", "listxattr")
_CHANGING = ("chmod", "chown", "utime", "truncate", "setxattr", "removexattr", "chflags")
_STARTS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")


class _Entry:
    """An `os.DirEntry` that looks through the shadow."""

    def __init__(self, folder: Any, path: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(path, name)
        self._whole = os.path.join(folder, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._whole).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._whole) and (follow_symlinks or not self.is_symlink())


class _Entries(contextlib.AbstractContextManager):
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close


@contextlib.contextmanager
def _errors_naming(path: Any) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        del error.filename2
        raise


class ShadowedCalls:
    """The functions that take the place of those in `os`, and of `open`."""

    def __init__(self, shadow: Shadow) -> None:
        self.shadow = shadow
        self._opened: dict[int, str] = {}
        """The path of each descriptor that `os.open` gave, since others may be relative to it."""
        self._inside = threading.local()

    def _whole(self, path: Any, dir_fd: int | None = None) -> str:
        path = os.fsdecode(path)
        return path if dir_fd is None else os.path.join(self._opened[dir_fd], path)

    def _on_one_path(self, name: str, translate: Callable[..., str]) -> Callable[..., Any]:
        function = getattr(posix, name)

        @functools.wraps(function)
        def call(path: Any = None, *args: Any, dir_fd: int | None = None, **kwargs: Any) -> Any:
            if isinstance(path, int):
                return function(path, *args, **kwargs)
            path = "." if path is None else path
            with _errors_naming(path):
                follow = {"follow": False} if kwargs.get("follow_symlinks") is False else {}
                actual = translate(self._whole(path, dir_fd), **follow)
                return function(os.fsencode(actual) if isinstance(path, bytes) else actual, *args, **kwargs)

        return call

    def _to_delete(self, path: str) -> str:
        if stat.S_ISDIR(os.lstat(path).st_mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        return self.shadow.entry(path)

    def _open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        with _errors_naming(path):
            whole, follow = self._whole(path, dir_fd), not flags & (os.O_NOFOLLOW | os.O_EXCL)
            if flags & _WRITING:
                actual = self.shadow.to_change(whole, follow, with_contents=not flags & os.O_TRUNC)
            else:
                actual = self.shadow.to_read(whole, follow)
            descriptor = posix.open(actual, flags, mode)
        self._opened[descriptor] = (
            whole if os.path.isabs(whole) else os.path.join(self.shadow.getcwd(), whole)
        )
        return descriptor

    def _open_file(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        kwargs["opener"] = kwargs.get("opener") or functools.partial(self._open, mode=0o666)
        self._inside.open = True
        try:
            return _OPEN(file, *args, **kwargs)
        finally:
            self._inside.open = False

    def _scandir(self, path: Any = ".") -> _Entries:
        is_descriptor = isinstance(path, int)
        folder = self._opened[path] if is_descriptor else os.fspath(path)
        names, whole = os.listdir(folder), os.path.join(self.shadow.getcwd(), os.fsdecode(folder))
        return _Entries(_Entry(whole, "" if is_descriptor else folder, name) for name in names)

    def _rename(self, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> None:
        with _errors_naming(src):
            old, new = self._whole(src, src_dir_fd), self._whole(dst, dst_dir_fd)
            # The system must see directories as such, to refuse what it would refuse.
            paths = [
                (self.shadow.to_change if os.path.isdir(x) else self.shadow.entry)(x, False)
                for x in (old, new)
            ]
            if self.shadow.is_private(new) and not self.shadow.is_private(old):
                raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))  # A marked link means nothing there.
            posix.replace(*paths)

    def _link(
        self, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **how: Any
    ) -> None:
        with _errors_naming(dst):
            old = self.shadow.to_change(self._whole(src, src_dir_fd))
            posix.link(old, self.shadow.entry(self._whole(dst, dst_dir_fd)), **how)

    def _symlink(self, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Any = None) -> None:
        with _errors_naming(dst):
            posix.symlink(src, self.shadow.entry(self._whole(dst, dir_fd)))

    def replacements(self) -> list[tuple[Any, str, Any]]:
        """A module, a name in it, and the function for that name."""
        shadow = self.shadow
        translations: dict[str, Callable[..., str]] = {
            **dict.fromkeys(_LOOKING, shadow.to_read),
            **dict.fromkeys(("lstat", "readlink"), functools.partial(shadow.to_read, follow=False)),
            **dict.fromkeys(_CHANGING, shadow.to_change),
            **dict.fromkeys(("rmdir", "lchown", "lchmod"), functools.partial(shadow.to_change, follow=False)),
            **dict.fromkeys(("mkdir", "mkfifo", "mknod"), shadow.entry),
            **dict.fromkeys(("remove", "unlink"), self._to_delete),
        }
        functions = {
            name: self._on_one_path(name, x) for name, x in translations.items() if hasattr(os, name)
        }
        functions.update(open=self._open, scandir=self._scandir, getcwd=shadow.getcwd)
        functions.update(rename=self._rename, replace=self._rename, link=self._link, symlink=self._symlink)
        opening = [(module, "open", self._open_file) for module in (builtins, io)]
        return [(os, name, function) for name, function in functions.items()] + opening

    def refuse_escapes(self, allow_programs: bool, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, which stops the writes that Python knows of and that the shadow would not see."""
        if event == "open" and not isinstance(arguments[0], int) and arguments[2] & _WRITING:
            written = None if getattr(self._inside, "open", False) else arguments[0]
        elif event == "sqlite3.connect":
            written = None if arguments[0] in (":memory:", "") else arguments[0]
        else:
            # Another Python of this environment starts with the same hook.
            if event in _STARTS and not allow_programs and os.fsdecode(arguments[0]) != sys.executable:
                problem = "Another program could change files, so it needs --allow-programs"
                raise PermissionError(errno.EPERM, problem, arguments[0 if event == "os.system" else 1])
            return
        if written is not None and not self.shadow.is_private(os.path.abspath(os.fsdecode(written))):
            raise PermissionError(errno.EPERM, "This way of writing would change the real file", written)


def protect_disk(scratch: str, allow_programs: bool) -> None:
    """For the rest of this process, keep Python's changes to local files in `scratch`."""
    calls = ShadowedCalls(Shadow(scratch))
    for module, name, function in calls.replacements():
        setattr(module, name, function)
    sys.addaudithook(functools.partial(calls.refuse_escapes, allow_programs))
