"""Loads the families that register what Python's operators and implicit conversions build."""

import graphlift.frontend.ops.array.joining
import graphlift.frontend.ops.array.selection
import graphlift.frontend.ops.array.slice_assignment
import graphlift.frontend.ops.array.slicing
import graphlift.frontend.ops.math.elementwise
import graphlift.frontend.ops.math.matmul
import graphlift.frontend.ops.math.segments
import graphlift.frontend.ops.sparse.arithmetic  # noqa: F401
