"""The name of each rewrite, and where it applies. `--without-passes` takes these names."""

from __future__ import annotations

_CPU, _ANY = ("cpu",), ("cpu", "gpu", "tpu")
PASSES: dict[str, tuple[str, ...]] = {
    "chains": _CPU,
    "changing-shapes": _ANY,
    "convolution-layouts": _CPU,
    "depthwise": _CPU,
    "growing-loops": _ANY,
    "libraries": _CPU,
    "pieces": _ANY,
    "pointwise": _CPU,
}
