"""The producers at the head of a queue pipeline, which go through their input epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import Composite
from graphlift.frontend.graph.convert import constant, convert_n_to_tensor, convert_to_tensor, is_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.basic import cast, identity, identity_n
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.queues import FIFOQueue
from graphlift.frontend.ops.random import random_shuffle
from graphlift.frontend.ops.state import count_up_to
from graphlift.frontend.ops.strings.files import matching_files
from graphlift.frontend.variables.variable import Variable
from graphlift.training.queue_runner import QueueRunner, add_queue_runner

_LOCAL: dict[str, Any] = {"trainable": False, "collections": [GraphKeys.LOCAL_VARIABLES]}


def match_filenames_once(pattern: TensorLike, name: str | None = None) -> Variable:
    """A local variable that is initialized to the names of the files that match."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return Variable(matching_files(pattern), validate_shape=False, name=scope, **_LOCAL)  # type: ignore[abstract]


def limit_epochs(tensor: TensorLike, num_epochs: int | None = None, name: str | None = None) -> Any:
    """`tensor`, `num_epochs` times as a local variable counts them; then OutOfRangeError."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = Variable(constant(0, dtypes.int64), name="epochs", **_LOCAL)  # type: ignore[abstract]
        with control_dependencies([count_up_to(epochs, num_epochs)]):
            if isinstance(tensor, Composite):
                return identity(tensor, name=scope)
            # This hides a constant, from which TensorFlow infers no size for `dynamic_pad` to pad to.
            return identity_n([tensor], name=scope)[0]


def input_producer(
    input_tensor: TensorLike,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> FIFOQueue:
    """A queue that a runner fills with the rows of a tensor, in a new order each epoch if `shuffle`."""
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(element_shape)
        if not shape.is_fully_defined():
            raise ValueError(
                "Either `input_tensor` must have a fully defined shape or `element_shape` must be specified"
            )
        rows = limit_epochs(random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [shape], shared_name=shared_name, name=scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summary.scalar(summary_name, cast(queue.size(), dtypes.float32) * (1 / capacity))
        return queue


def string_input_producer(
    string_tensor: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> FIFOQueue:
    """A queue of strings, usually the file names for a reader."""
    problem = "string_input_producer requires a non-null input tensor"
    if not is_tensor(string_tensor) and not len(string_tensor):
        raise ValueError(problem)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        with control_dependencies([Assert(shaping.size(strings) > 0, [problem])]):
            strings = identity(strings)
        fullness = f"fraction_of_{capacity}_full"
        return input_producer(
            strings, [], num_epochs, shuffle, seed, capacity, shared_name, fullness, scope, cancel_op
        )


def range_input_producer(
    limit: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the integers from 0 up to `limit`."""
    with name_scope(name, "input_producer", [limit]) as scope:
        numbers, fullness = sequences.range(limit), f"fraction_of_{capacity}_full"
        return input_producer(numbers, [], num_epochs, shuffle, seed, capacity, shared_name, fullness, scope)


def slice_input_producer(
    tensor_list: Sequence[TensorLike],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """At each run, the same next row of each tensor."""
    with name_scope(name, "input_producer", list(tensor_list)):
        tensors = convert_n_to_tensor(list(tensor_list))
        if not tensors:
            raise ValueError("Expected at least one tensor in slice_input_producer().")
        count = shaping.shape(tensors[0])[0]
        index = range_input_producer(count, num_epochs, shuffle, seed, capacity, shared_name).dequeue()
        return [gather(tensor, index) for tensor in tensors]
