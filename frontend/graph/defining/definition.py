"""OpDef: all that the frontend and the planner know of one type of op."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining import shapes, signature
from graphlift.frontend.graph.defining.shapes import UNKNOWN, Operand
from graphlift.frontend.graph.defining.signature import Arg

if TYPE_CHECKING:
    from graphlift.frontend.graph.nodes import Operation

DEFINITIONS: dict[str, OpDef] = {}
_KNOWN_SIZE_LIMIT = 64


@functools.lru_cache(maxsize=4096)
def keyword_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """The keyword-only parameters of a shape function or a rule: the attributes that it asks for."""
    if isinstance(function, np.ufunc):
        return ()
    parameters = inspect.signature(function).parameters.values()
    bound = getattr(function, "keywords", {})
    return tuple(p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name not in bound)


@dataclass(eq=False)
class OpDef:
    """One type of op. docs/adding-an-op.md walks through the fields."""

    signature: str
    shape: Callable[..., Any] | None = None
    """Takes an Operand for each operand, and the attributes that it names as keyword-only parameters.
    Returns a Shape, or a list of them if there are several results. None leaves them unknown."""
    types: dict[str, Collection[DType]] = field(default_factory=dict)
    """The dtypes allowed for each type attribute; any, where none are given."""
    constant: Collection[str] | Callable[[Operation], Iterable[str | int]] = ()
    """The operands that the rule needs as NumPy values while tracing, or a function that picks them."""
    known: Callable[..., Any] | None = None
    """Computes a small result while building, for shapes' sake. Called like `shape`, but on NumPy arrays."""
    gradient: Callable[..., Any] | Literal["generic"] | None = "generic"
    """`jax.vjp` of the rule; None for no gradient; or a function of `(op, *output_gradients)`."""
    linear: bool | Collection[str] = False
    """True if the op is linear (or affine) in its differentiable operands together, or the operands in each
    of which it is linear alone. The gradient for such an operand needs its shape but not its value."""
    frozen: Collection[str] = ()
    """Floating-point operands that get no gradient."""
    host: bool = False
    """Runs as a host kernel: it needs Python, or the shape of its result depends on data."""
    writes: bool = False
    """Changes the variables among its operands."""
    stateful: bool = False
    """Has an effect on the host, or gives another result at each run."""
    exportable: bool = True
    """False if the rule cannot be traced with symbolic sizes."""
    hints: Collection[str] = ()
    """Attributes that have no effect on the results, and which the rule may therefore leave out."""
    needs: Callable[[Operation, Any], Iterable[Any]] | None = None
    """For a cond or a loop: the tensors that an output, a parameter or (given None) the op itself needs."""
    reopen: Callable[[Operation], None] | None = None
    """Prepares a finished op's regions for later use by gradients."""
    takes_opaque: bool = False
    """The rule accepts values that are not arrays, such as a TensorArray's rows on the host."""
    rule: str = ""
    """The type whose rule serves this one too, if it has none of its own."""

    def __post_init__(self) -> None:
        self.type, self.operands, self.results, self.attrs = signature.parse(self.signature)
        self.name = self.type
        self.rule = self.rule or self.type
        self.is_random = "seed2" in self.attrs and not self.host
        self.has_lists = any(arg.form in ("list", "Each") for arg in self.operands)
        self.has_one_result = len(self.results) == 1 and self.results[0].form not in ("list", "Each")
        self.region_attrs = [name for name, attr in self.attrs.items() if attr.kind == "region"]
        if self.type in DEFINITIONS:
            raise ValueError(f"The op {self.type} is defined twice")
        DEFINITIONS[self.type] = self

    def flat_operands(self, attrs: dict[str, Any]) -> Sequence[Arg]:
        """The declared operand that each input belongs to."""
        if not self.has_lists:
            return self.operands
        lengths = [(arg, arg.length(attrs)) for arg in self.operands]
        return [arg for arg, length in lengths for _ in range(1 if length is None else length)]

    def group(self, inputs: Sequence[Any], attrs: dict[str, Any]) -> Sequence[Any]:
        """Flat inputs as one entry for each declared operand."""
        if not self.has_lists:
            return inputs
        rest = iter(inputs)
        lengths = (arg.length(attrs) for arg in self.operands)
        return [next(rest) if n is None else [next(rest) for _ in range(n)] for n in lengths]

    def flat_results(self, results: Any) -> list[Any]:
        """What a shape function or a rule returned, as one entry for each output."""
        return [results] if self.has_one_result else list(results) if self.results else []

    def _call(self, function: Callable[..., Any], inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
        wanted = {name: attrs[name] for name in keyword_names(function) if name in attrs}
        return self.flat_results(function(*self.group(inputs, attrs), **wanted))

    def infer(self, operands: Sequence[Operand], attrs: dict[str, Any]) -> list[Operand]:
        """The dtype and shape of each output. Raises ValueError if the operands do not fit."""
        dtypes = [dtype for result in self.results for dtype in result.dtypes(attrs)]
        found = self._call(self.shape, operands, attrs) if self.shape else [None] * len(dtypes)
        return [
            shape if type(shape) is Operand else Operand(dtype, None if shape is None else tuple(shape))
            for dtype, shape in zip(dtypes, found, strict=True)
        ]

    def propagate(self, operands: Sequence[Operand], attrs: dict[str, Any], results: list[Operand]) -> None:
        """Record in `results` what follows from the known values among the operands."""
        if self.known is None or all(x.known is None for x in operands) or not all(map(_is_small, results)):
            return
        if not any(x.shape for x in operands):  # Among scalars, as in a stack of sizes, no rank is rank 0.
            operands = [Operand(x.dtype, (), x.known) for x in operands]
        arrays = [_as_partial(x) for x in operands]
        if any(array is None for array in arrays):
            return
        try:
            with np.errstate(all="raise"):
                values = self._call(self.known, arrays, attrs)
            for result, value in zip(results, values):
                result.known = partly_known(value, result.dtype)
        except (TypeError, ValueError, LookupError, ArithmeticError):
            return  # It needed an unknown entry, or it fails: that is for the run to report.


class Call(NamedTuple):
    """An op type with its attributes, as the value of another op's attribute."""

    definition: OpDef
    attrs: dict[str, Any]


def _is_small(operand: Operand) -> bool:
    size = shapes.product(operand.shape)
    return size is not None and size <= _KNOWN_SIZE_LIMIT and None not in (operand.shape or ())


def _as_partial(operand: Operand) -> np.ndarray | None:
    if operand.known is None and operand.dtype.is_integer and _is_small(operand):
        shape: Any = operand.shape
        return np.full(shape, UNKNOWN, object)
    return operand.known


def partly_known(value: Any, dtype: DType) -> np.ndarray | None:
    """`value` in the form of `Operand.known`."""
    array = np.asarray(value, object if dtype.on_host else None)
    if array.dtype != object or not any(entry is UNKNOWN for entry in array.flat):
        return array.astype(dtype.numpy, copy=False)
    return array if dtype.is_integer and not all(entry is UNKNOWN for entry in array.flat) else None
