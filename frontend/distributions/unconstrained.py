"""Distributions whose positive parameters are given as any real numbers."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend.distributions import gamma, location_scale
from graphlift.frontend.ops import primitives as ops


def _variant(base: type, name: str, **maps: Callable[..., Any]) -> type:
    """A subclass of `base` that passes the named arguments through `maps`."""
    signature = inspect.signature(base.__init__)  # type: ignore[misc]

    def initialize(*args: Any, **kwargs: Any) -> None:
        given = {"name": name} | signature.bind(*args, **kwargs).arguments
        base.__init__(**given | {key: convert(given[key]) for key, convert in maps.items()})  # type: ignore[misc]

    initialize.__signature__ = signature  # type: ignore[attr-defined]
    doc = f"{base.__name__}, given unconstrained {' and '.join(maps)}."
    return type(name, (base,), {"__init__": initialize, "__doc__": doc, "__module__": __name__})


NormalWithSoftplusScale = _variant(location_scale.Normal, "NormalWithSoftplusScale", scale=ops.softplus)
LaplaceWithSoftplusScale = _variant(location_scale.Laplace, "LaplaceWithSoftplusScale", scale=ops.softplus)
StudentTWithAbsDfSoftplusScale = _variant(
    location_scale.StudentT,
    "StudentTWithAbsDfSoftplusScale",
    df=lambda df: ops.floor(ops.abs(df)),
    scale=ops.softplus,
)
GammaWithSoftplusConcentrationRate = _variant(
    gamma.Gamma, "GammaWithSoftplusConcentrationRate", concentration=ops.softplus, rate=ops.softplus
)
ExponentialWithSoftplusRate = _variant(gamma.Exponential, "ExponentialWithSoftplusRate", rate=ops.softplus)
BetaWithSoftplusConcentration = _variant(
    gamma.Beta, "BetaWithSoftplusConcentration", concentration1=ops.softplus, concentration0=ops.softplus
)
