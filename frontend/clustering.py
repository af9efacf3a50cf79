"""`contrib.factorization.KMeans`: Lloyd's algorithm and its mini-batch form, as a graph."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, ones_like, shape, zeros
from graphlift.frontend.ops.basic import identity, to_float
from graphlift.frontend.ops.checks import assert_equal, assert_greater_equal
from graphlift.frontend.ops.control.basics import group, no_op, with_dependencies
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import argmin, reduce_min, reduce_sum
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.nn.normalization import l2_normalize
from graphlift.frontend.ops.random import random_uniform
from graphlift.frontend.variables.variable import Variable

SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE = "squared_euclidean", "cosine"
RANDOM_INIT = "random"


class KMeans:
    """Clusters the rows of `inputs`, a float32 matrix or a list of them.

    `initial_clusters` is "random", the centers, or a function of the inputs and the number wanted. The two
    last arguments belong to ways of starting that are refused.
    """

    def __init__(
        self,
        inputs: Any,
        num_clusters: int,
        initial_clusters: Any = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        use_mini_batch: bool = False,
        mini_batch_steps_per_iteration: int = 1,
        random_seed: int = 0,
        kmeans_plus_plus_num_retries: int = 2,
        kmc2_chain_length: int = 200,
    ) -> None:
        if distance_metric not in (SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE):
            raise ValueError(f"Unsupported distance metric '{distance_metric}'")
        if isinstance(initial_clusters, str) and initial_clusters != RANDOM_INIT:
            raise NotImplementedError(f"initial_clusters may be 'random', but not {initial_clusters!r}.")
        if use_mini_batch and mini_batch_steps_per_iteration != 1:
            raise NotImplementedError("mini_batch_steps_per_iteration must be 1.")
        self._inputs = [
            convert_to_tensor(x, "float32") for x in (inputs if type(inputs) is list else [inputs])
        ]
        self._count, self._initial, self._seed = num_clusters, initial_clusters, random_seed
        self._is_cosine, self._is_mini_batch = distance_metric == COSINE_DISTANCE, use_mini_batch

    def _scaled(self, rows: Any) -> Tensor:
        return l2_normalize(rows, 1) if self._is_cosine else convert_to_tensor(rows)

    def _distances(self, rows: Tensor, centers: Tensor) -> Tensor:
        rows, centers = self._scaled(rows), self._scaled(centers)
        products = matmul(rows, centers, transpose_b=True)
        if self._is_cosine:
            return 1 - products
        return reduce_sum(rows * rows, 1, keepdims=True) - 2 * products + reduce_sum(centers * centers, 1)

    def _first_centers(self) -> Tensor:
        if isinstance(self._initial, str):
            rows = concat(self._inputs, 0)
            enough = assert_greater_equal(shape(rows)[0], self._count, message="Fewer rows than clusters.")
            picked = random_uniform([self._count], 0, shape(rows)[0], "int32", self._seed)
            return with_dependencies([enough], gather(rows, picked))
        given = self._initial(self._inputs, self._count) if callable(self._initial) else self._initial
        given = to_float(given)
        return with_dependencies([assert_equal(shape(given)[0], self._count)], given)

    def _step(self, centers: Any, nearest: Tensor) -> Operation:
        rows = self._scaled(concat(self._inputs, 0))
        sums = unsorted_segment_sum(rows, nearest, self._count)
        counts = unsorted_segment_sum(ones_like(nearest), nearest, self._count)
        sizes = to_float(counts)[:, None]
        if not self._is_mini_batch:
            # As in TensorFlow, a center without rows goes to the origin.
            return group(centers.assign(self._scaled(sums / (sizes + 1e-6))))
        seen: Any = Variable(ones([self._count], "int64"))  # type: ignore[abstract]
        # TensorFlow reads the totals after it has added this batch to them, so the batch counts twice.
        totals = to_float(seen.assign_add(counts))[:, None] + sizes
        return group(centers.assign_add((sums - sizes * centers) / totals))

    def training_graph(self) -> tuple[Any, ...]:
        """For each input: all distances, the nearest centers, and the distances to those. Then whether there
        are centers yet, the op that chooses the first ones, and the op that makes one step.
        """
        if (width := self._inputs[0].shape.with_rank(2)[1].value) is None:
            raise ValueError("KMeans needs inputs whose second size is known.")
        centers: Any = Variable(zeros([self._count, width]), name="clusters")  # type: ignore[abstract]
        started: Any = Variable(False, name="initialized")  # type: ignore[abstract]

        def start() -> Operation:
            with control_dependencies([centers.assign(self._scaled(self._first_centers()))]):
                return group(started.assign(True))

        distances = [self._distances(x, identity(centers)) for x in self._inputs]
        nearest, least = tuple(argmin(d, 1) for d in distances), tuple(reduce_min(d, 1) for d in distances)
        step = self._step(centers, concat(nearest, 0))
        return distances, nearest, least, started, cond(started, no_op, start), step
