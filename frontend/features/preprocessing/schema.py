"""A table's schema: for each column its values, its axes, and how it is stored in an Example."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.ops.parsing.features import FixedLenFeature, SparseFeature, VarLenFeature
from graphlift.frontend.tensor_shape import TensorShape, to_sizes


@dataclass
class Domain:
    """The values that a column may hold."""

    dtype: DType
    _allowed: ClassVar[Sequence[DType]] = ()

    def __post_init__(self) -> None:
        self.dtype = dtypes.as_dtype(self.dtype)
        if self.dtype not in self._allowed:
            raise ValueError(f"{type(self).__name__} cannot hold {self.dtype.name}")


class FloatDomain(Domain):
    """Real numbers."""

    _allowed = tuple(dtypes.FLOAT)


class StringDomain(Domain):
    """Strings."""

    _allowed = (dtypes.string,)


class BoolDomain(Domain):
    """True and false."""

    _allowed = (dtypes.bool,)


@dataclass
class IntDomain(Domain):
    """Integers within a range, which by default is that of the dtype."""

    min_value: int | None = None
    max_value: int | None = None
    is_categorical: bool = False
    vocabulary_file: str = ""
    _allowed = tuple(dtypes.INTEGER)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.min_value = self.dtype.min if self.min_value is None else self.min_value
        self.max_value = self.dtype.max if self.max_value is None else self.max_value


def dtype_to_domain(dtype: Any) -> Domain:
    """The domain of all the values of a dtype."""
    for kind in (IntDomain, FloatDomain, StringDomain, BoolDomain):
        if dtypes.as_dtype(dtype) in kind._allowed:
            return kind(dtype)
    raise ValueError(f"Schema cannot accommodate dtype: {dtype}")


class Axis(NamedTuple):
    """One axis of a column's value in one row. Its size is None if it varies."""

    size: int | None


class SparseIndexField(NamedTuple):
    """The feature that holds the indices along one axis of a sparse column."""

    name: str
    is_sorted: bool


@dataclass
class FixedColumnRepresentation:
    """The same number of values in every row."""

    default_value: Any = None

    def as_feature_spec(self, column: ColumnSchema) -> Any:
        return FixedLenFeature(column.sizes, column.domain.dtype, self.default_value)


@dataclass
class ListColumnRepresentation:
    """A list of any length in each row."""

    def as_feature_spec(self, column: ColumnSchema) -> Any:
        return VarLenFeature(column.domain.dtype)


@dataclass
class SparseColumnRepresentation:
    """Indices and values, in features of their own."""

    value_field_name: str
    index_fields: Sequence[SparseIndexField]

    def as_feature_spec(self, column: ColumnSchema) -> Any:
        keys: Any = [index.name for index in self.index_fields]
        sizes: Any = column.sizes
        if len(keys) == 1:
            (keys,), (sizes,) = keys, sizes
        is_sorted = all(index.is_sorted for index in self.index_fields)
        return SparseFeature(keys, self.value_field_name, column.domain.dtype, sizes, is_sorted)


@dataclass
class ColumnSchema:
    """One column. A dtype may stand for its domain, and a shape, or None for an unknown one, for its axes."""

    domain: Any
    axes: Any
    representation: Any

    def __post_init__(self) -> None:
        if not isinstance(self.domain, Domain):
            self.domain = dtype_to_domain(self.domain)
        if not (isinstance(self.axes, list | tuple) and all(isinstance(axis, Axis) for axis in self.axes)):
            self.axes = to_sizes(self.axes)
        if self.axes is not None:
            self.axes = [axis if isinstance(axis, Axis) else Axis(axis) for axis in self.axes]

    @property
    def sizes(self) -> list[int | None] | None:
        return None if self.axes is None else [axis.size for axis in self.axes]

    def tf_shape(self) -> TensorShape:
        """The shape of the value in one row."""
        return TensorShape(self.sizes)

    def is_fixed_size(self) -> bool:
        """Whether every row has a value of the same, known shape."""
        return self.tf_shape().is_fully_defined()

    def as_feature_spec(self) -> Any:
        """The description with which `parse_example` reads the column."""
        return self.representation.as_feature_spec(self)


@dataclass
class Schema:
    """The columns of a table, by name."""

    column_schemas: dict[str, ColumnSchema] = field(default_factory=dict)

    def __getitem__(self, key: str) -> ColumnSchema:
        return self.column_schemas[key]

    def as_feature_spec(self) -> dict[str, Any]:
        """The `features` with which `parse_example` reads the table."""
        return {key: column.as_feature_spec() for key, column in self.column_schemas.items()}


def _column(key: str, spec: Any) -> ColumnSchema:
    if isinstance(spec, FixedLenFeature):
        return ColumnSchema(spec.dtype, spec.shape, FixedColumnRepresentation(spec.default_value))
    if isinstance(spec, VarLenFeature):
        return ColumnSchema(spec.dtype, [None], ListColumnRepresentation())
    if isinstance(spec, SparseFeature):
        names = [spec.index_key] if isinstance(spec.index_key, str) else spec.index_key
        fields = [SparseIndexField(name, spec.already_sorted) for name in names]
        return ColumnSchema(spec.dtype, spec.size, SparseColumnRepresentation(spec.value_key, fields))
    raise ValueError(f"Cannot interpret the feature spec of {key}: {spec!r}")


def from_feature_spec(feature_spec: Mapping[str, Any]) -> Schema:
    """The schema of the table that `parse_example` reads with these features."""
    return Schema({key: _column(key, spec) for key, spec in feature_spec.items()})
