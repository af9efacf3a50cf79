"""Builds a model once for all shards, and gives the EstimatorSpec of the whole."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_collection_ref, get_default_graph
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape, size
from graphlift.frontend.ops.basic import placeholder
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.control.replicas import replicate
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys
from graphlift.training.monitoring.hooks import StopAtStepHook
from graphlift.training.tpu.batches import Batches
from graphlift.training.tpu.config import TPUConfig
from graphlift.training.tpu.running import HostCall, Ports, ShardsHook
from graphlift.training.tpu.spec import TPUEstimatorSpec, call_on_host
from graphlift.training.tpu.step_loop import StepLoop, device_sources, outside


def _as_tpu_spec(spec: Any) -> TPUEstimatorSpec:
    if isinstance(spec, TPUEstimatorSpec):
        return spec
    if spec.mode == ModeKeys.EVAL and spec.eval_metric_ops:
        raise RuntimeError(
            "estimator_spec used by TPU evaluation must have type `TPUEstimatorSpec`, whose eval_metrics "
            "see the tensors of all shards. Return one, or pass eval_on_tpu=False."
        )
    return TPUEstimatorSpec(
        spec.mode,
        spec.predictions or None if isinstance(spec.predictions, dict) else spec.predictions,
        spec.loss,
        spec.train_op,
        scaffold_fn=lambda: spec.scaffold,
        training_hooks=[*spec.training_chief_hooks, *spec.training_hooks],
        evaluation_hooks=spec.evaluation_hooks,
        prediction_hooks=spec.prediction_hooks,
    )


@dataclasses.dataclass
class ReplicatedModel:
    """`model(features, labels)` gives the spec of one shard."""

    model: Callable[[Any, Any], Any]
    mode: str
    batches: Batches
    config: TPUConfig

    def __post_init__(self) -> None:
        self._layout, self._ports = self.batches.layout, Ports(self.batches)

    def _call_model(self, inputs: Any, position: Any) -> TPUEstimatorSpec:
        scopes = get_default_graph().scopes
        with scopes.changed(step=scopes.region):
            spec = _as_tpu_spec(self.model(*self.batches.pack([gather(x, position) for x in inputs])))
        checked = EstimatorSpec(self.mode, spec.predictions, spec.loss, spec.train_op)
        self._spec = spec._replace(loss=checked.loss)
        return self._spec

    def _joined(self, rows: Tensor, each: int | None = None) -> Tensor:
        """The shards' tensors as one batch, to which each gives `each` rows if that is said."""
        known, count = rows.static.shape, self._layout.shards
        if self._layout.broadcasts:
            return rows[0]
        if known is not None and len(known) == 1:
            return rows
        sizes = shape(rows)
        joined = reshape(rows, concat([[count * (each or sizes[1])], sizes[2:]], 0))
        joined.set_shape(known and (known[1] and count * known[1], *known[2:]))
        return joined

    def _replicate(self, function: Callable[..., Any]) -> Any:
        results = replicate(function, self._ports.inputs, self._layout.shards, "shards")
        summaries = get_collection_ref(GraphKeys.SUMMARIES)
        summaries[:] = map(outside, summaries)
        return results

    def training(self, stop: StopAtStepHook | None) -> tuple[EstimatorSpec, ShardsHook]:
        """A run is a loop of steps, and its loss is the first shard's in the last of them."""
        ports = self._ports
        sent: list[Tensor] = []

        def steps(*inputs: Tensor) -> Any:
            loop = StepLoop(ports.count, size(ports.room))
            with get_default_graph().building(loop.body):
                spec = self._call_model(inputs, ports.first + loop.turn)
                loss = convert_to_tensor(spec.loss)
                sent.extend(map(convert_to_tensor, nest.flatten(spec.host_call[1]) if spec.host_call else ()))
            summaries = get_collection_ref(GraphKeys.SUMMARIES)
            described = [x for entry in summaries for x in device_sources(entry, loop.body)]
            turns, records = loop.close(spec.train_op, sent, [loss, *described])
            return turns, loss, records

        turns, losses, records = self._replicate(steps)
        spec, host_call = self._spec, None
        if spec.host_call:
            rows = [placeholder(x.dtype, shapes.join((self._layout.shards,), x.static.shape)) for x in sent]
            function, tensors = spec.host_call
            ops = call_on_host(function, nest.pack_sequence_as(tensors, list(map(self._joined, rows))))
            host_call = HostCall(
                ops, dict(zip(rows, records)), self.config.experimental_host_call_every_n_steps
            )
        whole = spec._replace(
            predictions=None, loss=losses[0], train_op=no_op(), eval_metrics=None, host_call=None
        )
        iterations = self.config.iterations_per_loop
        hook = ShardsHook(self.batches, ports, turns.op, [turns, losses], iterations, stop, host_call)
        return whole.as_estimator_spec(), hook

    def inference(self) -> tuple[EstimatorSpec, ShardsHook]:
        """A run is one step of evaluation, whose loss is the first shard's, or of prediction."""
        evaluating = self.mode == ModeKeys.EVAL

        def step(*inputs: Tensor) -> Any:
            spec = self._call_model(inputs, 0)
            calls = {"host_call": spec.host_call, "eval_metrics": spec.eval_metrics if evaluating else None}
            sent = {name: call[1] for name, call in calls.items() if call}
            return spec.loss if evaluating else spec.predictions, sent

        main, sent = results = self._replicate(step)
        parts: dict[str, Any] = dict.fromkeys(
            ["predictions", "loss", "train_op", "eval_metrics", "export_outputs"]
        )
        for name, tensors in sent.items():
            parts[name] = getattr(self._spec, name)[0], nest.map_structure(self._joined, tensors)
        if evaluating:
            parts["loss"] = main[0]
        else:
            parts["predictions"] = nest.map_structure(self._unpadded, main)
        outputs = nest.flatten(results)
        hook = ShardsHook(self.batches, self._ports, outputs[0].op, outputs)
        return self._spec._replace(**parts).as_estimator_spec(), hook

    def _unpadded(self, rows: Tensor) -> Tensor:
        each, known = self.batches.padded_rows, rows.static.shape
        if known is not None and known[1:2] not in ((each,), (None,)):
            name = rows.op.attrs["body"].results[rows.value_index].name
            raise ValueError(
                f"A prediction must have a row for each of a shard's {each} examples, "
                f"but '{name}' has the shape {list(known[1:])}"
            )
        return gather(self._joined(rows, each), self._ports.real)
