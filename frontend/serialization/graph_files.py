"""Files that hold one GraphDef or MetaGraphDef, as bytes or as text."""

from __future__ import annotations

import os
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from graphlift.formats import files
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph.graph import Graph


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


def read_meta_graph_file(filename: Path) -> MetaGraphDef:
    """The MetaGraphDef in a file of either form."""
    if not files.exists(filename):
        raise OSError(f"File {as_path(filename)} does not exist.")
    contents = files.read_file_to_string(filename, binary_mode=True)
    try:
        try:
            message = MetaGraphDef.FromString(contents)
        except DecodeError:
            message = text_format.Merge(contents.decode("utf-8-sig"), MetaGraphDef())
    except (UnicodeError, text_format.ParseError, RecursionError) as error:
        raise OSError(
            f"Cannot parse file {as_path(filename)} as a MetaGraphDef: {str(error)[:200]}"
        ) from None
    if not message.HasField("graph_def"):
        raise OSError(f"Cannot parse file {as_path(filename)} as a MetaGraphDef: it holds no graph")
    return message
