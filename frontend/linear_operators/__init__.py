"""`tf.linalg.LinearOperator` and its subclasses: matrices that are applied without being stored."""

import graphlift.frontend.linear_operators.algebra  # noqa: F401 (any operator may be inverted or multiplied)
