"""The kernel that reads the clock."""

import time

from graphlift.lowering.registry import rule


@rule("Timestamp")
def timestamp() -> float:
    return time.time()
