"""Estimator: builds a new graph from a model function for each training, evaluation, prediction or export."""

from __future__ import annotations

import contextlib
import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from graphlift.formats.file_systems import as_path
from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.optimizers.global_step import create_global_step
from graphlift.runtime.hosts import job
from graphlift.runtime.session import Session
from graphlift.training.checkpoints import loading
from graphlift.training.checkpoints.directory import latest_checkpoint
from graphlift.training.checkpoints.warm_start import warm_start
from graphlift.training.estimator import exporting, results
from graphlift.training.estimator.arguments import (
    as_warm_start,
    call_model,
    call_with_wanted,
    verify_model_fn_args,
)
from graphlift.training.estimator.config import RunConfig
from graphlift.training.estimator.mirrored import build_mirrored, with_input_context
from graphlift.training.estimator.sessions import training_session
from graphlift.training.estimator.sources import Source
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys
from graphlift.training.monitoring.creation import ChiefSessionCreator
from graphlift.training.monitoring.evaluation import evaluate_once
from graphlift.training.monitoring.hooks import (
    StopAfterNEvalsHook,
    StopAtStepHook,
)
from graphlift.training.monitoring.protocol import SessionRunHook, checked_hooks
from graphlift.training.monitoring.recording import CheckpointSaverListener
from graphlift.training.monitoring.scaffold import Scaffold
from graphlift.training.monitoring.session import MonitoredSession

Hooks = Sequence[SessionRunHook] | None


def _check_positive(name: str, count: int | None) -> None:
    if count is not None and count <= 0:
        raise ValueError(f"Must specify {name} > 0, given: {count}")


class Estimator:
    """Runs `model_fn(features, labels, mode, params, config)`, and keeps its variables in `model_dir`."""

    def __init__(
        self,
        model_fn: Any,
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: Any = None,
    ) -> None:
        if model_fn is None:
            raise ValueError("model_fn must be provided to Estimator.")
        verify_model_fn_args(model_fn, params)
        if config is None:
            logs.info("Using default config.")
            config = RunConfig()
        if not isinstance(config, RunConfig):
            raise ValueError(f"config must be an instance of `RunConfig`, but provided {config}.")
        model_dir = config.model_dir if model_dir is None else as_path(model_dir)
        if config.model_dir not in (None, model_dir):
            raise ValueError(
                "`model_dir` are set both in constructor and `RunConfig`, but with different values: "
                f"'{model_dir}' and '{config.model_dir}'"
            )
        if model_dir is None:
            model_dir = tempfile.mkdtemp()
            logs.warning("Using temporary folder as model directory: %s", model_dir)
        self._config, self._model_dir = config.replace(model_dir=model_dir), model_dir
        logs.info("Using config: %s", str(vars(self._config)))
        self._model_fn, self._params = model_fn, copy.deepcopy(params or {})
        self._warm_start_settings = as_warm_start(warm_start_from)

    @property
    def model_dir(self) -> str:
        return self._model_dir

    @property
    def config(self) -> RunConfig:
        return copy.copy(self._config)

    @property
    def params(self) -> Any:
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> Callable[..., EstimatorSpec]:
        """The model function with its `params` bound: it takes features, labels, mode and config."""
        return lambda features, labels, mode, config: self._call_model_fn(features, labels, mode, config)

    def latest_checkpoint(self) -> str | None:
        """The prefix of the latest checkpoint, or None."""
        return latest_checkpoint(self._model_dir)

    def _trained(self) -> str:
        if (prefix := self.latest_checkpoint()) is None:
            raise ValueError(f"Could not find trained model in model_dir: {self._model_dir}.")
        return prefix

    def get_variable_names(self) -> list[str]:
        """The keys of the latest checkpoint."""
        return [name for name, _ in loading.list_variables(self._trained())]

    def get_variable_value(self, name: str) -> Any:
        """A value from the latest checkpoint."""
        return loading.load_variable(self._trained(), name)

    def eval_dir(self, name: str | None = None) -> str:
        """Where the evaluations of this name are recorded."""
        return os.path.join(self._model_dir, f"eval_{name}" if name else "eval")

    # Building. Subclasses in the wild override these under TensorFlow's names.

    def _create_global_step(self, graph: Graph) -> Any:
        return create_global_step(graph)

    def _call_input_fn(self, input_fn: Any, mode: str) -> Any:
        with get_default_graph().device("/cpu:0"):
            return call_with_wanted(input_fn, mode=mode, params=self.params, config=self.config)

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        logs.info("Calling model_fn.")
        spec = call_model(self._model_fn, features, labels, mode=mode, params=self.params, config=config)
        logs.info("Done calling model_fn.")
        if not isinstance(spec, EstimatorSpec):
            raise ValueError("model_fn should return an EstimatorSpec.")
        return spec

    def _convert_train_steps_to_hooks(self, steps: int | None, max_steps: int | None) -> list[SessionRunHook]:
        return [StopAtStepHook(steps, max_steps)] if steps or max_steps else []

    def _convert_eval_steps_to_hooks(self, steps: int | None) -> list[SessionRunHook]:
        return [StopAfterNEvalsHook(steps)] if steps else []

    @contextlib.contextmanager
    def _new_graph(self) -> Iterator[Graph]:
        graph, device_fn = Graph(), self._config.device_fn
        graph.seed = self._config.tf_random_seed
        with graph.as_default(), graph.device(device_fn) if device_fn else contextlib.nullcontext():
            self._create_global_step(graph)
            yield graph

    def _build(
        self, input_fn: Any, mode: str, stop: StopAtStepHook | None = None
    ) -> tuple[EstimatorSpec, list[SessionRunHook]]:
        """The model over its input, and the hooks that start the input. `stop` will end the training."""

        def model(features: Any, labels: Any) -> EstimatorSpec:
            return self._call_model_fn(features, labels, mode, self.config)

        strategies = {
            ModeKeys.TRAIN: self._config.train_distribute,
            ModeKeys.EVAL: self._config.eval_distribute,
        }
        if strategy := strategies.get(mode):
            mirror = strategy.mirror()
            dataset = self._call_input_fn(with_input_context(input_fn, mirror), mode)
            return build_mirrored(mirror, dataset, model, mode)
        source = Source(self._call_input_fn(input_fn, mode), mode)
        return model(*source.take()), source.hooks

    def _warm_start(self) -> None:
        if self._warm_start_settings:
            logs.info("Warm-starting with WarmStartSettings: %s", str(self._warm_start_settings))
            warm_start(*self._warm_start_settings)

    def _build_restored(
        self, input_fn: Any, mode: str, checkpoint_path: Any
    ) -> tuple[EstimatorSpec, list[SessionRunHook], str | None]:
        """As `_build`, and also the checkpoint to restore, if there is one."""
        prefix = as_path(checkpoint_path) if checkpoint_path else self.latest_checkpoint()
        if prefix is None:
            message = "Could not find trained model in model_dir: %s, running initialization to %s."
            logs.info(message, self._model_dir, "evaluate" if mode == ModeKeys.EVAL else "predict")
        spec, hooks = self._build(input_fn, mode)
        if prefix is None:
            self._warm_start()
        return spec, hooks, prefix

    # Training

    def _replicates(self) -> bool:
        return self._config.train_distribute is not None

    def train(
        self,
        input_fn: Any,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> Self:
        """Train for `steps` more steps, or up to the global step `max_steps`, or until the input ends."""
        if self._config.task_type in ("ps", "evaluator"):
            raise ValueError(f"TF_CONFIG makes this a {self._config.task_type} task, which does not train.")
        if not self._replicates():
            job.refuse_separate_copies("This Estimator")
        if steps is not None and max_steps is not None:
            raise ValueError("Can not provide both steps and max_steps.")
        _check_positive("steps", steps)
        _check_positive("max_steps", max_steps)
        hooks, listeners = list(checked_hooks(hooks)), list(saving_listeners or ())
        if not all(isinstance(listener, CheckpointSaverListener) for listener in listeners):
            raise TypeError(f"saving_listeners must be a list of CheckpointSaverListener, given: {listeners}")
        job.join()
        saved = lambda: int(_load_global_step_from_checkpoint_dir(self._model_dir))
        if max_steps is not None and max_steps <= job.from_chief("the saved global step", saved):
            logs.info("Skipping training since max_steps has already saved.")
            return self
        stops = self._convert_train_steps_to_hooks(steps, max_steps)
        stop = next((hook for hook in stops if isinstance(hook, StopAtStepHook)), None)
        with self._new_graph():
            spec, input_hooks = self._build(input_fn, ModeKeys.TRAIN, stop)
            self._warm_start()
            loss, hooks = None, [*input_hooks, *hooks, *stops]
            with training_session(spec, self._config, hooks, listeners) as session:
                while not session.should_stop():
                    _, loss = session.run([spec.train_op, spec.loss])
        if loss is None:
            logs.warning("Training with estimator made no steps. Perhaps input is empty or misspecified.")
        logs.info("Loss for final step: %s.", loss)
        return self

    # Using the trained model, which any process may do without the others

    def evaluate(
        self,
        input_fn: Any,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The metrics over `steps` batches or all the input, with `global_step` and the mean `loss`."""
        with job.alone(), self._new_graph():
            spec, input_hooks, prefix = self._build_restored(input_fn, ModeKeys.EVAL, checkpoint_path)
            hooks = [*input_hooks, *checked_hooks(hooks)]
            return self._evaluate(spec, spec.scaffold, hooks, steps, prefix, name)

    def _evaluate(
        self,
        spec: EstimatorSpec,
        scaffold: Scaffold,
        hooks: list[SessionRunHook],
        steps: int | None,
        prefix: str | None,
        name: str | None,
    ) -> dict[str, Any]:
        _check_positive("steps", steps)
        update, values = results.metric_ops(spec)
        hooks = [*hooks, *self._convert_eval_steps_to_hooks(steps), *spec.evaluation_hooks]
        config = self._config
        found = evaluate_once(
            prefix,
            config.evaluation_master,
            scaffold,
            update,
            None,
            values,
            None,
            hooks,
            config.session_config,
        )
        results.record(self.eval_dir(name), found, prefix)
        return found

    def predict(
        self,
        input_fn: Any,
        predict_keys: Any = None,
        hooks: Hooks = None,
        checkpoint_path: Any = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """The predictions for each example, or for each batch, until the input ends."""
        with job.alone(), self._new_graph() as graph:
            spec, input_hooks, prefix = self._build_restored(input_fn, ModeKeys.PREDICT, checkpoint_path)
            predictions = results.selected(spec.predictions, predict_keys)
            config = self._config
            creator = ChiefSessionCreator(spec.scaffold, config.master, config.session_config, None, prefix)
            session = MonitoredSession(creator, [*input_hooks, *checked_hooks(hooks), *spec.prediction_hooks])
        with session:
            while not session.should_stop():
                # Not across a yield, or the caller's ops would land in this graph.
                with job.alone(), graph.as_default():
                    batch = session.run(predictions)
                yield from results.examples(batch) if yield_single_examples else [batch]

    def _export_tag_sets(self) -> Sequence[Sequence[str]]:
        return [("serve",)]

    def export_saved_model(
        self,
        export_dir_base: Any,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
        checkpoint_path: Any = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        """Export the predictions to a new, numbered directory under `export_dir_base`, and give its path."""
        if experimental_mode != ModeKeys.PREDICT:
            raise NotImplementedError(
                f"graphlift exports the PREDICT mode only, and not {experimental_mode!r}."
            )
        arguments = export_dir_base, serving_input_receiver_fn, assets_extra, as_text, checkpoint_path
        return Estimator.export_savedmodel(self, *arguments, strip_default_attrs=True)

    def export_savedmodel(
        self,
        export_dir_base: Any,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
        checkpoint_path: Any = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """The older form of `export_saved_model`."""
        if serving_input_receiver_fn is None:
            raise ValueError("An input_receiver_fn must be defined.")
        if not job.writes():
            logs.info("The export is left to the chief.")
            return b""
        prefix = checkpoint_path or self.latest_checkpoint()
        if not prefix and self._warm_start_settings:
            prefix = loading.checkpoint_prefix(self._warm_start_settings.ckpt_to_initialize_from)
        if not prefix:
            raise ValueError(f"Couldn't find trained model at {self._model_dir}.")
        with job.alone(), self._new_graph():
            receiver = serving_input_receiver_fn()
            spec = self._call_model_fn(receiver.features, None, ModeKeys.PREDICT, self.config)
            with Session(config=self._config.session_config) as session:
                return exporting.export(
                    as_path(export_dir_base),
                    session,
                    receiver,
                    spec,
                    as_path(prefix),
                    tag_sets=self._export_tag_sets(),
                    assets_extra=assets_extra,
                    as_text=as_text,
                    strip_default_attrs=strip_default_attrs,
                )


def _load_global_step_from_checkpoint_dir(checkpoint_dir: Any) -> Any:
    prefix = latest_checkpoint(checkpoint_dir)
    reader = prefix and loading.NewCheckpointReader(prefix)
    return (
        reader.get_tensor(GraphKeys.GLOBAL_STEP) if reader and reader.has_tensor(GraphKeys.GLOBAL_STEP) else 0
    )
