"""The switches that change how a graph is run."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """Each field is also an environment variable: `GRAPHLIFT_` and its name in capitals, set to 1."""

    interpret: bool = False
    """Run op by op, with no compiled plan."""
    compile_all: bool = False
    """Compile even a step so small that NumPy would be done before XLA had started."""
    shard_variables: bool = False
    """Divide each large variable among the devices."""
    gather_zeros: bool = False
    """An out-of-range gather gives zeros, as on TensorFlow's GPU kernels, instead of an error."""

    @classmethod
    def from_environment(cls) -> Options:
        return cls(
            **{name: os.environ.get(f"GRAPHLIFT_{name.upper()}", "") not in ("", "0") for name in vars(cls())}
        )
