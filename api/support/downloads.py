"""`tf.keras.utils.get_file`, for files that are in Keras's cache already: graphlift downloads nothing."""

import hashlib
import os
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from graphlift.formats.file_systems import as_path


def _check_hash(path: Path, wanted: str, algorithm: str) -> None:
    if algorithm == "auto":
        algorithm = "sha256" if len(wanted) == 64 else "md5"
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, algorithm).hexdigest()
    if found != wanted.lower():
        raise ValueError(f"{path} has the {algorithm} hash {found}, and not {wanted}. Replace the file.")


def _extract(path: Path, formats: Any) -> None:
    """Unpack beside the archive, if it has one of the formats. No file appears until all were read."""
    kinds = ["tar", "zip"] if formats == "auto" else [formats] if isinstance(formats, str) else formats or []
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        if "tar" in kinds and tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                tar.extractall(staging, filter="data")
        elif "zip" in kinds and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(staging)
        for source in sorted(Path(staging).rglob("*")):
            target = path.parent / source.relative_to(staging)
            if source.is_dir() and not source.is_symlink():
                target.mkdir(exist_ok=True)
            else:
                source.replace(target)


def get_file(
    fname: Any,
    origin: str,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: Any = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: Any = "auto",
    cache_dir: Any = None,
) -> str:
    """The path of a file under `cache_dir`, by default `~/.keras`, after any check and unpacking.

    With `untar` the file is `fname` with `.tar.gz`, and the path is that of `fname`, which it holds.
    """
    folder = os.path.join(os.path.expanduser(as_path(cache_dir or "~/.keras")), as_path(cache_subdir))
    result = os.path.join(folder, as_path(fname))
    path = Path(f"{result}.tar.gz" if untar else result)
    if not path.exists():
        raise FileNotFoundError(f"graphlift downloads nothing. Save {origin} as {path}, and run again.")
    if file_hash or md5_hash:
        _check_hash(path, str(file_hash or md5_hash), hash_algorithm if file_hash else "md5")
    if not os.path.exists(result) if untar else extract:
        _extract(path, "tar" if untar else archive_format)
    return result


def load_mnist(path: Any = "mnist.npz") -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The images and labels for training, and those for testing, from a file in the cache."""
    origin = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
    with np.load(get_file(path, origin)) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
