"""Cutting pieces out of a tensor: slices, Python's `[]`, split and unstack."""

from __future__ import annotations

import builtins
import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.older_calls import axis_first_split
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS, Operators
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import ones_like

newaxis = None
_ALL = builtins.slice(None)
_INT32 = np.iinfo(np.int32)


class Cut(NamedTuple):
    """One entry of a subscript. `at` is its place in begin, end and strides."""

    kind: Literal["all", "new", "index", "range"]
    at: int = -1
    has_begin: bool = False
    has_end: bool = False

    def range(self, begin: Sequence[Any], end: Sequence[Any], strides: Sequence[Any]) -> builtins.slice:
        at = self.at
        return builtins.slice(
            begin[at] if self.has_begin else None, end[at] if self.has_end else None, strides[at]
        )


class Masks(NamedTuple):
    """The attributes of a strided slice, each with one bit for each entry of the subscript."""

    begin_mask: int
    end_mask: int
    ellipsis_mask: int
    new_axis_mask: int
    shrink_axis_mask: int

    def cut(self, at: int) -> Cut:
        open_begin, open_end, ellipsis, new, shrink = (mask >> at & 1 for mask in self)
        if ellipsis or new or shrink:
            return Cut("all" if ellipsis else "new" if new else "index", at)
        return Cut("range", at, not open_begin, not open_end)

    def cuts(self, count: int, rank: int) -> list[Cut]:
        """A subscript of `count` entries, with its ellipsis, written or not, spelled out."""
        cuts = [self.cut(at) for at in range(count)]
        ellipses = [cut.at for cut in cuts if cut.kind == "all"]
        if len(ellipses) > 1:
            raise ValueError("Multiple ellipses in slice spec not allowed")
        used = sum(cut.kind in ("index", "range") for cut in cuts)
        if used > rank:
            raise ValueError(f"Index out of range using input dim {rank}; input has only {rank} dims")
        at = ellipses[0] if ellipses else count
        return [*cuts[:at], *[Cut("all")] * (rank - used), *cuts[at + 1 :]]


MASK_ATTRS = ", ".join(f"{name}: int = 0" for name in Masks._fields)


def takes_masks(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a shape function or a rule take the five mask attributes as the one keyword `masks`."""

    @functools.wraps(function)
    def wrapper(*operands: Any, **keywords: Any) -> Any:
        masks = Masks(*(keywords.pop(name) for name in Masks._fields))
        return function(*operands, masks=masks, **keywords)

    kept = [p for p in inspect.signature(function).parameters.values() if p.name != "masks"]
    added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in Masks._fields]
    wrapper.__signature__ = inspect.Signature(kept + added)  # type: ignore[attr-defined]
    return wrapper


def sliced_shape(input: Operand, begin: Operand, end: Operand, strides: Operand, *, masks: Masks) -> Shape:
    """The shape of a strided slice."""
    problem = "Expected begin, end, and strides to be 1D equal size tensors"
    vectors = [shapes.with_rank(x.shape, 1, problem) for x in (begin, end, strides)]
    (count,) = shapes.with_rank(shapes.merge(*vectors, problem=problem), 1)
    if count is None or input.shape is None:
        return None
    starts, stops, steps = (x.ints or (None,) * count for x in (begin, end, strides))
    result: list[Size] = []
    axes = enumerate(input.shape)
    for cut in masks.cuts(count, len(input.shape)):
        if cut.kind == "new":
            result.append(1)
            continue
        axis, size = next(axes)
        if cut.kind == "all":
            result.append(size)
            continue
        start, stop, step = starts[cut.at], stops[cut.at], steps[cut.at]
        if step == 0:
            raise ValueError(f"strides[{cut.at}] must be non-zero")
        if cut.kind == "index":
            if step is not None and step < 0:
                raise ValueError("only stride 1 allowed on non-range indexing.")
            if size is not None and start is not None and not -size <= start < size:
                raise ValueError(f"slice index {start} of dimension {axis} out of bounds.")
        elif size is None or step is None or (cut.has_begin, start) == (True, None):
            result.append(None)
        else:
            is_known = stop is not None or not cut.has_end
            result.append(len(range(size)[cut.range(starts, stops, steps)]) if is_known else None)
    return tuple(result)


def subscript(rank: int, begin: Any, end: Any, strides: Any, masks: Masks) -> tuple[Any, ...]:
    """What NumPy takes between brackets for the same slice. The final ellipsis keeps a scalar an array."""
    entries: dict[str, Callable[[Cut], Any]] = {
        "all": lambda cut: _ALL,
        "new": lambda cut: None,
        "index": lambda cut: begin[cut.at],
        "range": lambda cut: cut.range(begin, end, strides),
    }
    return (*(entries[cut.kind](cut) for cut in masks.cuts(len(strides), rank)), ...)


@takes_masks
def _strided_slice_known(input: Any, begin: Any, end: Any, strides: Any, *, masks: Masks) -> Any:
    key = subscript(input.ndim, begin.tolist(), end.tolist(), strides.tolist(), masks)
    if any(entry is shapes.UNKNOWN for entry in key):
        raise TypeError("the index is unknown")
    return input[key]


def constant_bounds(op: Operation) -> list[str]:
    """Only the bounds of a range decide the result's shape, so a plain index may be data."""
    count, masks = op.inputs[3].static.size, Masks(*(op.attrs[name] for name in Masks._fields))
    if count is None or any(cut.has_begin or cut.has_end for cut in map(masks.cut, range(count))):
        return ["begin", "end", "strides"]
    return ["strides"]


def _slice_shape(input: Operand, begin: Operand, size: Operand) -> Shape:
    problem = "Expected begin and size arguments to be 1-D tensors with an entry for each axis of the input"
    vectors = [shapes.with_rank(x.shape, 1, problem) for x in (begin, size)]
    (rank,) = shapes.with_rank(shapes.merge(*vectors, (input.rank,), problem=problem), 1)
    if rank is None:
        return None
    starts, counts = (x.ints or (None,) * rank for x in (begin, size))
    result = []
    for axis, (limit, start, count) in enumerate(zip(shapes.with_rank(input.shape, rank), starts, counts)):
        if start is not None and (start < 0 or (limit is not None and start > limit)):
            raise ValueError(f"Expected begin[{axis}] in [0, {limit}], but got {start}")
        room = None if limit is None else limit - (start or 0)
        if count is not None and (count < -1 or (room is not None and count > room)):
            raise ValueError(f"Expected size[{axis}] in [0, {room}], but got {count}")
        result.append(count if count != -1 else None if start is None else room)
    return tuple(result)


def _slice_constants(op: Operation) -> list[str]:
    """`begin` may be data unless it decides the result's shape, which it does only where `size` is -1."""
    starts, counts = op.inputs[1].static.ints, op.inputs[2].static.ints
    if starts is None or counts is None:
        return ["begin", "size"]
    decides = any(count in (None, -1) and start != 0 for start, count in zip(starts, counts))
    return ["begin", "size"] if decides else ["size"]


def window(begin: Sequence[Any], size: Sequence[Any]) -> tuple[Any, ...]:
    """What NumPy takes between brackets for a Slice."""
    return (*(builtins.slice(b, None if n == -1 else b + n) for b, n in zip(begin, size)), ...)


def piece_sizes(sizes: Sequence[Any], whole: Any) -> list[Any]:
    """The sizes of a SplitV, with the one that is -1 worked out if it can be."""
    given = shapes.total(size for size in sizes if size != -1)
    rest = None if given is None or whole is None else whole - given
    return [rest if size == -1 else size for size in sizes]


def _pieces(value: Operand, split_dim: Operand, count: int, measure: Callable[[Size], Any]) -> list[Shape]:
    axis = split_dim.scalar("split_dim")
    if count < 1:
        raise ValueError(f"Number of ways to split should be > 0, but got {count}")
    if value.shape is None or axis is None:
        return [shapes.unknown_sizes(value.rank)] * count
    axis = shapes.wrap_axis(axis, len(value.shape))
    return [(*value.shape[:axis], size, *value.shape[axis + 1 :]) for size in measure(value.shape[axis])]


def _split_shape(split_dim: Operand, value: Operand, *, num_split: int) -> list[Shape]:
    def measure(whole: Size) -> list[Size]:
        if whole is not None and whole % num_split:
            raise ValueError(
                f"Dimension size must be evenly divisible by {num_split} but is {whole}: "
                "Number of ways to split should evenly divide the split dimension"
            )
        return [None if whole is None else whole // num_split] * num_split

    return _pieces(value, split_dim, num_split, measure)


def _split_v_shape(
    value: Operand, size_splits: Operand, split_dim: Operand, *, num_split: int
) -> list[Shape]:
    shapes.merge(size_splits.shape, (num_split,), problem="size_splits must have num_split entries")
    given = size_splits.ints or (None,) * num_split
    if given.count(-1) > 1:
        raise ValueError("There can only be one -1 in size_splits")

    def measure(whole: Size) -> list[Size]:
        sizes = piece_sizes(given, whole)
        total = shapes.total(sizes)
        if any(n is not None and n < 0 for n in sizes) or (None not in (total, whole) and total != whole):
            raise ValueError(
                f"Sum of output sizes must match the size of the original Tensor along the split dimension, "
                f"and none be negative: {shapes.describe(given)} does not split {whole}"
            )
        return sizes

    return _pieces(value, split_dim, num_split, measure)


def split_array(value: np.ndarray, sizes: Sequence[Any], axis: int) -> list[np.ndarray]:
    """SplitV in NumPy."""
    return np.split(value, np.cumsum(piece_sizes(sizes, value.shape[axis]))[:-1], axis)


def _unpack_shape(value: Operand, *, num: int, axis: int) -> list[Shape]:
    if value.shape is None:
        return [None] * num
    axis = shapes.wrap_axis(axis, len(value.shape))
    shapes.merge_size(value.shape[axis], num, f"Input shape axis {axis} must equal {num}")
    return [value.shape[:axis] + value.shape[axis + 1 :]] * num


def unpack_array(value: np.ndarray, *, axis: int) -> list[np.ndarray]:
    """Unpack in NumPy."""
    rows = np.moveaxis(value, axis, 0)
    return [rows[i, ...] for i in range(len(rows))]


Slice = define(
    "Slice(input: T, begin: Index, size: Index) -> T",
    shape=_slice_shape,
    types={"Index": INDEX},
    constant=_slice_constants,
    known=lambda input, begin, size: input[window(begin, size)],
    linear=True,
)
StridedSlice = define(
    f"StridedSlice(input: T, begin: Index, end: Index, strides: Index, *, {MASK_ATTRS}) -> T",
    shape=takes_masks(sliced_shape),
    types={"Index": INDEX},
    constant=constant_bounds,
    known=_strided_slice_known,
    linear=True,
)
Split = define(
    "Split(split_dim: int32, value: T, *, num_split: int) -> num_split * T",
    shape=_split_shape,
    constant=["split_dim"],
    known=lambda split_dim, value, *, num_split: np.split(value, num_split, int(split_dim)),
    linear=True,
)
SplitV = define(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32, *, num_split: int) -> num_split * T",
    shape=_split_v_shape,
    types={"Tlen": INDEX},
    constant=["size_splits", "split_dim"],
    known=lambda value, size_splits, split_dim: split_array(value, size_splits.tolist(), int(split_dim)),
    linear=True,
    hints=["num_split"],
)
Unpack = define(
    "Unpack(value: T, *, num: int, axis: int = 0) -> num * T",
    shape=_unpack_shape,
    known=unpack_array,
    linear=True,
    hints=["num"],
)


def slice(input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None) -> Tensor:
    """The block of `size` that starts at `begin`. A size of -1 reaches to the end of its axis."""
    return Slice(input_, begin, size, name=name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """What `input_[...]` builds. Bit `i` of a mask says what entry `i` of the subscript is."""
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)._asdict()
    strides = ones_like(begin) if strides is None else strides
    result = StridedSlice(input_, begin, end, strides, name=name, **masks)
    return _assignable(result, var, lambda: (result.op.inputs[1:], masks))


def _assignable(piece: Any, var: Any, encode: Callable[[], tuple[list[Tensor], dict[str, int]]]) -> Tensor:
    """Give a slice of a variable its `assign` method."""

    def assign(val: TensorLike, name: str | None = None) -> Tensor:
        if var is None:
            raise ValueError("Sliced assignment is only supported for variables")
        with piece.graph.as_default():
            vectors, masks = encode()
        return BUILDERS["assign_slice"](var, *vectors, val, name=name or f"{piece.op.name}/_assign", **masks)

    piece.assign = assign
    return piece


VALID_INDICES = (
    "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar tf.int32/tf.int64 "
    "tensors are valid indices"
)


def _bound(value: Any) -> Any:
    """An index or a bound of a range, as an int or a scalar Tensor."""
    if isinstance(value, Operators):
        tensor = convert_to_tensor(value)
        if tensor.dtype.base_dtype in INDEX and not tensor.static.rank:
            return tensor
    elif hasattr(value, "__index__") and not np.ndim(value):
        return operator.index(value)
    raise TypeError(f"{VALID_INDICES}, got {value!r}")


def _encode(key: Sequence[Any]) -> tuple[list[Tensor], dict[str, int]]:
    """The operands and the attributes of the StridedSlice for a subscript."""
    masks, triples = dict.fromkeys(Masks._fields, 0), []
    for at, entry in enumerate(key):
        if isinstance(entry, builtins.slice):
            masks["begin_mask"] |= (entry.start is None) << at
            masks["end_mask"] |= (entry.stop is None) << at
            parts = zip((entry.start, entry.stop, entry.step), (0, 0, 1))
            triples.append([default if part is None else _bound(part) for part, default in parts])
        elif entry is None or entry is ...:
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << at
            triples.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= 1 << at
            index = _bound(entry)
            triples.append([index, index + 1, 1])
    is_wide = any(
        x.dtype.base_dtype is dtypes.int64 if isinstance(x, Tensor) else not _INT32.min <= x <= _INT32.max
        for triple in triples
        for x in triple
    )
    dtype = dtypes.int64 if is_wide else dtypes.int32
    return [convert_to_tensor([triple[i] for triple in triples], dtype, "stack") for i in range(3)], masks


def _is_mask(key: Any) -> bool:
    if isinstance(key, Operators):
        return key.dtype.is_bool  # type: ignore[attr-defined]
    return isinstance(key, bool) or (isinstance(key, np.ndarray) and key.dtype == bool)


def _stages(key: Sequence[Any]) -> list[Sequence[Any]]:
    """Subscripts to apply in turn. Indices that are data go first and alone, so that they stay data."""
    ranges = [entry for entry in key if isinstance(entry, builtins.slice)]
    is_bounded = any(entry.start is not None or entry.stop is not None for entry in ranges)
    if not is_bounded or not any(isinstance(entry, Operators) for entry in key):
        return [key]
    kept = [entry for entry in key if entry is None or entry is ... or isinstance(entry, builtins.slice)]
    return [
        [_ALL if isinstance(entry, builtins.slice) else entry for entry in key],
        [_ALL if entry is None else entry for entry in kept],
    ]


def getitem(tensor: TensorLike, slice_spec: Any) -> Tensor:
    """`tensor[slice_spec]`, with NumPy's basic indexing or one boolean mask."""
    if _is_mask(slice_spec):
        return BUILDERS["boolean_mask"](tensor, slice_spec)
    key = slice_spec if isinstance(slice_spec, list | tuple) else [slice_spec]
    piece = tensor
    for stage in _stages(key):
        with name_scope(None, "strided_slice", [tensor]) as scope:
            vectors, masks = _encode(stage)
            piece = StridedSlice(piece, *vectors, name=scope, **masks)
    return _assignable(piece, None if isinstance(tensor, Tensor) else tensor, lambda: _encode(key))


BUILDERS["getitem"] = getitem


@axis_first_split
def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """`value` cut along `axis` into so many equal pieces, or into pieces of these sizes (one may be -1)."""
    if not isinstance(num_or_size_splits, Operators) and not np.iterable(num_or_size_splits):
        return Split(axis, value, num_split=num_or_size_splits, name=name)
    with name_scope(name, "split", [value, num_or_size_splits]) as scope:
        sizes = convert_to_tensor(num_or_size_splits, name="size_splits")
        if sizes.static.rank == 0:
            raise ValueError("Rank-0 tensors are not supported as the num_or_size_splits argument to split.")
        num = sizes.static.size if num is None else num
        if num is None:
            raise ValueError(f"Cannot infer num from shape {sizes.shape}")
        return SplitV(value, sizes, axis, num_split=num, name=scope)


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """The slices of `value` along `axis`. `num` is needed if their number is not known while building."""
    if num is None:
        value = convert_to_tensor(value)
        sizes = value.static.shape
        num = None if sizes is None else sizes[shapes.wrap_axis(axis, len(sizes))]
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}")
    return Unpack(value, num=num, axis=axis, name=name)
