"""Lets a Saver store an iterator's position."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.data import ops
from graphlift.frontend.data.iterators import Iterator
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.lookup.tables import SavedTensor


class SavedIterator:
    """An iterator as a Saver sees it: the seed of its pass, and how many elements it has given."""

    def __init__(self, resource: Tensor) -> None:
        self.op, self.name = resource, resource.name
        position = ops.IteratorPosition(resource)
        self.specs = [SavedTensor(position, "", f"{self.name}-position", position.dtype)]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        """An op that goes through the dataset again, up to the saved position."""
        return ops.IteratorSeek(self.op, restored_tensors[0])


def make_saveable_from_iterator(iterator: Iterator) -> SavedIterator:
    """What to add to SAVEABLE_OBJECTS, so that a checkpoint holds the iterator's position."""
    return SavedIterator(iterator._iterator_resource)
