"""TPUEstimator: an Estimator that passes on its batch sizes, and divides each batch among shards."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.inspection import fn_args
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.frontend.variables.scope import get_variable_scope
from graphlift.lowering.devices import placement
from graphlift.training.estimator.arguments import call_model, call_with_wanted
from graphlift.training.estimator.estimator import Estimator, Hooks
from graphlift.training.estimator.sources import Source
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys
from graphlift.training.monitoring.hooks import LoggingTensorHook, StopAtStepHook
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.monitoring.recording import StepCounterHook
from graphlift.training.tpu.batches import Batches, Layout
from graphlift.training.tpu.config import RunConfig, check_positive_integer
from graphlift.training.tpu.replicated import ReplicatedModel
from graphlift.training.tpu.shards import TPUContext, one_shard
from graphlift.training.tpu.spec import TPUEstimatorSpec

_RESERVED = ["batch_size", "context"]
_BATCH_ARGUMENTS = {
    ModeKeys.TRAIN: "train_batch_size",
    ModeKeys.EVAL: "eval_batch_size",
    ModeKeys.PREDICT: "predict_batch_size",
}
_HAS_INPUT_FN = object()
"""Marks a graph that is not built for an export."""


class ExportSavedModelApiVersion(enum.Enum):
    """A hint: both give the same export."""

    V1, V2 = 1, 2


class ExamplesPerSecondHook(StepCounterHook):
    """Logs and records the examples per second, beside the steps per second."""

    def __init__(
        self,
        batch_size: int | None,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        super().__init__(every_n_steps, every_n_secs, output_dir, summary_writer)
        self._batch_size = batch_size

    def _log_and_record(self, elapsed_steps: Any, elapsed_time: float, global_step: Any) -> None:
        super()._log_and_record(elapsed_steps, elapsed_time, global_step)
        if self._batch_size:
            self._report("examples/sec", self._batch_size * elapsed_steps / elapsed_time, global_step)


def _require_params(name: str, function: Any) -> None:
    if "params" not in fn_args(function):
        raise ValueError(
            f"{name} ({function}) does not include params argument, "
            'required by TPUEstimator to pass batch size as params["batch_size"]'
        )


class TPUEstimator(Estimator):
    """Gives `params["batch_size"]` to the input and model functions, and with `use_tpu` also `"context"`.

    There are `num_shards` shards, or else one for each device. A single one runs as in an Estimator.
    """

    def __init__(
        self,
        model_fn: Any = None,
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
        embedding_config_spec: Any = None,
        export_saved_model_api_version: Any = ExportSavedModelApiVersion.V1,
    ) -> None:
        if not isinstance(config, RunConfig):
            raise ValueError("`config` must be provided with type `tpu_config.RunConfig`")
        if params is not None and any(key in params for key in _RESERVED):
            raise ValueError(f"{_RESERVED} are reserved keys but existed in params {params}.")
        if use_tpu and (config.train_distribute or config.eval_distribute):
            raise ValueError("With use_tpu the shards are the replicas: drop the distribution strategy.")
        if embedding_config_spec is not None:
            raise NotImplementedError(
                "graphlift has no TPU embedding engine: use ordinary embedding columns."
            )
        self._batch_sizes = dict(
            zip(_BATCH_ARGUMENTS, (train_batch_size, eval_batch_size, predict_batch_size))
        )
        if use_tpu:
            if train_batch_size is None:
                raise ValueError("`train_batch_size` cannot be `None`")
            for mode, size in self._batch_sizes.items():
                if size is not None:
                    check_positive_integer(size, _BATCH_ARGUMENTS[mode])
        self._batch_axis = batch_axis
        self._tpu_modes = {
            mode for mode in _BATCH_ARGUMENTS if use_tpu and (eval_on_tpu or mode != ModeKeys.EVAL)
        }
        self._export_to_cpu = export_to_cpu
        self._tag_sets = [("serve",)] * bool(export_to_cpu) + [("serve", "tpu")] * bool(export_to_tpu)
        # The hooks of `_with_logging` take the place of the usual ones.
        self._log_every_n_steps = config.log_step_count_steps
        super().__init__(
            model_fn, model_dir, config.replace(log_step_count_steps=None), params, warm_start_from
        )

    def _export_tag_sets(self) -> Sequence[Sequence[str]]:
        if not self._tag_sets:
            raise ValueError("One of export_to_cpu and export_to_tpu must be true.")
        return self._tag_sets

    def _params_with(self, **added: Any) -> Any:
        """The params, a dictionary or HParams, with those of the `added` that are not None."""
        params = self.params
        for key, value in added.items():
            if value is None:
                continue
            if not hasattr(params, "set_hparam"):
                params[key] = value
            else:
                (params.set_hparam if key in params else params.add_hparam)(key, value)
        return params

    def _create_global_step(self, graph: Graph) -> Any:
        scope = get_variable_scope()
        scope.set_use_resource(True)
        step = super()._create_global_step(graph)
        scope.set_use_resource(None)
        return step

    def _replicates(self) -> bool:
        return ModeKeys.TRAIN in self._tpu_modes

    def _layout(self, mode: str) -> Layout | None:
        """None for a mode that does not use the TPU."""
        if mode not in self._tpu_modes:
            return None
        if (batch_size := self._batch_sizes[mode]) is None:
            raise ValueError(
                f"{_BATCH_ARGUMENTS[mode]} in TPUEstimator constructor cannot be `None` with use_tpu."
            )
        settings = self._config.tpu_config
        by_devices = max(len(placement.devices()) // (settings.num_cores_per_replica or 1), 1)
        return Layout.choose(settings, mode, settings.num_shards or by_devices, batch_size)

    def _build(
        self, input_fn: Any, mode: str, stop: StopAtStepHook | None = None
    ) -> tuple[EstimatorSpec, list[SessionRunHook]]:
        layout = self._layout(mode)
        if layout is None or layout.shards == 1:
            return super()._build(input_fn, mode, stop)
        logs.info("Running %s on %d shards.", mode, layout.shards)
        sources = [Source(self._call_input_fn(input_fn, mode, x), mode) for x in layout.input_contexts()]
        batches = Batches(layout, sources, self._batch_axis, pads=mode == ModeKeys.PREDICT)
        shard = functools.partial(self._shard_spec, mode=mode, config=self.config, layout=layout)
        model = ReplicatedModel(shard, mode, batches, self._config.tpu_config)
        spec, hook = model.training(stop) if mode == ModeKeys.TRAIN else model.inference()
        return self._with_logging(spec, layout), [*(x for source in sources for x in source.hooks), hook]

    def _call_input_fn(self, input_fn: Any, mode: str, context: TPUContext | None = None) -> Any:
        _require_params("input_fn", input_fn)
        layout, graph = self._layout(mode), get_default_graph()
        params = self._params_with(
            batch_size=layout.input_batch_size if layout else self._batch_sizes[mode],
            context=context or (layout and layout.input_contexts()[0]),
        )
        graph.attachments[_HAS_INPUT_FN] = True
        with graph.device("/cpu:0"):
            return call_with_wanted(input_fn, mode=mode, params=params, config=self.config)

    def _shard_spec(
        self,
        features: Any,
        labels: Any,
        mode: str,
        config: Any,
        layout: Layout | None,
        exporting: bool = False,
    ) -> Any:
        """What the model function returns."""
        batch_size = layout.model_batch_size if layout else None if exporting else self._batch_sizes[mode]
        if batch_size is not None:
            _require_params("model_fn", self._model_fn)
        params = self._params_with(
            batch_size=batch_size,
            use_tpu=not self._export_to_cpu if exporting else layout is not None,
            context=layout and layout.context(),
        )
        logs.info("Calling model_fn.")
        if layout:
            get_variable_scope().set_use_resource(True)
        else:
            logs.info("Running %s on CPU", mode)
        with one_shard() if layout else contextlib.nullcontext():
            spec = call_model(self._model_fn, features, labels, mode=mode, params=params, config=config)
        logs.info("Done calling model_fn.")
        if not isinstance(spec, EstimatorSpec | TPUEstimatorSpec):
            raise ValueError("model_fn should return an EstimatorSpec or a TPUEstimatorSpec.")
        return spec

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        exporting = mode == ModeKeys.PREDICT and _HAS_INPUT_FN not in get_default_graph().attachments
        layout = None if exporting else self._layout(mode)
        layout = layout and dataclasses.replace(layout, shards=1, hosts=1, host=0)
        spec = self._shard_spec(features, labels, mode, config, layout, exporting)
        if isinstance(spec, TPUEstimatorSpec):
            period = self._config.tpu_config.experimental_host_call_every_n_steps
            spec = spec.as_estimator_spec(period if layout and mode == ModeKeys.TRAIN else 1)
        return self._with_logging(spec, layout)

    def _with_logging(self, spec: EstimatorSpec, layout: Layout | None) -> EstimatorSpec:
        if spec.mode != ModeKeys.TRAIN or not (period := self._log_every_n_steps):
            return spec
        size = self._batch_sizes[ModeKeys.TRAIN]
        hooks: list[SessionRunHook] = [ExamplesPerSecondHook(size, period, output_dir=self._model_dir)]
        if layout:
            loop = str(self._config.tpu_config.iterations_per_loop if layout.shards > 1 else 1)
            runs = math.ceil(period / int(loop)) if loop.isdecimal() else 1
            hooks.insert(0, LoggingTensorHook({"loss": spec.loss, "step": get_global_step()}, runs))
        return spec._replace(training_hooks=[*spec.training_hooks, *hooks])

    def train(
        self,
        input_fn: Any,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Any = None,
    ) -> Self:
        """As `Estimator.train`. With `use_tpu` it needs `steps` or `max_steps`."""
        if ModeKeys.TRAIN in self._tpu_modes and steps is None and max_steps is None:
            raise ValueError(
                "For TPU training, one of `steps` or `max_steps` must be set. Cannot be both `None`."
            )
        return super().train(input_fn, hooks, steps, max_steps, saving_listeners)

    def evaluate(
        self,
        input_fn: Any,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """As `Estimator.evaluate`. With `use_tpu` and `eval_on_tpu` it needs `steps`."""
        if ModeKeys.EVAL in self._tpu_modes and steps is None:
            raise ValueError("Evaluate `steps` must be set on TPU. Cannot be `None`.")
        return super().evaluate(input_fn, steps, hooks, checkpoint_path, name)


def export_estimator_savedmodel(
    estimator: Estimator,
    export_dir_base: Any,
    serving_input_receiver_fn: Any,
    assets_extra: Any = None,
    as_text: bool = False,
    checkpoint_path: Any = None,
) -> bytes:
    """Export any Estimator's model with both the `serve` and the `serve,tpu` tags."""
    settings = RunConfig(model_dir=estimator.model_dir)
    wrapped = TPUEstimator(
        estimator._model_fn, config=settings, params=estimator.params or None, use_tpu=False
    )
    return wrapped.export_saved_model(
        export_dir_base, serving_input_receiver_fn, assets_extra, as_text, checkpoint_path
    )
