"""Accumulators, which add up the gradients of several threads and drop those that are out of date."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.shapes import scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.queues import SHARING, define_stateful
from graphlift.frontend.tensor_shape import TensorShape

_ATTRS = f"(*, dtype: dtype, shape: shape, {SHARING}, reduction_type: {{'MEAN', 'SUM'}} = 'MEAN') -> resource"
_Dense = define_stateful(f"ConditionalAccumulator{_ATTRS}", shape=lambda: (), hints=["dtype"])
_Sparse = define_stateful(f"SparseConditionalAccumulator{_ATTRS}", shape=lambda: (), hints=["dtype"])
_Count = define_stateful("AccumulatorNumAccumulated(handle: resource) -> int32", shape=scalar_shape)
_SetStep = define_stateful("AccumulatorSetGlobalStep(handle: resource, new_global_step: int64)")
_Apply = define_stateful("AccumulatorApplyGradient(handle: resource, local_step: int64, gradient: dtype)")
_Take = define_stateful(
    "AccumulatorTakeGradient(handle: resource, num_required: int32, *, dtype: dtype) -> dtype",
    hints=["dtype"],
)
_ApplySlices = define_stateful(
    """SparseAccumulatorApplyGradient(handle: resource, local_step: int64, gradient_indices: int64,
        gradient_values: dtype, gradient_shape: int64, *, has_known_shape: bool)"""
)
_TakeSlices = define_stateful(
    "SparseAccumulatorTakeGradient(handle: resource, num_required: int32, *, dtype: dtype)"
    " -> (int64, dtype, int64)",
    hints=["dtype"],
)


class Slices(NamedTuple):
    """Some rows of a gradient, and the shape of the whole."""

    indices: Tensor
    values: Tensor
    shape: Tensor


class ConditionalAccumulatorBase:
    """A sum of gradients, and a step: a gradient from an earlier step is dropped."""

    def __init__(self, dtype: Any, shape: Any, accumulator_ref: Tensor) -> None:
        self.dtype, self._shape = dtypes.as_dtype(dtype), TensorShape(shape)
        self.accumulator_ref, self.name = accumulator_ref, accumulator_ref.op.name.rpartition("/")[2]

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """How many gradients are in the sum."""
        return _Count(self.accumulator_ref, name=name or f"{self.name}_NumAccumulated")

    def set_global_step(self, new_global_step: TensorLike, name: str | None = None) -> Operation:
        """An op that sets the step."""
        return _SetStep(self.accumulator_ref, cast(new_global_step, dtypes.int64), name=name)


def _declare(build: OpBuilder, dtype: Any, shape: Any, **attrs: Any) -> tuple[Any, Any, Tensor]:
    return dtype, shape, build(dtype=dtype, shape=TensorShape(shape), **attrs)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """An accumulator of dense gradients."""

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        super().__init__(*_declare(_Dense, dtype, shape, **attrs))

    def apply_grad(self, grad: TensorLike, local_step: TensorLike = 0, name: str | None = None) -> Operation:
        """An op that adds `grad`, unless `local_step` is behind."""
        grad = convert_to_tensor(grad, self.dtype)
        grad.shape.assert_is_compatible_with(self._shape)
        return _Apply(self.accumulator_ref, cast(local_step, dtypes.int64), grad, name=name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> Tensor:
        """The mean or the sum, once there are that many gradients. The next step then starts."""
        result = _Take(self.accumulator_ref, num_required, dtype=self.dtype, name=name)
        result.set_shape(self._shape)
        return result


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """An accumulator of rows. A row's mean is over the gradients that had that row."""

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str = "sparse_conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        super().__init__(*_declare(_Sparse, dtype, shape, **attrs))

    def apply_grad(
        self,
        grad_indices: TensorLike,
        grad_values: TensorLike,
        grad_shape: TensorLike = None,
        local_step: TensorLike = 0,
        name: str | None = None,
    ) -> Operation:
        """An op that adds these rows, unless `local_step` is behind."""
        given = local_step, grad_indices, [] if grad_shape is None else grad_shape
        step, indices, shape = (cast(x, dtypes.int64) for x in given)
        values, is_known = cast(grad_values, self.dtype), grad_shape is not None
        return _ApplySlices(
            self.accumulator_ref, step, indices, values, shape, has_known_shape=is_known, name=name
        )

    def apply_indexed_slices_grad(
        self, grad: IndexedSlices, local_step: TensorLike = 0, name: str | None = None
    ) -> Operation:
        """`apply_grad` for the parts of `grad`."""
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> Slices:
        """The indices, values and shape of the result, once there are that many gradients."""
        return Slices(*_TakeSlices(self.accumulator_ref, num_required, dtype=self.dtype, name=name))

    def take_indexed_slices_grad(self, num_required: TensorLike, name: str | None = None) -> IndexedSlices:
        """`take_grad` as IndexedSlices."""
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
