"""The transformations for `Dataset.apply`, and the further sources, of `experimental` and `contrib.data`.

Counts of parallel calls, `sloppy`, buffer sizes and devices are hints with no effect on results.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.data import functions, nest, ops, specs
from graphlift.frontend.data.dataset import INT64_MAX, SCALAR_INT64, Dataset, as_int64, seeds
from graphlift.frontend.data.functions import Function
from graphlift.frontend.data.specs import DatasetSpec, SparseTensorSpec, TensorSpec
from graphlift.frontend.graph.convert import constant_value_as_shape, convert_to_tensor
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array.gathering import gather, one_hot
from graphlift.frontend.ops.array.shaping import size as size_of
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math.elementwise import div_no_nan
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_sum
from graphlift.frontend.tensor_shape import TensorShape

Transformation = Callable[[Dataset], Dataset]
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2
_PRIOR_COUNT = 10


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: TensorLike,
    num_parallel_batches: TensorLike = None,
    drop_remainder: TensorLike = False,
    num_parallel_calls: TensorLike = None,
) -> Transformation:
    """`map`, and then `batch`. Unlike that of `map`, the function cannot end the dataset."""
    renamed("num_parallel_calls", num_parallel_calls, "num_parallel_batches", num_parallel_batches)

    def apply(dataset: Dataset) -> Dataset:
        f = dataset._function(map_func, "map")
        mapped = dataset._then(ops.Map, spec=f.spec, preserve_cardinality=True, **functions.arguments(f=f))
        return mapped.batch(batch_size, drop_remainder)

    return apply


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: TensorLike,
    block_length: TensorLike = 1,
    sloppy: TensorLike = False,
    buffer_output_elements: TensorLike = None,
    prefetch_input_elements: TensorLike = None,
) -> Transformation:
    """`interleave`."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, cycle_length)


def sloppy_interleave(
    map_func: Callable[..., Dataset], cycle_length: TensorLike, block_length: TensorLike = 1
) -> Transformation:
    """`interleave`."""
    return parallel_interleave(map_func, cycle_length, block_length)


def shuffle_and_repeat(
    buffer_size: TensorLike, count: TensorLike = None, seed: TensorLike = None
) -> Transformation:
    """`shuffle`, anew for each pass, and then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def batch_and_drop_remainder(batch_size: TensorLike) -> Transformation:
    """`batch`, without a short last batch."""
    return lambda dataset: dataset.batch(batch_size, True)


def padded_batch_and_drop_remainder(
    batch_size: TensorLike, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    """`padded_batch`, without a short last batch."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def unbatch() -> Transformation:
    """`unbatch`."""
    return Dataset.unbatch


def enumerate_dataset(start: TensorLike = 0) -> Transformation:
    """`enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def prefetch_to_device(device: str, buffer_size: TensorLike = None) -> Transformation:
    """`prefetch`. The elements go to the device when a step takes them."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """The same elements. They go to the device when a step takes them."""
    return lambda dataset: dataset


def ignore_errors() -> Transformation:
    """Leave out the elements that fail."""
    return lambda dataset: dataset._then(ops.IgnoreErrors)


def unique() -> Transformation:
    """Leave out each integer or string that has come before."""

    def apply(dataset: Dataset) -> Dataset:
        if dataset.output_types not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError("`unique()` needs elements of a single `tf.int32`, `tf.int64` or `tf.string`.")
        return dataset._then(ops.Unique)

    return apply


def take_while(predicate: Callable[..., Any]) -> Transformation:
    """The elements before the first for which `predicate` returns false."""

    def apply(dataset: Dataset) -> Dataset:
        f = dataset._function(predicate, "take_while").expect_scalar(dtypes.bool)
        return dataset._then(ops.TakeWhile, **functions.arguments(f=f))

    return apply


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    """The outputs of `state, output = scan_func(state, element)`."""

    def new_state(returned: Any) -> Any:
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise TypeError(
                "The scan function must return a pair comprising the new state and the output value."
            )
        return returned[0]

    def apply(dataset: Dataset) -> Dataset:
        state, spec = specs.to_tensors(initial_state)
        f, _ = functions.with_state(dataset._graph, scan_func, spec, dataset.element_spec, "scan", new_state)
        return dataset._then(ops.Scan, state, spec=f.spec[1], **functions.arguments(f=f))

    return apply


def dense_to_sparse_batch(batch_size: TensorLike, row_shape: Any) -> Transformation:
    """Batch tensors of different sizes, each within `row_shape`, into a SparseTensor."""

    def apply(dataset: Dataset) -> Dataset:
        if not isinstance(dataset.element_spec, TensorSpec):
            raise TypeError(f"dense_to_sparse_batch needs elements of one tensor, not {dataset.element_spec}")
        sizes = row_shape
        if not isinstance(sizes, Tensor):
            sizes = np.array(
                [-1 if size is None else size for size in TensorShape(sizes).as_list()], np.int64
            )
        sizes = as_int64(sizes, "row_shape")
        spec = SparseTensorSpec(constant_value_as_shape(sizes), dataset.output_types)._batch(None)
        return dataset._then(ops.DenseToSparseBatch, as_int64(batch_size, "batch_size"), sizes, spec=spec)

    return apply


def sliding_window_batch(
    window_size: TensorLike,
    stride: TensorLike = None,
    window_shift: TensorLike = None,
    window_stride: TensorLike = 1,
) -> Transformation:
    """Each full window, stacked into one element."""
    shift = renamed("window_shift", window_shift, "stride", stride)

    def apply(dataset: Dataset) -> Dataset:
        windows = dataset.window(window_size, 1 if shift is None else shift, window_stride, True)
        # Numbering the windows keeps a tuple from being spread over the function's parameters.
        return windows.enumerate().flat_map(lambda _, window: Dataset.zip(window).batch(window_size))

    return apply


def _key_function(dataset: Dataset, key_func: Callable[..., Any]) -> Function:
    def key(*element: Any) -> Tensor:
        return convert_to_tensor(key_func(*element), preferred_dtype=dtypes.int64)

    return dataset._function(key, "key_func").expect_scalar(dtypes.int64)


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: TensorLike = None,
    window_size_func: Callable[[Tensor], Any] | None = None,
) -> Transformation:
    """Gather elements by key, and give the elements of `reduce_func(key, window)` for each window."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")

    def size(key: Tensor) -> Tensor:
        return as_int64(window_size if window_size_func is None else window_size_func(key), "window_size")

    def apply(dataset: Dataset) -> Dataset:
        graph, window = dataset._graph, DatasetSpec(dataset.element_spec)
        reducing = Function(graph, reduce_func, (SCALAR_INT64, window), "reduce_func")
        arguments = functions.arguments(
            key_func=_key_function(dataset, key_func),
            reduce_func=reducing,
            window_size_func=Function(graph, size, SCALAR_INT64, "window_size_func").expect_scalar(
                dtypes.int64
            ),
        )
        return dataset._then(ops.GroupByWindow, spec=reducing.inner_spec(), **arguments)

    return apply


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """Padded batches of elements of similar length. Bucket `i` takes the lengths below boundary `i`."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")
    boundaries, batch_sizes = np.array(bucket_boundaries, np.int64), np.array(bucket_batch_sizes, np.int64)

    def bucket_of(*element: Any) -> Tensor:
        length = cast(element_length_func(*element), dtypes.int64)
        return reduce_sum(cast(length >= boundaries, dtypes.int64))

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        size = gather(batch_sizes, bucket)
        if no_padding:
            return window.batch(size, drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:
            problem = "When pad_to_bucket_boundary=True, elements must have length < max(bucket_boundaries)."
            bounded = with_dependencies([Assert(bucket < len(boundaries), [problem])], bucket)
            longest = gather(boundaries, bounded) - 1
            shapes = nest.map_structure_up_to(
                window.element_spec,
                lambda shape: [longest if s is None else s for s in TensorShape(shape).as_list()],
                shapes,
            )
        return window.padded_batch(size, shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, window_size_func=lambda bucket: gather(batch_sizes, bucket))


class Reducer(NamedTuple):
    """The state for a key, the state after an element, and the result for a last state."""

    init_func: Callable[..., Any]
    reduce_func: Callable[..., Any]
    finalize_func: Callable[..., Any]


def group_by_reducer(key_func: Callable[..., Any], reducer: Reducer) -> Transformation:
    """One element for each key, in the order of the keys: what `reducer` makes of that key's elements."""

    def apply(dataset: Dataset) -> Dataset:
        graph = dataset._graph
        start = Function(graph, reducer.init_func, SCALAR_INT64, "init_func")
        step, state = functions.with_state(
            graph, reducer.reduce_func, start.spec, dataset.element_spec, "reduce"
        )
        finish = Function(graph, reducer.finalize_func, state, "finalize_func")
        arguments = functions.arguments(
            key_func=_key_function(dataset, key_func), init_func=start, reduce_func=step, finalize_func=finish
        )
        return dataset._then(ops.GroupByReducer, spec=finish.spec, **arguments)

    return apply


def reduce_dataset(dataset: Dataset, reducer: Reducer) -> Any:
    """What `reducer` makes of all the elements."""
    return get_single_element(dataset.apply(group_by_reducer(lambda *_: 0, reducer)))


def Counter(start: TensorLike = 0, step: TensorLike = 1, dtype: Any = dtypes.int64) -> Dataset:
    """`start`, `start + step` and so on, without end."""
    start, step = convert_to_tensor(start, dtype, "start"), convert_to_tensor(step, dtype, "step")
    return Dataset.range(INT64_MAX).apply(scan(start, lambda count, _: (count + step, count)))


def RandomDataset(seed: TensorLike = None) -> Dataset:
    """Random int64 numbers below 2**32, without end."""
    return Dataset(ops.Random(*seeds(seed)), SCALAR_INT64)


def rejection_resample(
    class_func: Callable[..., Any],
    target_dist: TensorLike,
    initial_dist: TensorLike = None,
    seed: int | None = None,
) -> Transformation:
    """Pairs of a class and an element, with elements dropped so that the classes follow `target_dist`.

    Without `initial_dist`, the input's own distribution is estimated as it goes by.
    """

    def apply(dataset: Dataset) -> Dataset:
        target = convert_to_tensor(target_dist, dtypes.float32)

        def step(counts: Tensor, given: Any) -> Any:
            draw, (label, element) = given
            if initial_dist is None:
                counts += one_hot(label, size_of(target), dtype=dtypes.float64)
            ratios = div_no_nan(cast(target, dtypes.float64), counts)
            is_kept = cast(draw, dtypes.float64) / 2**32 * reduce_max(ratios) < gather(ratios, label)
            return counts, (is_kept, (label, element))

        start = cast(target * 0 + _PRIOR_COUNT if initial_dist is None else initial_dist, dtypes.float64)
        is_spread = type(dataset.element_spec) is tuple
        labelled = dataset.map(lambda *x: (class_func(*x), x if is_spread else x[0]))
        judged = Dataset.zip((RandomDataset(seed), labelled)).apply(scan(start, step))
        return judged.filter(lambda is_kept, _: is_kept).map(lambda _, pair: pair)

    return apply


def _mixed(datasets: Sequence[Dataset]) -> tuple[list[Tensor], Any]:
    """The tensors of datasets whose elements are to be mixed, and the spec that all those elements fit."""
    spec = specs.get_structure(datasets[0])
    for dataset in datasets[1:]:
        spec = specs.common(spec, specs.get_structure(dataset), "All datasets must have the same type")
    return [dataset._variant_tensor for dataset in datasets], spec


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """The next element of `datasets[i]` for each `i` of `choice_dataset`. An ended one is passed over."""
    if not specs.are_compatible(specs.get_structure(choice_dataset), SCALAR_INT64):
        raise TypeError("`choice_dataset` must be a dataset of scalar `tf.int64` tensors.")
    variants, spec = _mixed(datasets)
    return Dataset(ops.DirectedInterleave(choice_dataset._variant_tensor, variants), spec, datasets)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: TensorLike = None
) -> Dataset:
    """Each element comes from a dataset drawn by `weights`: a vector, or a dataset of one for each draw."""
    variants, spec = _mixed(datasets)
    if not isinstance(weights, Dataset):
        weights = convert_to_tensor([1.0] * len(datasets) if weights is None else weights, name="weights")
        if weights.dtype.base_dtype not in (dtypes.float32, dtypes.float64):
            raise TypeError("`weights` must be convertible to a tensor of `tf.float32` or `tf.float64`.")
        if not weights.shape.is_compatible_with([len(datasets)]):
            raise ValueError("`weights` must be a vector of length `len(datasets)`.")
        weights = Dataset.from_tensors(weights).repeat()
    return Dataset(ops.Sample(variants, weights._variant_tensor, *seeds(seed)), spec, datasets)


def get_single_element(dataset: Dataset) -> Any:
    """The element of a dataset that has exactly one."""
    spec = specs.get_structure(dataset)
    return specs.from_tensors(spec, ops.ToSingleElement(dataset._variant_tensor, **specs.as_attrs(spec)))


def cardinality(dataset: Dataset) -> Tensor:
    """The number of elements, INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY if only a pass would tell."""
    return ops.Cardinality(dataset._variant_tensor)


def to_variant(dataset: Dataset) -> Tensor:
    """The tensor that stands for `dataset`."""
    return dataset._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The dataset that `variant` stands for, whose elements have the spec `structure`."""
    return Dataset(variant, structure)
