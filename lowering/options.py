"""The switches that change how a graph is run."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from graphlift.lowering.rewrites.passes import PASSES

CHOICES = {"matmul_precision": ("highest", "high", "default"), "device": ("cpu", "gpu", "tpu", "")}
_CHANGE_RESULTS = ("gather_zeros", "matmul_precision", "mixed_precision")


@dataclass(frozen=True)
class Options:
    """Each field is also an environment variable: `GRAPHLIFT_` and its name in capitals. 1 sets a flag."""

    interpret: bool = False
    """Run op by op, with no compiled plan."""
    compile_all: bool = False
    """Compile even a step so small that NumPy would be done before XLA had started."""
    shard_variables: bool = False
    """Divide each large variable among the devices."""
    gather_zeros: bool = False
    """An out-of-range gather gives zeros, as on TensorFlow's GPU kernels, instead of an error."""
    matmul_precision: str = "highest"
    """How exactly an accelerator multiplies float32 matrices, in the terms of `jax.lax.Precision`."""
    mixed_precision: bool = False
    """Products and convolutions of float32 take their operands, and round their results, as bfloat16."""
    device: str = ""
    """The kind of device without which a session fails to start."""
    without_passes: str = ""
    """The rewrites to leave out, with commas between their names, or `all`."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(
                    f"{name} (GRAPHLIFT_{name.upper()}) must be one of {', '.join(filter(None, choices))}, "
                    f"but is {value!r}"
                )
        if unknown := set(self.without_passes.split(",")).difference(PASSES, ["", "all"]):
            raise ValueError(
                f"without_passes (GRAPHLIFT_WITHOUT_PASSES) takes all, or some of {', '.join(PASSES)}, "
                f"but has {', '.join(map(repr, sorted(unknown)))}"
            )

    def applies(self, name: str, platform: str | None = None) -> bool:
        """Whether a pass is on, and suits the platform if one is given."""
        return {name, "all"}.isdisjoint(self.without_passes.split(",")) and platform in (None, *PASSES[name])

    @classmethod
    def from_environment(cls) -> Options:
        given = {name: text for name in vars(cls()) if (text := os.environ.get(f"GRAPHLIFT_{name.upper()}"))}
        fields: dict[str, Any] = {
            name: x if isinstance(getattr(cls, name), str) else x != "0" for name, x in given.items()
        }
        return cls(**fields)

    def numerics(self) -> dict[str, Any]:
        """The fields that change results, which an export keeps."""
        return {name: getattr(self, name) for name in _CHANGE_RESULTS}
