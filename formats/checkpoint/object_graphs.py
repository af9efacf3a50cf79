"""The graph of objects that a `tf.train.Checkpoint` stores beside its values."""

from __future__ import annotations

import collections

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from graphlift.formats import errors
from graphlift.formats.checkpoint.reader import CheckpointReader

GRAPH_KEY, VALUE = "_CHECKPOINTABLE_OBJECT_GRAPH", "VARIABLE_VALUE"


def read_object_graph(reader: CheckpointReader) -> TrackableObjectGraph | None:
    """None for a Saver's checkpoint."""
    if not reader.has_tensor(GRAPH_KEY):
        return None
    try:
        return TrackableObjectGraph.FromString(reader.get_tensor(GRAPH_KEY))
    except (DecodeError, TypeError):
        raise errors.DataLossError(
            None, None, f"The graph of objects in {reader.prefix} is damaged"
        ) from None


def keys_by_name(reader: CheckpointReader) -> dict[str, str]:
    """Where a Checkpoint put the variable of each name. A name that several had finds none of them."""
    stored, keys = read_object_graph(reader), collections.defaultdict(set)
    for node in stored.nodes if stored else ():
        for attribute in node.attributes:
            if attribute.name == VALUE and not reader.has_tensor(attribute.full_name):
                keys[attribute.full_name].add(attribute.checkpoint_key)
    return {name: found.pop() for name, found in keys.items() if len(found) == 1}
