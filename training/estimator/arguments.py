"""What an Estimator is given: functions that name the arguments they want, and where to warm-start from."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable
from typing import Any, Self

from graphlift.formats import files
from graphlift.formats.file_systems import as_path
from graphlift.frontend.inspection import fn_args


class WarmStartSettings(
    collections.namedtuple(
        "WarmStartSettings",
        "ckpt_to_initialize_from vars_to_warm_start var_name_to_vocab_info var_name_to_prev_var_name",
    )
):
    """The arguments of `tf.train.warm_start`, for an Estimator that has no checkpoint of its own yet."""

    def __new__(
        cls,
        ckpt_to_initialize_from: Any,
        vars_to_warm_start: Any = ".*",
        var_name_to_vocab_info: Any = None,
        var_name_to_prev_var_name: Any = None,
    ) -> Self:
        if not ckpt_to_initialize_from:
            raise ValueError("`ckpt_to_initialize_from` MUST be set in WarmStartSettings")
        maps = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
        return super().__new__(cls, ckpt_to_initialize_from, vars_to_warm_start, *maps)


def as_warm_start(source: Any) -> WarmStartSettings | None:
    """The settings for `warm_start_from`, which may also name a checkpoint, its directory or an export."""
    if isinstance(source, WarmStartSettings | None):
        return source
    if not isinstance(source, str | bytes | os.PathLike):
        raise ValueError(
            f"warm_start_from must be a string or a WarmStartSettings, instead got {type(source)}"
        )
    exported = os.path.join(as_path(source), "variables", "variables")
    return WarmStartSettings(exported if files.exists(f"{exported}.index") else as_path(source))


def verify_model_fn_args(model_fn: Any, params: Any) -> None:
    """Raise ValueError unless an Estimator could call `model_fn`."""
    names = set(fn_args(model_fn))
    if "features" not in names:
        raise ValueError(f"model_fn ({model_fn}) must include features argument.")
    if params is not None and "params" not in names:
        raise ValueError(
            f"model_fn ({model_fn}) does not include params argument, "
            f"but params ({params}) is passed to Estimator."
        )
    if unknown := sorted(names - {"features", "labels", "mode", "params", "config", "self"}):
        raise ValueError(f"model_fn ({model_fn}) has following not expected args: {unknown}")


def call_with_wanted(function: Callable[..., Any], **offered: Any) -> Any:
    """Call `function` with those of the offered arguments that it names."""
    names = fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in names})


def call_model(model_fn: Any, features: Any, labels: Any, **offered: Any) -> Any:
    """Call a model function with the arguments that it names. Labels that it would drop are an error."""
    if labels is not None and "labels" not in fn_args(model_fn):
        raise ValueError("model_fn does not take labels, but input_fn returns labels.")
    return call_with_wanted(model_fn, features=features, labels=labels, **offered)
