"""Exporters: which of the models that `train_and_evaluate` evaluates are exported, and how many are kept."""

from __future__ import annotations

import abc
import functools
import os
from collections.abc import Callable
from typing import Any

from graphlift.formats import files
from graphlift.formats.file_systems import as_path
from graphlift.frontend import logs
from graphlift.frontend.inspection import fn_args
from graphlift.training.estimator.exporting import export_numbers
from graphlift.training.estimator.results import recorded
from graphlift.training.estimator.spec import LOSS_METRIC_KEY


class Exporter(abc.ABC):
    """Is offered each evaluated checkpoint. Its exports go under `export/NAME` in the model's directory."""

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @abc.abstractmethod
    def export(
        self,
        estimator: Any,
        export_path: Any,
        checkpoint_path: Any,
        eval_result: Any,
        is_the_final_export: bool,
    ) -> bytes | None:
        """The path of a new export, or None if none is made."""


class LatestExporter(Exporter):
    """Exports after each evaluation, and keeps the latest `exports_to_keep`; all if that is None."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if exports_to_keep is not None and exports_to_keep <= 0:
            raise ValueError("`exports_to_keep`, if provided, must be positive number")
        self._name, self._exports_to_keep = name, exports_to_keep
        self._receiver_fn, self._options = (
            serving_input_receiver_fn,
            {"assets_extra": assets_extra, "as_text": as_text},
        )

    @property
    def name(self) -> str:
        return self._name

    def _is_wanted(self, estimator: Any, eval_result: Any, is_final: bool) -> bool:
        return True

    def export(
        self,
        estimator: Any,
        export_path: Any,
        checkpoint_path: Any,
        eval_result: Any,
        is_the_final_export: bool,
    ) -> bytes | None:
        if not self._is_wanted(estimator, eval_result, is_the_final_export):
            return None
        base = as_path(export_path)
        path = estimator.export_saved_model(
            base, self._receiver_fn, checkpoint_path=checkpoint_path, **self._options
        )
        if self._exports_to_keep is not None:
            for number in export_numbers(base)[: -self._exports_to_keep]:
                # Under another name, so that no server finds a part of it.
                doomed = os.path.join(base, f"removed-{number}")
                files.rename(os.path.join(base, str(number)), doomed)
                files.rmtree(doomed)
        return path


class FinalExporter(LatestExporter):
    """Exports once the training has reached `max_steps`."""

    def __init__(
        self, name: str, serving_input_receiver_fn: Any, assets_extra: Any = None, as_text: bool = False
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, None)

    def _is_wanted(self, estimator: Any, eval_result: Any, is_final: bool) -> bool:
        if is_final:
            logs.info("Performing the final export in the end of training.")
        return is_final


def _loss_smaller(best_eval_result: Any, current_eval_result: Any) -> bool:
    for name, result in ("best_eval_result", best_eval_result), ("current_eval_result", current_eval_result):
        if not result or LOSS_METRIC_KEY not in result:
            raise ValueError(f"{name} cannot be empty or no loss is found in it.")
    return best_eval_result[LOSS_METRIC_KEY] > current_eval_result[LOSS_METRIC_KEY]


class BestExporter(LatestExporter):
    """Exports a model that `compare_fn` finds better than all before it, those in the event files included.

    The first evaluation is among those when it is offered, so, as in TensorFlow 1.15, it is not exported.
    """

    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Any = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., bool] = _loss_smaller,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if compare_fn is None or set(fn_args(compare_fn)) != {"best_eval_result", "current_eval_result"}:
            raise ValueError(f"compare_fn ({compare_fn}) must take best_eval_result and current_eval_result.")
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._compare_fn, self._event_file_pattern = compare_fn, event_file_pattern
        self._model_dir = self._best_eval_result = None

    def _better(self, best: Any, current: Any) -> Any:
        wins = best is None or self._compare_fn(best_eval_result=best, current_eval_result=current)
        return current if wins else best

    def _is_wanted(self, estimator: Any, eval_result: Any, is_final: bool) -> bool:
        if self._model_dir != estimator.model_dir and self._event_file_pattern:
            logs.info("Loading best metric from event files.")
            self._model_dir = estimator.model_dir
            pattern = os.path.join(files.escape(estimator.model_dir), self._event_file_pattern)
            earlier = (numbers for _, numbers in recorded(pattern))
            self._best_eval_result = functools.reduce(self._better, earlier, None)
        best = self._best_eval_result
        self._best_eval_result = self._better(best, eval_result)
        if self._best_eval_result is best:
            return False
        logs.info("Performing best model export.")
        return True
