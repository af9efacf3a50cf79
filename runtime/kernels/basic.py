"""The kernels that read the clock and the use of memory."""

import importlib
import sys
import time

import jax

from graphlift.lowering.registry import rule


@rule("Timestamp")
def timestamp() -> float:
    return time.time()


@rule("MaxBytesInUse")
def peak_memory() -> int:
    """That of the first accelerator. A CPU keeps no such figure, so there it is the process's."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["peak_bytes_in_use"]
    resource = importlib.import_module("resource")  # Windows lacks it.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
