"""The functions of `tf.io.gfile`, `tf.gfile` and `file_io`, which work on any fsspec file system."""

import contextlib
import fnmatch
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from graphlift.formats import errors
from graphlift.formats.file_systems import (
    Path,
    as_path,
    atomic_write,
    locate,
    open_binary,
    os_errors,
    remove_tree,
    replace,
)
from graphlift.formats.tensor_proto import as_bytes

Listing = tuple[str, list[str], list[str]]

_WILDCARD = re.compile(r"[*?\[\\]")
_PATTERN_TOKEN = re.compile(r"\\(.)|\[\^(\]?[^\]]*\])|\[!?\]?[^\]]*\]")


class FileStatistics(NamedTuple):
    """What `stat` tells about a path."""

    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Path) -> bool:
    """Tell whether there is a file or directory at `path`."""
    system, location = locate(path)
    with os_errors(path):
        return system.exists(location)


def isdir(path: Path) -> bool:
    """Tell whether there is a directory at `path`."""
    system, location = locate(path)
    return system.isdir(location)


def stat(path: Path) -> FileStatistics:
    """Return the size, time of last change and kind of `path`. The time is 0 where none is kept."""
    system, location = locate(path)
    seconds = 0
    with os_errors(path):
        info = system.info(location)
        directory = system.isdir(location)
        with contextlib.suppress(NotImplementedError, FileNotFoundError, IsADirectoryError):
            seconds = int(system.modified(location).timestamp())
    return FileStatistics(info["size"], seconds * 10**9, directory)


def listdir(path: Path) -> list[str]:
    """Return the names in a directory, sorted."""
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"Could not find directory {as_path(path)}")
    system, location = locate(path)
    with os_errors(path):
        return sorted(os.path.basename(name.rstrip("/")) for name in system.ls(location, detail=False))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[Listing]:
    """Yield (directory, sub-directories, files) for `top` and all below it, following links."""
    top = as_path(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    here: Listing = (top, [], [])
    for name in names:
        (here[1] if isdir(os.path.join(top, name)) else here[2]).append(name)
    if topdown:
        yield here
    for name in here[1]:
        yield from walk(os.path.join(top, name), topdown, onerror)
    if not topdown:
        yield here


def escape(path: Path) -> str:
    """Return the pattern that matches just `path`."""
    return _WILDCARD.sub(r"\\\g<0>", as_path(path))


def _python_token(token: re.Match[str]) -> str:
    """Respell the two parts of C's patterns that Python's lack: backslash escapes and `[^...]`."""
    if token[1]:
        return f"[{token[1]}]" if token[1] in "*?[" else token[1]
    return f"[!{token[2]}" if token[2] else token[0]


def _matches(pattern: str) -> list[str]:
    if not pattern:
        return []
    root = os.path.dirname(_WILDCARD.split(pattern, maxsplit=1)[0])
    found = [root or "."]
    if not stat(found[0]).is_directory:
        raise errors.FailedPreconditionError(None, None, f"{root}; Not a directory")
    for part in filter(None, pattern[len(root) :].split("/")):
        if _WILDCARD.search(part):
            part = _PATTERN_TOKEN.sub(_python_token, part)
            found = [
                os.path.join(parent, name)
                for parent in found
                if isdir(parent)
                for name in fnmatch.filter(listdir(parent), part)
            ]
        else:
            found = [path for parent in found if exists(path := os.path.join(parent, part))]
    return [] if pattern.endswith("/") else found


def glob(pattern: Path | Iterable[Path]) -> list[str]:
    """Return the paths that match a pattern, sorted, or those of several patterns in turn.

    A wildcard never crosses a `/`, and matches hidden files too. The directory that the search starts from
    has to exist; where that is the current one, the paths start with `./`.
    """
    patterns = [pattern] if isinstance(pattern, Path) else pattern
    return [path for one in patterns for path in _matches(as_path(one))]


def mkdir(path: Path) -> None:
    """Make a directory, unless it is there. Its parent has to exist."""
    system, location = locate(path)
    if location:
        with os_errors(path), contextlib.suppress(FileExistsError):
            system.mkdir(location, create_parents=False)


def makedirs(path: Path) -> None:
    """Make a directory and its parents, unless they are there."""
    system, location = locate(path)
    if location:
        with os_errors(path), contextlib.suppress(FileExistsError):
            system.makedirs(location, exist_ok=True)


def remove(path: Path) -> None:
    """Delete a file."""
    system, location = locate(path)
    with os_errors(path):
        system.rm_file(location)


def rmtree(path: Path) -> None:
    """Delete a directory and all that it holds."""
    remove_tree(path)


def _check_free(path: Path, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"{as_path(path)}; file already exists")


def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Copy a file, also between file systems. `dst` is whole or as it was."""
    _check_free(dst, overwrite)
    with open_binary(src) as source, atomic_write(dst) as target:
        shutil.copyfileobj(source, target)


def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Move a file or directory within its file system."""
    _check_free(dst, overwrite)
    replace(src, dst)


def read_file_to_string(filename: Path, binary_mode: bool = False) -> Any:
    """Return a file's contents, as bytes or as UTF-8 text."""
    with os_errors(filename), open_binary(filename) as stream:
        contents = stream.read()
    return contents if binary_mode else contents.decode()


def write_string_to_file(filename: Path, file_content: str | bytes) -> None:
    """Write text or bytes into a file, in place, so that links and devices are written through."""
    contents = as_bytes(file_content)
    with os_errors(filename), open_binary(filename, "wb") as stream:
        stream.write(contents)


def atomic_write_string_to_file(filename: Path, contents: str | bytes, overwrite: bool = True) -> None:
    """Write text or bytes so that a reader sees the old file or the whole new one."""
    _check_free(filename, overwrite)
    with atomic_write(filename) as stream:
        stream.write(as_bytes(contents))


# `tf.gfile` and `file_io` have the same functions under older names, with other names for the arguments.


def file_exists(filename: Path) -> bool:
    """See `exists`."""
    return exists(filename)


def is_directory(dirname: Path) -> bool:
    """See `isdir`."""
    return isdir(dirname)


def stat_v1(filename: Path) -> FileStatistics:
    """See `stat`."""
    return stat(filename)


def list_directory(dirname: Path) -> list[str]:
    """See `listdir`."""
    return listdir(dirname)


def walk_v1(top: Path, in_order: bool = True) -> Iterator[Listing]:
    """See `walk`."""
    return walk(top, in_order)


def get_matching_files(filename: Path | Iterable[Path]) -> list[str]:
    """See `glob`."""
    return glob(filename)


def create_dir(dirname: Path) -> None:
    """See `mkdir`."""
    mkdir(dirname)


def recursive_create_dir(dirname: Path) -> None:
    """See `makedirs`."""
    makedirs(dirname)


def delete_file(filename: Path) -> None:
    """See `remove`."""
    remove(filename)


def delete_recursively(dirname: Path) -> None:
    """See `rmtree`."""
    rmtree(dirname)


def copy_v1(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    """See `copy`."""
    copy(oldpath, newpath, overwrite)


def rename_v1(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    """See `rename`."""
    rename(oldname, newname, overwrite)
