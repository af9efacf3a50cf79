"""RaggedTensor: rows of unequal length, as flat values and the places where they are split."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph import sessions
from graphlift.frontend.graph.composites import Composite, SparseTensor
from graphlift.frontend.graph.convert import register_tensor_conversion_function
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ragged import partitions
from graphlift.frontend.ragged.partitions import indices
from graphlift.frontend.ragged.values import Nested, RaggedTensorValue, nested_value
from graphlift.frontend.tensor_shape import TensorShape

BUILDERS: dict[str, Callable[..., Any]] = {}
"""What Python's operators and the conversions build. Importing the package fills it."""


def _supplied(method: str) -> Any:
    return lambda self, *others: BUILDERS[method](self, *others)


def _both_ways(method: str) -> Any:
    return _supplied(method), lambda self, other: BUILDERS[method](other, self)


def _lists(value: Any, name: str) -> Sequence[Any]:
    if isinstance(value, Tensor):
        raise TypeError(f"{name} must be a list of Tensors")
    return value


class RaggedTensor(Nested, Composite):
    """A tensor whose row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The `from_*` methods make one."""

    def __init__(
        self,
        values: Any,
        row_splits: Tensor,
        cached_row_lengths: Tensor | None = None,
        cached_value_rowids: Tensor | None = None,
        cached_nrows: Tensor | None = None,
        internal: bool = False,
    ) -> None:
        if not internal:
            raise ValueError("RaggedTensor constructor is private; use a factory such as from_row_lengths.")
        if not isinstance(values, RaggedTensor | Tensor):
            raise TypeError("values must be a Tensor or RaggedTensor.")
        if not isinstance(row_splits, Tensor):
            raise TypeError(f"Row-partitioning argument must be a Tensor, got {row_splits!r}")
        self._cached = self._lengths, self._rowids, self._nrows = (
            cached_row_lengths,
            cached_value_rowids,
            cached_nrows,
        )
        if not all(isinstance(x, Tensor | None) for x in self._cached):
            raise TypeError("Cached value must be a Tensor or None.")
        row_splits.set_shape(row_splits.shape.with_rank(1))
        values.shape.with_rank_at_least(1)
        if isinstance(values, RaggedTensor):
            values = values.with_row_splits_dtype(row_splits.dtype)
        self.values, self.row_splits = values, row_splits

    @classmethod
    def _build(
        cls, values: Any, splits: Tensor, validate: bool, *cached: Any, also: Any = ()
    ) -> RaggedTensor:
        if validate:
            values.shape.with_rank_at_least(1)
            fits = ops.equal(splits[:1], 0) & ops.equal(splits[-1:], nrows(values, splits.dtype))
            problem = "The arguments do not form a valid RaggedTensor: the rows must"
            holds = [
                (fits, "start at 0 and end with the values"),
                (splits[1:] >= splits[:-1], "be in order"),
                (ops.size(splits) > 0, "have a first split"),
                *also,
            ]
            ranked = checks.assert_rank(splits, 1, message=f"{problem} be given by a vector")
            found = [
                ranked,
                *(Assert(ops.reduce_all(x), [f"{problem} {demand}.", splits]) for x, demand in holds),
            ]
            splits = ops.checked(splits, found)
        return cls(values, splits, *cached, internal=True)  # type: ignore[misc]

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows that begin at each split but the last, and end at the next."""
        if isinstance(row_splits, list | tuple) and not row_splits:
            raise ValueError("row_splits tensor may not be empty.")
        with ops.name_scope(name, "RaggedFromRowSplits", [values, row_splits]):
            return cls._build(convert(values, name="values"), indices(row_splits, "row_splits"), validate)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows of the given lengths."""
        with ops.name_scope(name, "RaggedFromRowLengths", [values, row_lengths]):
            lengths = indices(row_lengths, "row_lengths")
            return cls._build(
                convert(values, name="values"), partitions.from_lengths(lengths), validate, lengths
            )

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows that begin at the given places."""
        with ops.name_scope(name, "RaggedFromRowStarts", [values, row_starts]):
            values, starts = convert(values, name="values"), indices(row_starts, "row_starts")
            return cls._build(values, ops.concat([starts, [nrows(values, starts.dtype)]], 0), validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows that end before the given places."""
        with ops.name_scope(name, "RaggedFromRowLimits", [values, row_limits]):
            splits = ops.pad(indices(row_limits, "row_limits"), [[1, 0]])
            return cls._build(convert(values, name="values"), splits, validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: TensorLike,
        nrows: TensorLike = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """Rows that hold the values with their id. The ids are sorted."""
        with ops.name_scope(name, "RaggedFromValueRowIds", [values, value_rowids, nrows]):
            values, ids = convert(values, name="values"), indices(value_rowids, "value_rowids")
            values.shape[:1].assert_is_compatible_with(ids.shape)
            total = (
                partitions.longest(ids + 1)
                if nrows is None
                else ops.cast(indices(nrows, "nrows", 0), ids.dtype)
            )
            total = ops.zeros([], ids.dtype) if nrows is None and ids.static.size == 0 else total
            known, known_ids = total.static.value, ids.static.value
            if known is not None and known < 0:
                raise ValueError(f"Expected nrows >= 0; got {known}")
            if known is not None and known_ids is not None and (known_ids[-1:] >= known).any():
                raise ValueError(
                    f"Expected nrows >= value_rowids[-1] + 1; got nrows={known}, "
                    f"value_rowids[-1]={known_ids[-1]}"
                )
            splits = ops.searchsorted(ids, partitions.steps(total + 1), "left", ids.dtype.base_dtype)
            also = (
                [(ids[1:] >= ids[:-1], "have sorted ids"), (ids < total, "have ids below nrows")]
                if validate
                else []
            )
            return cls._build(values, splits, validate, None, ids, total, also=also)

    @classmethod
    def _from_nested(
        cls, factory: Any, flat_values: Any, levels: Any, name: str | None, validate: bool
    ) -> Any:
        with ops.name_scope(name, "RaggedFromNested", [flat_values]):
            result = convert(flat_values, name="flat_values")
            for arguments in reversed(list(levels)):
                result = factory(result, *arguments, validate=validate)
            return result

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_splits` for each ragged axis, outermost first."""
        levels = zip(_lists(nested_row_splits, "nested_row_splits"))
        return cls._from_nested(cls.from_row_splits, flat_values, levels, name, validate)

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_lengths` for each ragged axis, outermost first."""
        levels = zip(_lists(nested_row_lengths, "nested_row_lengths"))
        return cls._from_nested(cls.from_row_lengths, flat_values, levels, name, validate)

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_value_rowids` for each ragged axis, outermost first."""
        ids = _lists(nested_value_rowids, "nested_value_rowids")
        counts = [None] * len(ids) if nested_nrows is None else _lists(nested_nrows, "nested_nrows")
        if len(counts) != len(ids):
            raise ValueError("nested_nrows must have the same length as nested_value_rowids")
        return cls._from_nested(cls.from_value_rowids, flat_values, zip(ids, counts), name, validate)

    @classmethod
    def from_tensor(
        cls,
        tensor: TensorLike,
        lengths: Any = None,
        padding: TensorLike = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """The rows of a dense tensor, cut to `lengths` or rid of the `padding` at their ends."""
        with ops.name_scope(name, "RaggedFromTensor", [tensor, lengths, padding]):
            return BUILDERS["from_tensor"](tensor, lengths, padding, ragged_rank, row_splits_dtype)

    @classmethod
    def from_sparse(
        cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64
    ) -> RaggedTensor:
        """The rows of a sparse matrix, each of which must fill its first columns."""
        with ops.name_scope(name, "RaggedFromSparse", [st_input]):
            return BUILDERS["from_sparse"](st_input, row_splits_dtype)

    def to_tensor(self, default_value: TensorLike = None, name: str | None = None) -> Tensor:
        """A dense tensor of `bounding_shape`, in which short rows are filled with `default_value`."""
        with ops.name_scope(name, "RaggedToTensor", [self, default_value]):
            return BUILDERS["to_tensor"](self, default_value)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """The same values, as a SparseTensor of `bounding_shape`."""
        with ops.name_scope(name, "RaggedToSparse", [self]):
            return BUILDERS["to_sparse"](self)

    def to_list(self) -> list[Any]:
        """Only a fetched RaggedTensorValue can be listed."""
        raise ValueError("RaggedTensor.to_list() is only supported in eager mode; fetch the tensor first.")

    @property
    def shape(self) -> TensorShape:
        """The static shape, with None for each ragged axis."""
        rank = self.values.shape.rank
        return TensorShape(rank and [self.row_splits.shape[0] - 1, None, *self.values.shape[1:]])

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        with ops.name_scope(name, "RaggedNRows", [self]):
            dtype = out_type or self.row_splits.dtype
            return (
                partitions.count(self.row_splits, dtype) - 1
                if self._nrows is None
                else ops.cast(self._nrows, dtype)
            )

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row begins in `values`."""
        with ops.name_scope(name, "RaggedRowStarts", [self]):
            return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        with ops.name_scope(name, "RaggedRowLimits", [self]):
            return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The length of each slice along `axis`."""
        with ops.name_scope(name, "RaggedRowLengths", [self]):
            axis = positive_axis(axis, self.shape.rank)
            if axis == 0:
                return self.nrows()
            if axis == 1:
                return self.row_limits() - self.row_starts() if self._lengths is None else self._lengths
            if isinstance(self.values, RaggedTensor):
                return self.with_values(self.values.row_lengths(axis - 1))
            shape = ops.shape(self.values, out_type=self.row_splits.dtype)
            return self.with_values(ops.fill(shape[: axis - 1], shape[axis - 1]))

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        if self._rowids is not None:
            return self._rowids
        with ops.name_scope(name, "RaggedValueRowIds", [self]):
            return partitions.row_ids(self.row_splits, nrows(self.values, self.row_splits.dtype))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """`row_lengths` of each ragged axis, outermost first."""
        return tuple(level.row_lengths(name=name) for level in self._levels())

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """`value_rowids` of each ragged axis, outermost first."""
        return tuple(level.value_rowids(name) for level in self._levels())

    def bounding_shape(
        self, axis: TensorLike = None, name: str | None = None, out_type: Any = None
    ) -> Tensor:
        """The shape of the smallest dense tensor that holds this one, or its sizes along `axis`."""
        with ops.name_scope(name, "RaggedBoundingBox", [self, axis]):
            outer = ops.stack([self.nrows(), *map(partitions.longest, self.nested_row_lengths())])
            box = ops.concat([outer, ops.shape(self.flat_values, out_type=outer.dtype)[1:]], 0)
            return ops.cast(box if axis is None else ops.gather(box, axis), out_type or box.dtype)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows of other values."""
        new_values = convert(new_values)
        self.values.shape[:1].assert_is_compatible_with(new_values.shape.with_rank_at_least(1)[:1])
        return self._build(new_values, self.row_splits, False, *self._cached)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same nested rows of other innermost values."""
        inner = isinstance(self.values, RaggedTensor)
        return self.with_values(self.values.with_flat_values(new_values) if inner else new_values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        """The same tensor, with splits of int32 or int64."""
        if dtypes.as_dtype(dtype).base_dtype not in dtypes.INDEX:
            raise ValueError("dtype must be int32 or int64")
        return (
            self
            if self.row_splits.dtype == dtype
            else self._build(self.values, ops.cast(self.row_splits, dtype), False)
        )

    def eval(self, feed_dict: Any = None, session: sessions.Runner | None = None) -> RaggedTensorValue:
        """The value in `session`, or in the default session."""
        return sessions.run(self, feed_dict, session)

    def _components(self) -> list[Tensor]:
        return [self.flat_values, *self.nested_row_splits]

    def _with_components(self, components: list[Any]) -> Any:
        return self.from_nested_row_splits(components[0], components[1:], validate=False)

    def _as_value(self, components: list[Any]) -> RaggedTensorValue:
        return nested_value(components[0], components[1:])

    def _of_value(self, value: Any) -> list[Any]:
        if not isinstance(value, RaggedTensorValue) or value.ragged_rank != self.ragged_rank:
            raise TypeError(
                f"{self} must be fed a RaggedTensorValue of ragged_rank {self.ragged_rank}: {value!r}"
            )
        return [value.flat_values, *value.nested_row_splits]

    def _loop_shapes(self) -> list[Any]:
        return [part.static.shape and (None, *part.static.shape[1:]) for part in self._components()]

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __div__, __rdiv__ = _both_ways("div")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__, __le__, __gt__, __ge__ = map(_supplied, ("lt", "le", "gt", "ge"))
    __neg__, __abs__, __invert__, __getitem__ = map(_supplied, ("neg", "abs", "invert", "getitem"))

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("A RaggedTensor is not iterable while the graph is being built.")

    def __bool__(self) -> bool:
        raise TypeError("RaggedTensor may not be used as a boolean.")

    def __repr__(self) -> str:
        return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"


def is_ragged(value: Any) -> bool:
    """Whether `value` is a RaggedTensor or a RaggedTensorValue."""
    return isinstance(value, Nested)


def convert(value: Any, dtype: Any = None, preferred_dtype: Any = None, name: str | None = None) -> Any:
    """A RaggedTensor for what is ragged, and a Tensor for anything else."""
    if isinstance(value, RaggedTensorValue):
        flat = ops.tensor(value.flat_values, dtype, name, preferred_dtype)
        return RaggedTensor.from_nested_row_splits(flat, value.nested_row_splits, validate=False)
    if not isinstance(value, RaggedTensor):
        return ops.tensor(value, dtype, name, preferred_dtype)
    if dtype is not None and not dtypes.as_dtype(dtype).is_compatible_with(value.dtype):
        wanted = dtypes.as_dtype(dtype).name
        raise ValueError(
            f"Tensor conversion requested dtype {wanted} for RaggedTensor "
            f"with dtype {value.dtype.name}: {value}"
        )
    return value


def nrows(x: Any, dtype: Any = dtypes.int64) -> Tensor:
    """The size of the first axis of a dense or a ragged tensor."""
    return x.nrows(dtype) if isinstance(x, RaggedTensor) else partitions.count(x, dtype)


def positive_axis(axis: Any, rank: int | None) -> int:
    """`axis`, counted from the front."""
    if not isinstance(axis, int | np.integer):
        raise TypeError(f"axis must be an int; got {type(axis).__name__}")
    if rank is None and axis < 0:
        raise ValueError("axis may only be negative if ndims is statically known.")
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"axis={axis} out of bounds: expected {-rank}<=axis<{rank}")
    return int(axis if rank is None else axis % rank)


def _refuse(value: Any, **_: Any) -> Tensor:
    raise TypeError(f"This op takes no RaggedTensor; use to_tensor() or tf.ragged.map_flat_values: {value}")


register_tensor_conversion_function(Nested, _refuse)
