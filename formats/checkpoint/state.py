"""The text file, usually named `checkpoint`, that lists a directory's checkpoints and names the latest."""

from typing import Any

from google.protobuf import text_format

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path
from graphlift.formats.protos import CheckpointState


def read_state(path: Path) -> Any:
    """Return the CheckpointState in a file, with its paths as they are written there."""
    contents = files.read_file_to_string(path, binary_mode=True)
    try:
        # Merge, unlike Parse, lets a line added at the end override an earlier one, as TensorFlow does.
        return text_format.Merge(contents.decode("utf-8-sig"), CheckpointState())
    except (UnicodeError, text_format.ParseError) as error:
        message = f"{as_path(path)} is not a checkpoint state file in UTF-8: {error}"
        raise errors.DataLossError(None, None, message) from None


def write_state(path: Path, state: Any) -> None:
    """Replace a file with a CheckpointState, atomically."""
    files.atomic_write_string_to_file(path, text_format.MessageToString(state, as_utf8=False))
