"""Prepares graphlift for a comparison, as `probe/native.py` prepares TensorFlow."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.formats import file_systems
from graphlift.formats.copy_on_write.remote import ShadowedRemote
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops import random
from graphlift.runtime.session import Session
from graphlift.training.comparing.probe.draws import fixed_draw
from graphlift.training.monitoring.fetching import Step


def _draw(tf: Any, build: OpBuilder, shape: Any, *, dtype: Any, **attrs: Any) -> Any:
    if get_default_graph().scopes.region is None:
        return build(shape, dtype=dtype, **attrs)
    return fixed_draw(tf, build.definition.type, shape, dtype)


def _in_one_run(_: Step, session: Any, fetches: Any, requested: Any, feeds: Any, **options: Any) -> Any:
    """A monitored step as TensorFlow makes it, so that both sides count the same runs."""
    results = session.run({"caller": fetches, "hooks": requested}, feeds, **options)
    return results["caller"], results["hooks"]


def prepare(tf: Any, _: Any, job: dict[str, Any]) -> type[Session]:
    """Gives the class whose `run` all sessions use."""
    file_systems.LAYERS.append(functools.cache(functools.partial(ShadowedRemote, scratch=job["scratch"])))
    for op_type in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
        setattr(random, op_type, functools.partial(_draw, tf, getattr(random, op_type)))
    Step.run = _in_one_run  # type: ignore[method-assign,assignment]
    return Session
