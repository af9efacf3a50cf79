"""The input modes: how often the input function is called, and which rows of its batches each shard gets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import nest
from graphlift.frontend.graph.composites import Composite
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.basic import identity
from graphlift.runtime.hosts import job
from graphlift.training.estimator.sources import Source
from graphlift.training.estimator.spec import ModeKeys
from graphlift.training.tpu.config import InputPipelineConfig as Modes
from graphlift.training.tpu.config import TPUConfig
from graphlift.training.tpu.shards import TPUContext


@dataclass(frozen=True)
class Layout:
    """The shards of one call of train, evaluate or predict, and their input mode."""

    shards: int
    batch_size: int
    input_mode: int
    hosts: int
    host: int

    @classmethod
    def choose(cls, config: TPUConfig, mode: str, shards: int, batch_size: int) -> Layout:
        hosts, chosen = job.count(), config.per_host_input_for_training
        if mode != ModeKeys.TRAIN:
            if config.eval_training_input_configuration == Modes.SLICED:
                chosen = Modes.SLICED
            elif chosen == Modes.PER_SHARD_V1:
                chosen = Modes.PER_HOST_V1
        if shards % hosts:
            raise ValueError(f"num_shards {shards} must be divisible by the number of hosts {hosts}")
        if batch_size % shards and chosen != Modes.BROADCAST:
            name = "predict" if mode == ModeKeys.PREDICT else mode
            raise ValueError(
                f"{name} batch size {batch_size} must be divisible by number of replicas {shards}: "
                f"change {name}_batch_size, or the num_shards of TPUConfig."
            )
        return cls(shards, batch_size, chosen, hosts, job.index())

    @property
    def local(self) -> int:
        """The number of this host's shards."""
        return self.shards // self.hosts

    @property
    def broadcasts(self) -> bool:
        return self.input_mode == Modes.BROADCAST

    @property
    def pieces(self) -> int:
        """Among how many shards one batch of the input function is divided."""
        return {Modes.PER_HOST_V1: self.local, Modes.SLICED: self.shards}.get(self.input_mode, 1)

    @property
    def model_batch_size(self) -> int:
        return self.batch_size if self.broadcasts else self.batch_size // self.shards

    @property
    def input_batch_size(self) -> int:
        return self.model_batch_size * self.pieces

    def context(self, call: tuple[int, int] | None = None) -> TPUContext:
        return TPUContext(self.shards, self.hosts, self.host, call)

    def input_contexts(self) -> list[TPUContext]:
        """One for each time that this host calls the input function."""
        if self.input_mode == Modes.PER_SHARD_V1:
            return [self.context((self.host * self.local + i, self.shards)) for i in range(self.local)]
        is_shared = self.input_mode in (Modes.BROADCAST, Modes.SLICED)
        return [self.context((0, 1) if is_shared else (self.host, self.hosts))]


@dataclass(frozen=True)
class Step:
    """The input of one step."""

    arrays: list[np.ndarray]
    """Each has a row for every shard of this host."""
    real: np.ndarray | None = None
    """For prediction, the positions in the whole batch that are not padding."""


def _leaves(batch: tuple[Any, Any]) -> dict[str, Tensor | None]:
    """The parts of the features and labels, by name."""
    found: dict[str, Tensor | None] = {}
    for path, value in nest.flatten_with_tuple_paths(batch):
        name = ("features", "labels")[path[0]] + "".join(f"[{key!r}]" for key in path[1:])
        if isinstance(value, Composite):
            raise TypeError(f"Shards take dense tensors only, but {name} is a {type(value).__name__}.")
        found[name] = None if value is None else convert_to_tensor(value)
    return found


def _axes(batch_axis: Any, batch: tuple[Any, Any]) -> list[int]:
    """An axis for each leaf, from one for all, one each for the features and labels, or one for each."""
    counts, given = [len(nest.flatten(part)) for part in batch], [x or 0 for x in nest.flatten(batch_axis)]
    if len(given) == 1 or (len(given) == 2 and (counts[0] != 2 or batch[1] is not None)):
        return given[:1] * counts[0] + given[-1:] * counts[1]
    if batch[1] is None:  # Prediction drops the labels.
        given = [*given[: counts[0]], 0]
    if len(given) != sum(counts):
        raise ValueError(f"batch_axis {batch_axis} must have an axis for each of {list(_leaves(batch))}")
    return given


class Batches:
    """Reads the sources of this host, and divides their batches among its shards."""

    def __init__(self, layout: Layout, sources: Sequence[Source], batch_axis: Any, pads: bool) -> None:
        self.layout, self._pads = layout, pads
        taken = [source.take() for source in sources]
        found = list(map(_leaves, taken))
        self._structure, self._leaves = taken[0], found[0]
        axes = _axes(batch_axis if layout.input_mode == Modes.PER_HOST_V1 else None, taken[0])
        self._fed = {name: x for name, x in found[0].items() if x is not None and not x.dtype.on_host}
        self._axes = {name: axis for name, axis in zip(self._leaves, axes) if name in self._fed}
        self._fetches = [[each[name] for name in self._fed] for each in found]
        self._fetches *= layout.local if layout.input_mode == Modes.PER_HOST_V2 else 1
        known = [x.static.shape[self._axes[name]] for name, x in self._fed.items() if pads and x.static.shape]
        self._padded_size = next(filter(None, known), layout.input_batch_size)
        self.operands = [(x.dtype.base_dtype, self._shard_shape(name)) for name, x in self._fed.items()]
        """The type and the shape of each tensor that a shard is fed."""

    @property
    def padded_rows(self) -> int:
        """The size of a shard's batch in prediction."""
        return self._padded_size // self.layout.pieces

    def _indivisible(self, name: str, shape: Sequence[int | None]) -> str | None:
        axis, pieces = self._axes[name], self.layout.pieces
        if (pieces > 1 or self._pads) and (axis >= len(shape) or (shape[axis] or 0) % pieces):
            return (
                f"{name} has the shape {list(shape)}, whose axis {axis} does not divide among {pieces} "
                'shards. Batch by params["batch_size"], with drop_remainder=True.'
            )
        return None

    def _shard_shape(self, name: str) -> Shape:
        if (shape := self._fed[name].static.shape) is None:
            return None
        if problem := self._indivisible(name, shape):
            raise ValueError(problem)
        sizes = [
            self._padded_size if self._pads and i == self._axes[name] else n for i, n in enumerate(shape)
        ]
        return tuple(
            n and n // self.layout.pieces if i == self._axes[name] else n for i, n in enumerate(sizes)
        )

    def pack(self, own: Sequence[Tensor]) -> tuple[Any, Any]:
        """The features and labels of a shard. Strings stay behind, and a shard that needs one is refused."""
        fed = dict(zip(self._fed, own))
        parts = [fed.get(name, x if x is None else identity(x)) for name, x in self._leaves.items()]
        return nest.pack_sequence_as(self._structure, parts)

    def read(self, run: Callable[[Any], Any]) -> Step:
        """The next step's input. Raises OutOfRangeError at the end."""
        batches = []
        for fetches in self._fetches:
            try:
                batches.append(list(map(np.asarray, run(fetches))))
            except errors.OutOfRangeError:
                if not (self._pads and batches):
                    raise
                break
        real = self._pad(batches) if self._pads else None
        return Step([self._divide(name, column) for name, column in zip(self._fed, zip(*batches))], real)

    def _pad(self, batches: list[list[np.ndarray]]) -> np.ndarray:
        """Fill up a step with zeros, in place."""
        size, axes, real = self._padded_size, list(self._axes.values()), []
        for index, batch in enumerate(batches):
            rows = {name: x.shape[axis] for name, x, axis in zip(self._fed, batch, axes)}
            if len(counts := set(rows.values())) != 1 or max(counts) > size:
                problem = f"The features must have one batch size, of at most {size}, but have {rows}"
                raise errors.InvalidArgumentError(None, None, problem)
            real.append(index * size + np.arange(count := counts.pop()))
            batch[:] = [
                np.pad(x, [(0, (size - count) * (i == axis)) for i in range(x.ndim)])
                for x, axis in zip(batch, axes)
            ]
        batches += [list(map(np.zeros_like, batches[0]))] * (len(self._fetches) - len(batches))
        return np.concatenate(real)

    def _divide(self, name: str, batches: Sequence[np.ndarray]) -> np.ndarray:
        layout, shapes = self.layout, sorted({x.shape for x in batches})
        problem = self._indivisible(name, shapes[0])
        if len(shapes) > 1:
            problem = f"The shards' {name} have different shapes: {shapes}. Batch with drop_remainder=True."
        if problem:
            raise errors.InvalidArgumentError(None, None, problem)
        if layout.pieces == 1:
            return np.stack(list(batches) * (layout.local // len(batches)))
        first = layout.host * layout.local if layout.input_mode == Modes.SLICED else 0
        return np.stack(np.split(batches[0], layout.pieces, self._axes[name])[first : first + layout.local])
