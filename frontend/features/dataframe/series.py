"""Series, the recipes for one tensor each, and the Transforms that make series from others."""

from __future__ import annotations

import abc
import collections
import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.tensor_shape import TensorShape, to_sizes

Cache = dict[Any, Any]


def _frozen(value: Any) -> Any:
    """What a parameter is compared by: its contents where it has any, and else itself."""
    if isinstance(value, np.ndarray):
        contents = tuple(map(_frozen, value.flat)) if value.dtype == object else value.tobytes()
        return value.dtype.str, value.shape, contents
    if isinstance(value, TensorShape):
        return _frozen(to_sizes(value))
    if isinstance(value, Mapping):
        return frozenset((key, _frozen(entry)) for key, entry in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, int | float):  # 1, 1.0 and True are equal, but build different tensors.
        return type(value), value
    return value if isinstance(value, Hashable) else id(value)


class _Structural(abc.ABC):
    """Equal to whatever has the same structure."""

    @abc.abstractmethod
    def _structure(self) -> Hashable:
        """All that decides what this builds."""

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, _Structural) and self._structure() == other._structure())

    def __hash__(self) -> int:
        return hash(self._structure())


class Series(_Structural):
    """A recipe for a tensor. Arithmetic and `<`, `<=`, `>` and `>=` give new series; `==` compares recipes.

    A subclass defines `build`. Two of one subclass are equal if their `repr` is.
    """

    __array_priority__ = 100

    def _structure(self) -> Hashable:
        return type(self), repr(self)

    @abc.abstractmethod
    def build(self, cache: Cache, **kwargs: Any) -> Any:
        """The tensor. `cache` holds what has been built, and the tensors of predefined series by name."""

    def required_base_features(self) -> dict[str, Any]:
        """The parsing spec of each predefined series that this one starts from."""
        return {}

    @classmethod
    def register_unary_op(cls, series_method_name: str) -> Callable[[type], type]:
        """A decorator for a Transform with one result, which makes it a method of every series."""

        def register(transform: type) -> type:
            setattr(
                cls, series_method_name, lambda self, *args, **kwargs: transform(*args, **kwargs)([self])[0]
            )
            return transform

        return register


class PredefinedSeries(Series):
    """A feature that is given by name when building, as it is after parsing Examples with `feature_spec`."""

    def __init__(self, name: str, feature_spec: Any) -> None:
        self.name, self.feature_spec = name, feature_spec

    def _structure(self) -> Hashable:
        return PredefinedSeries, self.name, type(self.feature_spec).__name__, _frozen(self.feature_spec)

    def required_base_features(self) -> dict[str, Any]:
        return {self.name: self.feature_spec}

    def build(self, cache: Cache, **kwargs: Any) -> Any:
        if self.name not in cache:
            raise KeyError(f"The predefined series {self.name!r} has not been given a tensor")
        return cache[self.name]

    def __repr__(self) -> str:
        return f"Predefined: {self.name}"


class TransformedSeries(Series):
    """One named output of a transform over other series."""

    def __init__(self, input_series: Sequence[Series], transform: Transform, output_name: str) -> None:
        self.input_series, self.transform, self.output_name = tuple(input_series), transform, output_name
        # Kept, since a series that is used twice at every level would else be hashed 2^depth times.
        self._hash = hash(self._structure())

    def _structure(self) -> Hashable:
        return self.input_series, self.transform, self.output_name

    def __hash__(self) -> int:
        return self._hash

    def required_base_features(self) -> dict[str, Any]:
        return dict(self._base_features)

    @functools.cached_property
    def _base_features(self) -> dict[str, Any]:
        return {key: spec for x in self.input_series for key, spec in x.required_base_features().items()}

    def build(self, cache: Cache, **kwargs: Any) -> Any:
        return getattr(self.transform.build_transitive(self.input_series, cache, **kwargs), self.output_name)

    def __repr__(self) -> str:
        return f"{self.transform!r}({', '.join(map(repr, self.input_series))})[{self.output_name}]"


def built(series: Series, cache: Cache, **kwargs: Any) -> Any:
    """The tensor of a series, which is built once for each cache."""
    if series not in cache:
        cache[series] = series.build(cache, **kwargs)
    return cache[series]


class parameter(property):
    """Marks a property of a Transform as one by which transforms are compared."""


@functools.cache
def _outputs_type(names: tuple[str, ...]) -> Any:
    return collections.namedtuple("ReturnType", names)


class Transform(_Structural):
    """A function from `input_valency` series to named series.

    A subclass gives `name`, `input_valency`, `_output_names`, its `parameter`s and `_apply_transform`.
    """

    name: str
    input_valency: int
    _output_names: Any

    def parameters(self) -> dict[str, Any]:
        """The value of each `parameter`."""
        marked = inspect.getmembers(type(self), lambda member: isinstance(member, parameter))
        return {name: getattr(self, name) for name, _ in marked}

    def _structure(self) -> Hashable:
        return Transform, self.name, _frozen(self.parameters())

    @property
    def output_names(self) -> tuple[str, ...]:
        names = self._output_names
        return (names,) if isinstance(names, str) else tuple(names or ())

    @property
    def return_type(self) -> Any:
        """The named tuple of the outputs."""
        return _outputs_type(self.output_names)

    def _checked(self, input_series: Any) -> tuple[Series, ...]:
        given = (input_series,) if isinstance(input_series, Series) else tuple(input_series or ())
        if len(given) != self.input_valency:
            raise ValueError(f"Expected {self.input_valency} input Series but received {len(given)}.")
        if not all(isinstance(x, Series) for x in given):
            raise TypeError(f"The inputs of {self.name} must be Series, but are {given}")
        return given

    def __call__(self, input_series: Any = None) -> Any:
        """The outputs over these inputs, as series."""
        given = self._checked(input_series)
        return self.return_type(*(TransformedSeries(given, self, name) for name in self.output_names))

    def build_transitive(self, input_series: Any, cache: Cache | None = None, **kwargs: Any) -> Any:
        """All the outputs as tensors, built once for each cache."""
        cache, given = {} if cache is None else cache, self._checked(input_series)
        if (self, given) not in cache:
            outputs = self._apply_transform([built(x, cache, **kwargs) for x in given], **kwargs)
            if not isinstance(outputs, self.return_type):
                raise TypeError(f"{self.name} must give its return_type, but gave {type(outputs)}")
            cache[self, given] = outputs
        return cache[self, given]

    @abc.abstractmethod
    def _apply_transform(self, input_tensors: list[Any], **kwargs: Any) -> Any:
        """The outputs, as a `return_type` of tensors."""

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.parameters().items())})"


class _Elementwise(Transform):
    """A function of series and constants. None marks the places of the series among the operands."""

    _output_names = "output"

    def __init__(self, name: str, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        self.name, self._function = name, function
        self._operands = [None if isinstance(x, Series) else x for x in operands]
        self.input_valency = sum(isinstance(x, Series) for x in operands)

    @parameter
    def operands(self) -> list[Any]:
        return self._operands

    def _apply_transform(self, input_tensors: list[Any], **kwargs: Any) -> Any:
        sparse = [x for x in input_tensors if isinstance(x, SparseTensor)]
        if sparse and len(input_tensors) > 1:
            raise TypeError(f"{self.name} can combine a sparse series only with a constant")
        rest = (x.values if sparse else x for x in input_tensors)
        with name_scope(self.name):
            result = self._function(*(next(rest) if x is None else x for x in self._operands))
        return self.return_type(
            SparseTensor(sparse[0].indices, result, sparse[0].dense_shape) if sparse else result
        )


def _method(name: str, function: Callable[..., Any], reflected: bool = False) -> Callable[..., Series]:
    def method(*operands: Any) -> Series:
        if any(x is None for x in operands):
            raise TypeError(f"{name} cannot take None as an operand")
        operands = operands[::-1] if reflected else operands
        return _Elementwise(name, function, operands)([x for x in operands if isinstance(x, Series)]).output

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    setattr(Series, f"__r{_name}__", _method(_name, getattr(operator, f"__{_name}__"), reflected=True))
    setattr(Series, f"__{_name}__", _method(_name, getattr(operator, f"__{_name}__")))
for _name in ("lt", "le", "gt", "ge", "neg", "abs", "invert"):
    setattr(Series, f"__{_name}__", _method(_name, getattr(operator, _name)))
for _name in ("abs", "ceil", "floor", "reciprocal", "round", "rsqrt", "sign", "sqrt", "square", "exp", "log"):
    setattr(Series, _name, _method(_name, getattr(elementwise, _name)))
