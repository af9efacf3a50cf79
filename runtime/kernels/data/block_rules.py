"""How ops compute their results for a block of elements at once.

A rule takes a Step and returns a column, or a plain array that serves all the elements, for each output. It
returns None, or fails, where the op has to be run for each element.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend.graph.composites import SparseTensorValue
from graphlift.lowering.program import Node
from graphlift.lowering.registry import Array
from graphlift.runtime.kernels.data.columns import Column, Listed, Ragged, Stacked
from graphlift.runtime.kernels.parsing import examples, wire


class Step(NamedTuple):
    """One node, for one block."""

    node: Node
    operands: list[Any]
    """Columns, and the values that all the elements share."""
    size: int
    first: Callable[[], list[Any]]
    """Checks the first element's operands and returns its results."""
    call: Callable[[Sequence[Any]], list[Any]]
    """The op's own rule, which checks no shapes."""

    def varies_only(self, kind: Any, positions: Sequence[int] = (0,)) -> bool:
        """Whether the columns are all of this kind, and at these positions."""
        found = [(i, x) for i, x in enumerate(self.operands) if isinstance(x, Column)]
        return all(i in positions and isinstance(x, kind) for i, x in found)


BLOCK_RULES: dict[str, Callable[[Step], Sequence[Any] | None]] = {}


def _block_rule(op_types: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        BLOCK_RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


@_block_rule("Identity StopGradient")
def _same(step: Step) -> Sequence[Any]:
    return step.operands


@_block_rule(
    """Cast Neg Abs Sign Square Sqrt Floor Ceil Round Exp Log Log1p LogicalNot IsNan IsFinite Relu Bucketize
    DecodeCSV DecodeRaw DecodeBase64 StringToNumber AsString StringLength StringStrip StringLower
    StringToHashBucket StringToHashBucketFast StaticRegexReplace OneHot"""
)
def _along_first_operand(step: Step) -> Sequence[Any] | None:
    """These treat each entry of their first operand alike, and may add axes behind it."""
    if not step.varies_only(Stacked | Ragged) or step.node.attrs.get("axis", -1) != -1:
        return None
    column, *settings = step.operands
    if settings:
        step.first()
    return [column._replace(array=result) for result in step.call([column.array, *settings])]


@_block_rule(
    """Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod DivNoNan Maximum Minimum SquaredDifference Equal
    NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr Select SelectV2"""
)
def _broadcasting(step: Step) -> Sequence[Any] | None:
    columns, everywhere = [x for x in step.operands if isinstance(x, Column)], range(len(step.operands))
    if len(columns) == 1 and isinstance(ragged := columns[0], Ragged):
        if any(x.ndim for x in step.operands if x is not ragged):
            return None
        step.first()
        results = step.call([x.array if x is ragged else x for x in step.operands])
        return [ragged._replace(array=results[0])]
    if not step.varies_only(Stacked, everywhere):
        return None
    arrays = [x.array if isinstance(x, Stacked) else x[None] for x in step.operands]
    rank = step.first()[0].ndim + 1
    if step.node.op.type == "Select" and arrays[0].ndim not in (1, rank):  # A vector that picks rows.
        return None
    aligned = [x.reshape(len(x), *(1,) * (rank - x.ndim), *x.shape[1:]) for x in arrays]
    return [Stacked(step.call(aligned)[0])]


@_block_rule("Reshape ExpandDims Squeeze EnsureShape")
def _reshaping(step: Step) -> Sequence[Any] | None:
    if not step.varies_only(Stacked):
        return None
    return [Stacked(step.operands[0].array.reshape(step.size, *step.first()[0].shape))]


@_block_rule("Shape Size Rank")
def _measuring(step: Step) -> Sequence[Any] | None:
    if not isinstance(column := step.operands[0], Ragged) or step.node.op.type == "Rank":
        return None if isinstance(column, Listed) else step.first()
    shapes = np.tile(column.array.shape, (step.size, 1))
    shapes[:, 0] = column.lengths
    result = shapes if step.node.op.type == "Shape" else shapes.prod(1)
    return [Stacked(result.astype(step.node.op.outputs[0].dtype.numpy))]


@_block_rule("Pack Unpack ConcatV2 StridedSlice Slice Split SplitV Transpose ReverseV2 Tile")
def _moving(step: Step) -> Sequence[Any] | None:
    """These only move entries, so running them on the entries' numbers shows where each goes."""
    declared = step.node.definition.flat_operands(step.node.attrs)
    moved = [i for i, operand in enumerate(declared) if operand.type == "T"]
    if not step.varies_only(Stacked, moved):
        return None
    step.first()
    numbered, parts, count = list(step.operands), [], 0
    for position in moved:
        x = step.operands[position]
        array = x.array if isinstance(x, Stacked) else np.broadcast_to(x, (step.size, *x.shape))
        parts.append(array.reshape(step.size, -1))
        numbered[position] = np.arange(count, count := count + parts[-1].shape[1]).reshape(array.shape[1:])
    entries = np.concatenate(parts, 1) if parts[1:] else parts[0]
    return [Stacked(entries.take(numbers, 1)) for numbers in step.call(numbered)]


def _counting(lengths: Array) -> Array:
    return wire.places(np.zeros_like(lengths), lengths)[:, None]


@_block_rule("ParseSingleExample")
def _parsing(step: Step) -> Sequence[Any] | None:
    (records, *defaults), attrs = step.operands, step.node.attrs
    if not step.varies_only(Stacked) or records.array.ndim != 1:
        return None
    keys = [key.encode(errors="surrogateescape") for key in (*attrs["sparse_keys"], *attrs["dense_keys"])]
    found = wire.read_features(records.array.tolist(), keys, [*attrs["sparse_types"], *attrs["Tdense"]])
    sparse, dense = found[: len(attrs["sparse_keys"])], found[len(attrs["sparse_keys"]) :]
    return [
        *(Ragged(_counting(feature.lengths), feature.lengths) for feature in sparse),
        *(Ragged(feature.values, feature.lengths) for feature in sparse),
        *(Stacked(feature.lengths[:, None]) for feature in sparse),
        *(
            Ragged(*examples.in_blocks(feature, shape[1:]))
            if None in shape
            else Stacked(examples.in_rows(feature, shape, default))
            for feature, shape, default in zip(dense, attrs["dense_shapes"], defaults)
        ),
    ]


@_block_rule("SparseToDense")
def _densifying(step: Step) -> Sequence[Any] | None:
    """A parsed VarLenFeature has every entry, in order."""
    indices, shape, values, default = step.operands
    if not (isinstance(indices, Ragged) and isinstance(values, Ragged) and isinstance(shape, Stacked)):
        return None
    if isinstance(default, Column) or not np.array_equal(indices.lengths, values.lengths):
        return None
    step.first()
    is_full = np.array_equal(shape.array, values.lengths[:, None])
    return [values] if is_full and np.array_equal(indices.array, _counting(values.lengths)) else None


@_block_rule("BoxSparse")
def _boxing(step: Step) -> Sequence[Any] | None:
    if not all(isinstance(x, Column) for x in step.operands):
        return None
    return [Listed(list(map(SparseTensorValue, *(x.rows() for x in step.operands))))]


@_block_rule("Assert")
def _asserting(step: Step) -> Sequence[Any] | None:
    condition = step.operands[0]
    return step.first() if isinstance(condition, Stacked) and condition.array.all() else None
