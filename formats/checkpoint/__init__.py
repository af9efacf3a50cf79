"""TensorFlow's checkpoints: the V2 tensor bundle, the V1 single file, and the `checkpoint` state file."""

from graphlift.formats import errors, files
from graphlift.formats.checkpoint.bundle import BundleReader, index_path
from graphlift.formats.checkpoint.reader import CheckpointReader
from graphlift.formats.checkpoint.single_file import SingleFileReader
from graphlift.formats.file_systems import Path, as_path


def open_checkpoint(prefix: Path) -> CheckpointReader:
    """Open the V2 checkpoint at `prefix` or else the V1 file, or pattern of V1 shards, that it names."""
    prefix = as_path(prefix)
    if files.exists(index_path(prefix)):
        return BundleReader(prefix)
    stem, _, suffix = prefix.rpartition(".")
    if (suffix in ("index", "meta") or suffix.startswith("data-")) and files.exists(index_path(stem)):
        message = f"Unable to open table file {prefix}: it is part of a checkpoint; pass the prefix {stem}"
        raise errors.DataLossError(None, None, message)
    if files.isdir(prefix):
        message = f"Unable to open table file {prefix}: it is a directory; pass a checkpoint's prefix in it"
        raise errors.DataLossError(None, None, message)
    try:
        paths = [prefix] if files.exists(prefix) else files.glob(prefix)
    except errors.NotFoundError:
        paths = []
    if not paths:
        raise errors.NotFoundError(None, None, f"Failed to find any matching files for {prefix}")
    return SingleFileReader(prefix, paths)
