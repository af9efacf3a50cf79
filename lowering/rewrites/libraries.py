"""Chooses between XLA's two CPU libraries for products and convolutions.

YNNPACK is the default. Eigen measures quicker for convolutions, above all for a filter's gradient, and for
products other than the small ones in a loop. Reductions are much quicker in YNNPACK.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

from graphlift.lowering.options import Options
from graphlift.lowering.rewrites.equations import opened

_MEASURED_JAX = (0, 10)
"""With 0.12 the choice gains nothing, and XLA refuses an option that it does not know."""


def _primitives(jaxpr: Any, is_in_loop: bool = False) -> Iterator[tuple[str, bool]]:
    for equation in jaxpr.eqns:
        yield (name := equation.primitive.name), is_in_loop
        for body in jaxprs_in_params(equation.params):
            yield from _primitives(body, is_in_loop or name in ("scan", "while"))


def compiler_options(options: Options, platform: str, closed: Any) -> dict[str, Any] | None:
    if not options.applies("libraries", platform) or jax.__version_info__[:2] != _MEASURED_JAX:
        return None
    found = set(_primitives(opened(closed)))
    if ("dot_general", True) in found and all(name != "conv_general_dilated" for name, _ in found):
        return None
    return {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE"}
