"""What evaluation and prediction give: metrics, their records in event files, and single examples."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_tensor_proto

from graphlift.formats import errors, files
from graphlift.formats.events import summary_iterator
from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.metrics.means import mean
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.training.estimator.spec import LOSS_METRIC_KEY, EstimatorSpec
from graphlift.training.monitoring.recording import record_graph, scalar_summary
from graphlift.training.summary_writer import FileWriterCache


def metric_ops(spec: EstimatorSpec) -> tuple[Operation, dict[str, Any]]:
    """The op that counts one batch, and the values to fetch after the last."""
    for key in LOSS_METRIC_KEY, GraphKeys.GLOBAL_STEP:
        if key in spec.eval_metric_ops:
            raise ValueError(
                f'Metric with name "{key}" is not allowed, because Estimator already defines it.'
            )
    metrics = sorted({**spec.eval_metric_ops, LOSS_METRIC_KEY: mean(spec.loss)}.items())
    values = {key: value for key, (value, _) in metrics} | {GraphKeys.GLOBAL_STEP: get_global_step()}
    return group([update for _, (_, update) in metrics]), values


def _as_summary(key: str, value: Any) -> Summary:
    """A number, an array or a serialized Summary, under `key`. Anything else gives an empty one."""
    if isinstance(value, bytes):
        try:
            summary = Summary.FromString(value)
        except DecodeError:
            logs.warning("Skipping summary for %s, cannot parse string to Summary.", key)
            return Summary()
        for index, entry in enumerate(summary.value):
            entry.tag = f"{key}/{index}"
        return summary
    if isinstance(value, np.ndarray):
        return Summary(value=[{"tag": key, "node_name": key, "tensor": make_tensor_proto(value)}])
    if isinstance(value, np.integer | np.floating):
        return scalar_summary({key: value})
    logs.warning("Skipping summary for %s, must be a number, an array or a serialized Summary.", key)
    return Summary()


def record(directory: str, metrics: Mapping[str, Any], checkpoint: str | None) -> None:
    """Log an evaluation, and add it to the event file of `directory`."""
    step = metrics[GraphKeys.GLOBAL_STEP]
    shown = (f"{key} = {value!s}" for key, value in sorted(metrics.items()) if not isinstance(value, bytes))
    logs.info("Saving dict for global step %d: %s", step, ", ".join(shown))
    is_first = directory not in FileWriterCache._cache
    writer, summary = FileWriterCache.get(directory), Summary()
    if is_first:
        record_graph(get_default_graph(), None, None, writer)
    for key, value in metrics.items():
        if key != GraphKeys.GLOBAL_STEP and value is not None:
            summary.MergeFrom(_as_summary(key, value))
    writer.add_summary(summary, step)
    if checkpoint:
        logs.info("Saving 'checkpoint_path' summary for global step %d: %s", step, checkpoint)
        entry: Any = {"tag": "checkpoint_path", "tensor": make_tensor_proto(checkpoint)}
        writer.add_summary(Summary(value=[entry]), step)


def recorded(pattern: str) -> Iterator[tuple[int, dict[str, float]]]:
    """The step and the numbers of each evaluation in the event files that match."""
    try:
        paths = sorted(files.glob(pattern))
    except errors.NotFoundError:
        return
    for path in paths:
        try:
            for event in summary_iterator(path):
                numbers = {x.tag: x.simple_value for x in event.summary.value if x.HasField("simple_value")}
                if numbers:
                    yield event.step, numbers
        except errors.DataLossError as error:  # As a killed writer leaves it.
            logs.warning("The rest of %s is skipped: %s", path, error)


def read_eval_metrics(eval_dir: Any) -> dict[int, dict[str, float]]:
    """The recorded metrics of each global step, in the order of the steps."""
    by_step: dict[int, dict[str, float]] = {}
    for step, numbers in recorded(os.path.join(files.escape(eval_dir), "events.out.tfevents.*")):
        by_step.setdefault(step, {}).update(numbers)
    return dict(sorted(by_step.items()))


def selected(predictions: Any, keys: Any) -> Any:
    """Those of the predictions that `keys` holds; all if there are no keys."""
    if not keys:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError("predict_keys argument is not valid in case of non-dict predictions.")
    if chosen := {key: value for key, value in predictions.items() if key in keys}:
        return chosen
    raise ValueError(f"Expected to run at least one output from {list(predictions)}, provided {keys}.")


def examples(batch: Any) -> Iterator[Any]:
    """The rows of an array, or of a dictionary of arrays."""
    columns = batch if isinstance(batch, dict) else {"predictions": batch}
    lengths = {key: len(x) if isinstance(x, np.ndarray) else None for key, x in columns.items()}
    if None in lengths.values() or len(set(lengths.values())) > 1:
        raise ValueError(
            f"Batch length of predictions should be same, but the lengths are {lengths}. "
            "Pass yield_single_examples=False to get whole batches."
        )
    if isinstance(batch, dict):
        return (dict(zip(batch, row)) for row in zip(*batch.values()))
    return iter(batch)
