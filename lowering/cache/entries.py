"""The files of the cache. They hold machine code, so the folder is to be trusted as a program is."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from graphlift.formats import errors
from graphlift.formats.files import atomic_write
from graphlift.lowering.values import DEAD

MAX_BYTES = 4 << 30
"""Past this, the entries that were used longest ago go."""
_SUFFIX = ".step"


def folder() -> Path | None:
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "graphlift")
    chosen = os.environ.get("GRAPHLIFT_CACHE_DIR", str(default))
    return Path(chosen) if chosen else None


def _loaded(serialized: tuple[Any, ...], ids: list[int]) -> Any:
    if b"lapack_" in serialized[0]:  # JAX finds LAPACK's routines when it first lowers a call of one.
        jax.jit(jax.lax.linalg.cholesky).lower(np.ones((1, 1), np.float32))
    by_id = {device.id: device for device in jax.devices()}
    payload, arguments, results = serialized
    devices = [by_id[i] for i in ids]
    return serialize_executable.deserialize_and_load(payload, arguments, results, execution_devices=devices)


def _dead() -> Any:
    return DEAD


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if value is DEAD:
            return _dead, ()
        if not isinstance(value, jax.stages.Compiled):
            return NotImplemented
        devices = value.runtime_executable().local_devices()  # type: ignore[union-attr]
        return _loaded, (serialize_executable.serialize(value), [device.id for device in devices])


def read(home: Path, name: str) -> Any:
    """What was written under this name; None if that is missing or damaged."""
    path = home / f"{name}{_SUFFIX}"
    try:
        entry = pickle.loads(zlib.decompress(path.read_bytes()))
    except (OSError, zlib.error, jax.errors.JaxRuntimeError):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return entry


def write(home: Path, name: str, entry: Any) -> None:
    """Keep plain data and executables, if they can be serialized and the disk takes them."""
    unfit = ValueError, NotImplementedError, jax.errors.JaxRuntimeError
    with contextlib.suppress(OSError, errors.OpError, *unfit):
        _Pickler(data := io.BytesIO()).dump(entry)
        home.mkdir(0o700, parents=True, exist_ok=True)
        with atomic_write(str(home / f"{name}{_SUFFIX}")) as stream:
            stream.write(zlib.compress(data.getbuffer(), 1))
        total, stamps = 0, {path: path.stat() for path in home.glob(f"*{_SUFFIX}")}
        for path in sorted(stamps, key=lambda path: -stamps[path].st_mtime):
            if (total := total + stamps[path].st_size) > MAX_BYTES:
                path.unlink()
