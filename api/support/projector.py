"""Tells TensorBoard's projector which variables are embeddings."""

import os
from typing import Any

from google.protobuf import text_format

from graphlift.formats import files


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    """Write a ProjectorConfig into the writer's directory."""
    path = os.path.join(summary_writer.get_logdir(), "projector_config.pbtxt")
    files.atomic_write_string_to_file(path, text_format.MessageToString(config))
