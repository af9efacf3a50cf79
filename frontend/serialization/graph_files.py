"""Files that hold one GraphDef, MetaGraphDef or SavedModel, as bytes or as text."""

from __future__ import annotations

import codecs
import contextlib
import os
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from graphlift.formats import files
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph.graph import Graph

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def write_graph(graph_or_graph_def: Any, logdir: Path, name: Path, as_text: bool = True) -> str:
    """Write a Graph, a GraphDef or a MetaGraphDef to `logdir/name`, and give that path."""
    given = graph_or_graph_def
    message = given.as_graph_def() if isinstance(given, Graph) else given
    contents = (
        text_format.MessageToString(message) if as_text else message.SerializeToString(deterministic=True)
    )
    path = os.path.join(as_path(logdir), as_path(name))
    files.makedirs(as_path(logdir))
    files.atomic_write_string_to_file(path, contents)
    return path


def _parsed(contents: bytes, kind: Any, needed: str) -> Any:
    """The message, from either form. Text can happen to be valid bytes, but then lacks the `needed` field."""
    with contextlib.suppress(DecodeError):
        message = kind.FromString(contents)
        if any(field.name == needed for field, _ in message.ListFields()):
            return message
    try:
        text = contents.decode("utf-16" if contents.startswith(_UTF16_MARKS) else "utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError("it is damaged, cut short or of another kind")
    message = text_format.Merge(text, kind())
    if not any(field.name == needed for field, _ in message.ListFields()):
        raise ValueError("it holds no graph")
    return message


def read_message(filename: Path, kind: Any, needed: str) -> Any:
    """The message of class `kind` in a binary or text file, in which the field `needed` must be set."""
    if not files.exists(filename):
        raise OSError(f"File {as_path(filename)} does not exist.")
    try:
        return _parsed(files.read_file_to_string(filename, binary_mode=True), kind, needed)
    except (ValueError, text_format.ParseError, RecursionError) as error:
        cause = ascii(str(error)[:200])[1:-1]
        raise OSError(f"Cannot parse file {as_path(filename)} as a {kind.__name__}: {cause}") from None


def read_meta_graph_file(filename: Path) -> MetaGraphDef:
    """The MetaGraphDef in a file of either form."""
    return read_message(filename, MetaGraphDef, "graph_def")


def read_graph_file(filename: Path) -> GraphDef:
    """The GraphDef in a file of either form."""
    return read_message(filename, GraphDef, "node")
