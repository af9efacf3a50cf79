"""If, when its branches cannot be compiled together."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import DEAD
from graphlift.runtime.plan import Body


@rule("HostIf")
def branch(pred: Array, _: Any, *, then_branch: Body, else_branch: Body) -> list[Any]:
    pred = np.asarray(pred.dense() if pred is DEAD else pred)
    if pred.size != 1:
        raise ValueError(f"The predicate must be a scalar, but has shape {list(pred.shape)}")
    body = then_branch if pred else else_branch
    return [DEAD if x is None else x for x in body(random_keys=body.random_keys)]
