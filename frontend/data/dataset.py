"""Dataset: a sequence of elements, described in the graph by a source and its transformations."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from graphlift.frontend import dtypes
from graphlift.frontend.data import functions, iterators, nest, ops, padding, specs
from graphlift.frontend.data.functions import Function
from graphlift.frontend.data.options import Options
from graphlift.frontend.data.specs import DatasetSpec, TensorSpec
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import constant_value, constant_value_as_shape, convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.array.shaping import size as size_of
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.math.elementwise import maximum
from graphlift.frontend.ops.random import get_seed
from graphlift.frontend.ops.strings.files import matching_files

AUTOTUNE = -1
INT64_MAX = 2**63 - 1
SCALAR_INT64 = TensorSpec([], dtypes.int64)


def as_int64(value: TensorLike, name: str, default: int | None = None) -> Tensor:
    return convert_to_tensor(default if value is None else value, dtypes.int64, name)


def seeds(seed: TensorLike) -> list[Tensor]:
    """The two seeds of a random dataset, from the graph's seed and its own. Two zeros mean unseeded."""
    if isinstance(seed, Tensor):
        first, second = get_seed(1)[0], as_int64(seed, "seed2")
        return [as_int64(first or INT64_MAX, "seed"), second]
    return [as_int64(value, "seed", 0) for value in get_seed(seed)]


def _static_batch_size(batch_size: Tensor, drop_remainder: TensorLike) -> int | None:
    size = constant_value(batch_size) if constant_value(drop_remainder) else None
    return None if size is None or size.ndim or size < 0 else int(size)


class Dataset(specs.HasElements):
    """A sequence of elements, each a nest of tuples and dictionaries of tensors, sparse tensors or datasets.

    Every `num_parallel_calls` is a hint, and the order of the elements does not depend on it.
    """

    def __init__(self, variant_tensor: Tensor, element_spec: Any, inputs: Iterable[Dataset] = ()) -> None:
        self._variant_tensor, self.element_spec = variant_tensor, element_spec
        self._graph = variant_tensor.graph
        self._input_datasets = list(inputs)
        given = [dataset._options for dataset in self._input_datasets if dataset._options is not None]
        self._options: Options | None = functools.reduce(Options.merge, given) if given else None

    def _then(self, stage: OpBuilder, *operands: Any, spec: Any = None, **attrs: Any) -> Dataset:
        variant = stage(self._variant_tensor, *operands, **attrs)
        return Dataset(variant, self.element_spec if spec is None else spec, [self])

    def _inputs(self) -> list[Dataset]:
        return self._input_datasets

    def _function(self, function: Callable[..., Any], label: str) -> Function:
        return Function(self._graph, function, self.element_spec, label)

    def __iter__(self) -> NoReturn:
        raise RuntimeError("A Dataset is not iterable in a graph: use tf.data.make_one_shot_iterator.")

    def __repr__(self) -> str:
        shapes = str(nest.map_structure(str, self.output_shapes)).replace("'", "")
        return f"<{type(self).__name__} shapes: {shapes}, types: {self.output_types!r}>"

    # Sources

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """A dataset of one element."""
        with name_scope("normalize_element"):
            components, spec = specs.to_tensors(tensors)
        return Dataset(ops.Tensors(components), spec)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """A dataset whose element `i` holds row `i` of each of the tensors, or is dataset `i` of a list."""
        if isinstance(tensors, list) and tensors and all(isinstance(x, Dataset) for x in tensors):
            singles = list(map(Dataset.from_tensors, tensors))
            variant = ops.DirectedInterleave(
                Dataset.range(len(singles))._variant_tensor, [x._variant_tensor for x in singles]
            )
            return Dataset(variant, functools.reduce(specs.common, (x.element_spec for x in singles)))
        with name_scope("normalize_element"):
            components, spec = specs.to_tensors(tensors)
        rows = nest.map_structure(lambda part: part._unbatch(), spec)
        return Dataset(ops.TensorSlice(components), rows)

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: SparseTensor) -> Dataset:
        """The indices, values and dense shape of each row of a SparseTensor."""
        if not isinstance(sparse_tensor, SparseTensor):
            raise TypeError("`sparse_tensor` must be a `tf.SparseTensor` object.")
        return Dataset.from_tensor_slices(sparse_tensor).map(SparseTensor._components)

    @staticmethod
    def from_generator(
        generator: Callable[..., Any], output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> Dataset:
        """The items of `generator(*args)`, called anew for each pass. It is not saved with the graph."""
        if not callable(generator):
            raise TypeError("`generator` must be callable.")
        spec, token = specs.from_legacy(output_types, output_shapes), uuid.uuid4().hex
        variant = ops.Generator(() if args is None else args, token=token, **specs.as_attrs(spec))
        variant.graph.attachments[token] = generator, output_types
        return Dataset(variant, spec)

    @staticmethod
    def range(*args: TensorLike) -> Dataset:
        """The int64 numbers that Python's `range` gives for the same arguments."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Invalid arguments to RangeDataset: {args}")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)
        return Dataset(ops.Range(*map(as_int64, bounds, ("start", "stop", "step"))), SCALAR_INT64)

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """Elements nested like `datasets`, with one from each, until the shortest ends."""
        parts = nest.flatten(datasets)
        if not all(isinstance(part, Dataset) for part in parts):
            raise TypeError(
                "The argument to `Dataset.zip()` must be a nested structure of datasets: "
                "tuples and dictionaries, but not lists."
            )
        spec = nest.pack_sequence_as(datasets, [part.element_spec for part in parts])
        return Dataset(ops.Zip([part._variant_tensor for part in parts]), spec, parts)

    @staticmethod
    def list_files(file_pattern: TensorLike, shuffle: bool | None = None, seed: TensorLike = None) -> Dataset:
        """The names of the files that match a pattern or several, shuffled unless `shuffle` is False."""
        with name_scope("list_files"):
            pattern = convert_to_tensor(file_pattern, dtypes.string, "file_pattern")
            names = matching_files(pattern)
            found = size_of(names)
            with get_default_graph().control_dependencies(
                [Assert(found > 0, ["No files matched pattern:", pattern])]
            ):
                dataset = Dataset.from_tensor_slices(identity(names))
            if shuffle is None or shuffle:
                return dataset.shuffle(maximum(cast(found, dtypes.int64), 1), seed)
            return dataset

    # Choosing and ordering elements

    def concatenate(self, dataset: Dataset) -> Dataset:
        """These elements, and then those of `dataset`."""
        problem = "Two datasets to concatenate have different types"
        spec = specs.common(self.element_spec, specs.get_structure(dataset), problem)
        return Dataset(ops.Concatenate(self._variant_tensor, dataset._variant_tensor), spec, [self, dataset])

    def repeat(self, count: TensorLike = None) -> Dataset:
        """`count` passes over the elements; without end if it is None or negative."""
        return self._then(ops.Repeat, as_int64(count, "count", -1))

    def take(self, count: TensorLike) -> Dataset:
        """The first `count` elements; all if it is negative."""
        return self._then(ops.Take, as_int64(count, "count"))

    def skip(self, count: TensorLike) -> Dataset:
        """All but the first `count` elements; none if it is negative."""
        return self._then(ops.Skip, as_int64(count, "count"))

    def shard(self, num_shards: TensorLike, index: TensorLike) -> Dataset:
        """The elements whose position is `index` modulo `num_shards`."""
        return self._then(ops.Shard, as_int64(num_shards, "num_shards"), as_int64(index, "index"))

    def shuffle(
        self, buffer_size: TensorLike, seed: TensorLike = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        """Each element is drawn at random from a buffer of the next `buffer_size`."""
        size = as_int64(buffer_size, "buffer_size")
        return self._then(ops.Shuffle, size, *seeds(seed), reshuffle_each_iteration=reshuffle_each_iteration)

    def cache(self, filename: TensorLike = "") -> Dataset:
        """Keep the first whole pass, in memory or in files that start with `filename`, and replay it."""
        return self._then(ops.Cache, filename)

    def prefetch(self, buffer_size: TensorLike) -> Dataset:
        """Compute up to `buffer_size` elements ahead, in another thread."""
        return self._then(ops.Prefetch, as_int64(buffer_size, "buffer_size", AUTOTUNE))

    def enumerate(self, start: TensorLike = 0) -> Dataset:
        """Pairs of a count from `start` and an element."""
        return Dataset.zip((Dataset.range(start, INT64_MAX), self))

    # Batches

    def _batched_spec(self, size: int | None) -> Any:
        return nest.map_structure(lambda part: part._batch(size), self.element_spec)

    def batch(self, batch_size: TensorLike, drop_remainder: TensorLike = False) -> Dataset:
        """Stack each `batch_size` elements into one. The last batch may be short, unless it is dropped."""
        size = as_int64(batch_size, "batch_size")
        spec = self._batched_spec(_static_batch_size(size, drop_remainder))
        return self._then(ops.Batch, size, drop_remainder, spec=spec)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """`batch`, after padding each axis to its size in `padded_shapes`, or if None to the longest."""
        own, parts = self.element_spec, nest.flatten(self.element_spec)
        if not all(isinstance(part, TensorSpec) for part in parts):
            raise TypeError("Batching of padded sparse tensors or datasets is not supported")
        size = as_int64(batch_size, "batch_size")
        shapes = list(map(padding.padded_shape, nest.flatten_up_to(own, padded_shapes), parts))
        given = [None] * len(parts) if padding_values is None else nest.flatten_up_to(own, padding_values)
        rows = _static_batch_size(size, drop_remainder)
        padded = [p._reshaped(constant_value_as_shape(s))._batch(rows) for p, s in zip(parts, shapes)]
        values = list(map(padding.padding_value, given, parts))
        spec = nest.pack_sequence_as(own, padded)
        return self._then(ops.PaddedBatch, size, drop_remainder, shapes, values, spec=spec)

    def unbatch(self) -> Dataset:
        """The rows of each element."""
        return self._then(
            ops.Unbatch, spec=nest.map_structure(lambda part: part._unbatch(), self.element_spec)
        )

    def window(
        self,
        size: TensorLike,
        shift: TensorLike = None,
        stride: TensorLike = 1,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """Windows of `size` elements `stride` apart, one every `shift`. Each component is a dataset."""
        sizes = map(as_int64, (size, size if shift is None else shift, stride), ("size", "shift", "stride"))
        spec = nest.map_structure(DatasetSpec, self.element_spec)
        return self._then(ops.Window, *sizes, drop_remainder, spec=spec)

    # Functions of elements

    def map(self, map_func: Callable[..., Any], num_parallel_calls: TensorLike = None) -> Dataset:
        """What `map_func` returns for each element."""
        f = self._function(map_func, "map")
        return self._then(ops.Map, spec=f.spec, **functions.arguments(f=f))

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """The elements for which `predicate` returns true."""
        f = self._function(predicate, "filter").expect_scalar(dtypes.bool)
        return self._then(ops.Filter, **functions.arguments(f=f))

    map_with_legacy_function = map
    filter_with_legacy_function = filter

    def flat_map(self, map_func: Callable[..., Dataset]) -> Dataset:
        """The elements of the datasets that `map_func` returns, one dataset after another."""
        f = self._function(map_func, "flat_map")
        return self._then(ops.FlatMap, spec=f.inner_spec(), **functions.arguments(f=f))

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: TensorLike = AUTOTUNE,
        block_length: TensorLike = 1,
        num_parallel_calls: TensorLike = None,
    ) -> Dataset:
        """`flat_map` with `cycle_length` datasets open, which give `block_length` elements each in turn."""
        f = self._function(map_func, "interleave")
        lengths = as_int64(cycle_length, "cycle_length"), as_int64(block_length, "block_length")
        attrs = functions.arguments(f=f) | {"parallel": num_parallel_calls is not None}
        return self._then(ops.Interleave, *lengths, spec=f.inner_spec(), **attrs)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """The state after `state = reduce_func(state, element)` for every element."""
        state, spec = specs.to_tensors(initial_state)
        f, spec = functions.with_state(self._graph, reduce_func, spec, self.element_spec, "reduce")
        results = ops.Reduce(self._variant_tensor, state, **functions.arguments(f=f), **specs.as_attrs(spec))
        return specs.from_tensors(spec, results)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`."""
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset, but it returned {dataset!r}.")
        return dataset

    # Options and iterators

    def options(self) -> Options:
        """The options of this dataset and of its inputs."""
        return Options().merge(self._options or Options())

    def with_options(self, options: Options) -> Dataset:
        """The same elements, with these options too."""
        dataset = Dataset(self._variant_tensor, self.element_spec, [self])
        dataset._options = self.options().merge(options)
        return dataset

    def make_one_shot_iterator(self) -> iterators.Iterator:
        """An iterator that needs no initializer."""
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        """An iterator that starts, or starts again, when its `initializer` is run."""
        return iterators.make_initializable_iterator(self, shared_name)


DatasetSpec.value_type = Dataset
specs.COMPOSITES[Dataset] = lambda dataset: DatasetSpec(dataset.element_spec)
