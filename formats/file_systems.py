"""From a path to its fsspec file system, from OS errors to TensorFlow's, and atomic writes."""

import contextlib
import errno
import glob
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from graphlift.formats import errors

Path = str | bytes | os.PathLike

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9.+]*)://")

_ERRNO_NAMES = {
    errors.InvalidArgumentError: "EINVAL ENAMETOOLONG E2BIG EDOM EFAULT EILSEQ ENOTTY ESPIPE",
    errors.DeadlineExceededError: "ETIMEDOUT",
    errors.NotFoundError: "ENOENT ENODEV ENXIO ESRCH",
    errors.AlreadyExistsError: "EEXIST",
    errors.PermissionDeniedError: "EPERM EACCES EROFS",
    errors.FailedPreconditionError: "ENOTEMPTY EISDIR ENOTDIR EBADF EBUSY EPIPE ETXTBSY",
    errors.ResourceExhaustedError: "ENOSPC EDQUOT EMFILE EMLINK ENFILE ENOBUFS ENOMEM",
    errors.OutOfRangeError: "EFBIG EOVERFLOW ERANGE",
    errors.UnimplementedError: "ENOSYS ENOTSUP EXDEV",
    errors.UnavailableError: "EAGAIN ECONNREFUSED ECONNABORTED ECONNRESET EINTR EHOSTUNREACH ENETUNREACH",
}
_ERROR_CLASSES: dict[int | None, Any] = {
    getattr(errno, name): cls for cls, names in _ERRNO_NAMES.items() for name in names.split()
}
# Remote file systems raise these without an errno.
_IMPLIED_ERRNOS: dict[type, int] = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}


class _Disk(LocalFileSystem):
    """The local disk, with paths taken literally (no `~`) and the system calls' own behaviour."""

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.removeprefix("file://")

    def open(self, path: str, mode: str) -> Any:
        return open(path, mode)

    def cp_file(self, path1: str, path2: str) -> None:
        shutil.copyfile(path1, path2)

    def ls(self, path: str, detail: bool) -> list[str]:
        return os.listdir(path)


_DISK = _Disk()
LAYERS: list[Callable[[Any], Any]] = []
"""Each gives the file system to use in place of a remote one."""


def as_path(path: Path) -> str:
    """Return a path, given as text, bytes or a path object, as text."""
    return os.fsdecode(path)


def locate(path: Path) -> tuple[Any, str]:
    """Return the fsspec file system that holds `path`, and the path to give it."""
    path = as_path(path)
    scheme = _SCHEME.match(path)
    if scheme is None or scheme[1] == "file":
        return _DISK, path.removeprefix("file://")
    try:
        system = fsspec.filesystem(scheme[1])
    except (ImportError, ValueError) as error:
        message = f"File system scheme '{scheme[1]}' not implemented (file: '{path}'): {error}"
        raise errors.UnimplementedError(None, None, message) from None
    for layer in LAYERS:
        system = layer(system)
    return system, path


def op_error(error: OSError, path: Path) -> errors.OpError:
    """Return the TensorFlow error that stands for an OS error on `path`."""
    number = error.errno or _IMPLIED_ERRNOS.get(type(error))
    reason = error.strerror or (os.strerror(number) if number else str(error))
    return _ERROR_CLASSES.get(number, errors.UnknownError)(None, None, f"{as_path(path)}; {reason}")


@contextlib.contextmanager
def os_errors(path: Path) -> Iterator[None]:
    """Turn the block's OS errors into TensorFlow's, naming `path`."""
    try:
        yield
    except OSError as error:
        raise op_error(error, path) from None


def open_binary(path: Path, mode: str = "rb") -> BinaryIO:
    """Open a file on any file system. Its later reads and writes raise OSError; see `os_errors`."""
    system, location = locate(path)
    with os_errors(path):
        return system.open(location, mode)


def replace(source: Path, target: Path) -> None:
    """Move a file over another of the same file system; on a disk, in one step."""
    (system, old), (target_system, new) = locate(source), locate(target)
    paths = f"{as_path(source)} -> {as_path(target)}"
    if system is not target_system:
        raise errors.UnimplementedError(None, None, f"{paths}; Cannot rename across file systems")
    with os_errors(paths):
        _move(system, old, new)


def _move(system: Any, old: str, new: str) -> None:
    if system is _DISK:
        os.replace(old, new)
    elif not glob.has_magic(old):
        system.mv(old, new, recursive=system.isdir(old))
    elif old != new:
        # fsspec's `mv` would take the name for a pattern, and move other files.
        start = len(system.info(old)["name"].rstrip("/"))
        for name in system.find(old):
            system.cp_file(name, new + name[start:])
        remove_tree(old)


def remove_tree(path: Path) -> None:
    """Delete a directory and all that it holds."""
    system, location = locate(path)
    with os_errors(path):
        if system is _DISK:
            shutil.rmtree(location)
        else:
            system.rm(glob.escape(location), recursive=True)


def discard(path: Path) -> None:
    """Delete a leftover file if that is possible."""
    system, location = locate(path)
    with contextlib.suppress(OSError):
        system.rm_file(location)


class PendingFile:
    """A file that is written under a temporary name, and appears at `path` only when it is whole."""

    def __init__(self, path: Path) -> None:
        self.path = as_path(path)
        # A hidden name of its own keeps the file out of patterns such as `model.ckpt*`.
        directory, name = os.path.split(self.path)
        self._temporary = os.path.join(directory, f".tmp-{name[:50]}-{uuid.uuid4().hex}")
        self._system, self._location = locate(self._temporary)
        with os_errors(path):
            self.stream: BinaryIO = self._system.open(self._location, "wb")

    def finish(self) -> None:
        """Bring all that was written to storage, and close the stream."""
        with os_errors(self.path):
            if self._system is _DISK:
                self.stream.flush()
                os.fsync(self.stream.fileno())
            self.stream.close()

    def duplicate(self, path: str) -> None:
        """Make the finished contents available at `path` too."""
        discard(path)
        location = locate(path)[1]
        if self._system is _DISK:
            # Not every disk has hard links; those that lack them get a copy.
            with contextlib.suppress(OSError):
                return os.link(self._location, location)
        with os_errors(path):
            self._system.cp_file(self._location, location)

    def publish(self) -> None:
        """Put the finished file in place."""
        with os_errors(self.path):
            _move(self._system, self._location, locate(self.path)[1])

    def abandon(self) -> None:
        """Remove whatever is still under the temporary name."""
        with contextlib.suppress(OSError):
            self.stream.close()
        discard(self._temporary)


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Give a binary stream whose contents replace `path` if the block ends well, and vanish otherwise."""
    pending = PendingFile(path)
    try:
        with os_errors(path):
            yield pending.stream
        pending.finish()
        pending.publish()
    except BaseException:
        pending.abandon()
        raise
