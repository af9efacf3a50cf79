"""Says why a segment is compiled again, for the profile."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.lowering.compiling import Particulars
from graphlift.lowering.cutting import Segment


def fingerprint(key: Any) -> Any:
    """What of a key's value an executable depends on."""
    return (key.shape, key.tobytes()) if isinstance(key, np.ndarray) else getattr(key, "shape", None)


class CompileReasons:
    """Compares what each compile of one segment is for with what the one before was for."""

    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        self._latest: Particulars | None = None

    def explain(self, given: Particulars) -> str:
        before, self._latest = self._latest, given.without_arrays()
        subject = f"{len(self.segment.nodes)} ops up to {self.segment.nodes[-1].op.name}"
        if given.sizes:
            ranges = ", ".join(f"{low} to {high}" for low, high in given.sizes.ranges.values())
            return f"{subject}: padded for sizes {ranges}"
        if before is None or before.sizes:
            return f"{subject}: {'a shape that recurs, or cannot be padded' if before else 'first run'}"
        for tensor, old, new in zip(self.segment.inputs, before.inputs, given.inputs):
            if old.shape != new.shape:
                return f"{subject}: the shape of {tensor.name} went from {old.shape} to {new.shape}"
        for slot, new in given.keys.items():
            if fingerprint(old := before.keys[slot]) != fingerprint(new):
                return f"{subject}: {slot.name}, which XLA needs constant, went from {old} to {new}"
        return f"{subject}: a variable changed shape"
