"""The `graphlift/` folder of a compiled export, and the manifest that describes it. See docs/export.md."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from graphlift.formats import files
from graphlift.training.saved_model.confinement import inside

FORMAT_VERSION = 1
FOLDER = "graphlift"
MANIFEST, SOURCE = f"{FOLDER}/manifest.json", f"{FOLDER}/source.pb"


def is_compiled(directory: str) -> bool:
    return files.isdir(f"{directory}/{FOLDER}")


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _own_digest(manifest: dict[str, Any]) -> str:
    """Of the entries and not of the bytes, so that an editor's line ends or indentation do no harm."""
    return _digest(json.dumps({k: v for k, v in manifest.items() if k != "digest"}, sort_keys=True).encode())


def write_manifest(directory: str, entries: dict[str, Any], covered: Iterable[str]) -> None:
    """Write the manifest, with a checksum for each of the files `covered`."""
    checksums = {name: _digest(files.read_file_to_string(f"{directory}/{name}", True)) for name in covered}
    manifest = {"format_version": FORMAT_VERSION, **entries, "sha256": checksums}
    text = json.dumps(manifest | {"digest": _own_digest(manifest)}, indent=1)
    files.write_string_to_file(f"{directory}/{MANIFEST}", text)


def damaged(directory: str, problem: str) -> OSError:
    return OSError(f"The export at {directory} is damaged: {problem}")


def _read(directory: str, name: str) -> bytes:
    path = inside(directory, name)
    if not files.exists(path):
        raise damaged(directory, f"{name} is missing")
    return files.read_file_to_string(path, True)


def read_manifest(directory: str) -> dict[str, Any]:
    """The manifest, or an OSError that names what is wrong with it."""
    try:
        manifest = json.loads(_read(directory, MANIFEST))
    except (ValueError, RecursionError) as error:
        raise damaged(directory, f"{MANIFEST} is not JSON ({error})") from None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise damaged(directory, f"{MANIFEST} has no format version")
    if version > FORMAT_VERSION:
        raise OSError(
            f"The export at {directory} is in format version {version}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade graphlift to load it."
        )
    if manifest.get("digest") != _own_digest(manifest):
        raise damaged(directory, f"{MANIFEST} does not match its checksum")
    return manifest


def read_checked(directory: str, manifest: dict[str, Any], name: str) -> bytes:
    """The contents of a file that the manifest covers."""
    contents = _read(directory, name)
    if _digest(contents) != manifest["sha256"].get(name):
        raise damaged(directory, f"{name} does not match its checksum")
    return contents
