"""Matrix products, and the contractions that generalise them."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, INEXACT
from graphlift.frontend.graph.convert import convert_alike, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size, Sizes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import gathering, ordering
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.matrices import matrix_diag_part
from graphlift.frontend.ops.array.shaping import expand_dims, rank, reshape, shape, size, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.complex_numbers import conj
from graphlift.frontend.ops.math.elementwise import not_equal
from graphlift.frontend.ops.math.reductions import cumsum, reduce_all, reduce_prod, reduce_sum


def _product_sizes(a: Shape, b: Shape, flip_a: bool, flip_b: bool) -> Sizes:
    rows, inner_a = (a or (None, None))[-2:][:: -1 if flip_a else 1]
    inner_b, columns = (b or (None, None))[-2:][:: -1 if flip_b else 1]
    problem = f"Matrix size-incompatible: In[0]: {shapes.describe(a)}, In[1]: {shapes.describe(b)}"
    shapes.merge_size(inner_a, inner_b, problem)
    return rows, columns


def _matmul_shape(a: Operand, b: Operand, *, transpose_a: bool, transpose_b: bool) -> Shape:
    left = shapes.with_rank(a.shape, 2, "In[0] is not a matrix")
    right = shapes.with_rank(b.shape, 2, "In[1] is not a matrix")
    return _product_sizes(left, right, transpose_a, transpose_b)


def _batch_shape(x: Operand, y: Operand, *, adj_x: bool, adj_y: bool) -> Shape:
    left, right = (shapes.with_rank_at_least(side.shape, 2) for side in (x, y))
    batch = shapes.broadcast(left and left[:-2], right and right[:-2])
    return shapes.join(batch, _product_sizes(left, right, adj_x, adj_y))


def _equal_batch_shape(x: Operand, y: Operand, *, adj_x: bool, adj_y: bool) -> Shape:
    shapes.merge(x.shape and x.shape[:-2], y.shape and y.shape[:-2], problem="The batches must be alike")
    return _batch_shape(x, y, adj_x=adj_x, adj_y=adj_y)


def _subscripts(equation: str, count: int) -> tuple[list[str], str]:
    """The labels of each input and of the output, with one dot for an ellipsis."""
    left, arrow, output = equation.replace("...", "*").partition("->")
    terms = left.split(",")
    for term in (*terms, output):
        if not all(label.isascii() and label.isalpha() for label in term.replace("*", "", 1)):
            raise ValueError(f"Indices have incorrect format: {equation}")
    if len(terms) != count:
        raise ValueError(f'Got {count} arguments for equation "{equation}", expecting {len(terms)}')
    uses = collections.Counter(left)
    if not arrow:
        once = sorted(label for label in uses if label.isalpha() and uses[label] == 1)
        output = "*" * ("*" in left) + "".join(once)
    if len(set(output)) < len(output) or set(output) - set(left) - {"*"}:
        raise ValueError(f"Unknown or repeated output axes in {equation}")
    return [term.replace("*", ".") for term in terms], output.replace("*", ".")


def _einsum_shape(inputs: list[Operand], *, equation: str) -> Shape:
    terms, output = _subscripts(equation, len(inputs))
    sizes: dict[str, Size] = {}
    batch: Shape = ()
    for term, x in zip(terms, inputs):
        head, dot, tail = term.partition(".")
        problem = f"the subscripts are '{term.replace('.', '...')}'"
        if dot:
            found = shapes.with_rank_at_least(x.shape, len(term) - 1, problem)
            batch = shapes.broadcast(batch, found and found[len(head) : len(found) - len(tail)])
        else:
            found = shapes.with_rank(x.shape, len(term), problem)
        for label, length in (*zip(head, found or ()), *zip(tail[::-1], (found or ())[::-1])):
            sizes[label] = shapes.merge_size(sizes.get(label), length, f"The axis '{label}'")
    if batch and "." not in output:
        raise ValueError(f"The output of {equation} has no ellipsis for the inputs' other axes")
    return shapes.join(*(batch if label == "." else (sizes.get(label),) for label in output))


_TYPES = {"T": INEXACT + INDEX}
_BATCH = "(x: T, y: T, *, adj_x: bool = False, adj_y: bool = False) -> T"
MatMul = define(
    "MatMul(a: T, b: T, *, transpose_a: bool = False, transpose_b: bool = False) -> T",
    shape=_matmul_shape,
    types=_TYPES,
    linear=["a", "b"],
)
BatchMatMulV2 = define(f"BatchMatMulV2{_BATCH}", shape=_batch_shape, types=_TYPES, linear=["x", "y"])
BatchMatMul = define(
    f"BatchMatMul{_BATCH}", shape=_equal_batch_shape, types=_TYPES, linear=["x", "y"], rule="BatchMatMulV2"
)
Einsum = define(
    "Einsum(inputs: N * T, *, equation: str) -> T", shape=_einsum_shape, types={"T": dtypes.NUMBER}
)


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. `*_is_sparse` are hints only."""
    for side, both in ("a", transpose_a and adjoint_a), ("b", transpose_b and adjoint_b):
        if both:
            raise ValueError(f"Only one of transpose_{side} and adjoint_{side} can be True.")
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
        if {a.dtype.base_dtype, b.dtype.base_dtype} == {dtypes.bfloat16, dtypes.float32}:
            return sparse_matmul(a, b, flip_a, flip_b, name=scope)
        # The op for batches conjugates what it flips, and the op for two matrices does not.
        if any(x.static.rank is None or x.static.rank > 2 for x in (a, b)):
            a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
            return BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=scope)
        a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
        return MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)


def sparse_matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The float32 product of two dense matrices. `*_is_sparse` are hints only."""
    with name_scope(name, "SparseMatMul", [a, b]) as scope:
        a, b = cast(a, dtypes.float32), cast(b, dtypes.float32)
        return MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=scope)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of the matrices `a` with the vectors `b`. `*_is_sparse` are hints only."""
    with name_scope(name, "MatVec", [a, b]):
        return squeeze(matmul(a, expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a), -1)


def einsum(equation: str, *inputs: TensorLike, **kwargs: Any) -> Tensor:
    """Sums of products in Einstein's notation, as in `"ij,jk->ik"`. The only keyword is `name`."""
    name = kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"invalid keyword arguments for this function: {', '.join(sorted(kwargs))}")
    with name_scope(name, "einsum", inputs):
        tensors, labels = convert_alike(*inputs), equation.replace(" ", "")
        if labels.isalpha() and labels == labels[::-1] and len(labels) > 2 and 2 in map(labels.count, labels):
            # TensorFlow takes any such subscripts for those of a trace, over the last two axes.
            return reduce_sum(matrix_diag_part(tensors[0]), -1)
        return Einsum(tensors, equation=labels)


def einsum_of_list(inputs: Sequence[TensorLike], equation: str, name: str | None = None) -> Tensor:
    """`einsum`, with the arguments in the op's order."""
    return Einsum(inputs, equation=equation, name=name)


def _paired_axes(a: Tensor, axes: Any) -> Sequence[Any]:
    """The axes of each side that `tensordot` sums over, as lists where they are plain numbers."""
    if isinstance(axes, int | np.integer):
        if axes < 0 or (a.static.rank is not None and axes > a.static.rank):
            raise ValueError(f"'axes' must be from 0 to the number of dimensions of {a}, but is {axes}.")
        return list(range(-axes, 0)), list(range(axes))
    if not isinstance(axes, list | tuple):
        axes = convert_to_tensor(axes, dtypes.int32, "axes")
        return axes[0], axes[1]
    if len(axes) != 2:
        raise ValueError("'axes' must be an integer or have length 2.")
    sides = [[side] if isinstance(side, int | np.integer) else side for side in axes]
    if not any(isinstance(side, Tensor) for side in sides) and len(sides[0]) != len(sides[1]):
        raise ValueError(f"Different number of contraction axes 'a' and 'b': {sides[0]} and {sides[1]}.")
    return sides


def _as_matrix(x: Tensor, summed: Any, summed_first: bool) -> tuple[Tensor, Any, Shape]:
    """`x` with the summed axes made one and the free axes another; and the free sizes, real and static."""
    static = x.static.shape
    step = -1 if summed_first else 1
    if static is not None and np.iterable(summed) and all(isinstance(i, int | np.integer) for i in summed):
        summed = [shapes.wrap_axis(i, len(static)) for i in summed]
        free: Any = [i for i in range(len(static)) if i not in summed]
        order = [i for group in (free, summed)[::step] for i in group]
        moved = x if order == sorted(order) else ordering.transpose(x, order)
        free_static: Shape = tuple(static[i] for i in free)
    else:
        summed = reshape(convert_to_tensor(summed, dtypes.int32), [-1]) % rank(x)
        is_free = reduce_all(not_equal(expand_dims(sequences.range(rank(x)), 1), summed), 1)
        # The k-th free axis is found by counting, because a boolean mask would cut the plan.
        wanted = expand_dims(sequences.range(rank(x) - size(summed)), 1)
        free = reduce_sum(cast(cumsum(cast(is_free, dtypes.int32)) <= wanted, dtypes.int32), 1)
        moved, free_static = ordering.transpose(x, concat([free, summed][::step], 0)), None
    groups = [_sizes_at(x, free), _sizes_at(x, summed)]
    counts = [reduce_prod(g) if isinstance(g, Tensor) else int(g.prod()) for g in groups]
    return reshape(moved, counts[::step]), groups[0], free_static


def _sizes_at(x: Tensor, axes: Any) -> Any:
    static = x.static.shape
    if isinstance(axes, list) and static is not None and all(static[i] is not None for i in axes):
        return np.array([static[i] for i in axes], np.int32)
    return gathering.gather(shape(x), axes)


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    """Sum products over pairs of axes: a list for each side, or how many of a's last and of b's first."""
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        a_axes, b_axes = _paired_axes(a, axes)
        left, a_sizes, a_static = _as_matrix(a, a_axes, summed_first=False)
        right, b_sizes, b_static = _as_matrix(b, b_axes, summed_first=True)
        result = reshape(matmul(left, right), concat([a_sizes, b_sizes], 0), scope)
        result.set_shape(shapes.join(a_static, b_static))
        return result


def _at(a: TensorLike, b: TensorLike) -> Tensor:
    left, right = convert_alike(a, b)
    return matmul(left, right, name="matmul")


BUILDERS["matmul"] = _at
