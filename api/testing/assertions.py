"""The assertions of `tf.test.TestCase`: on arrays, tensors, protos and errors."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from absl.testing import absltest
from google.protobuf import text_format

from graphlift.formats.errors import OpError
from graphlift.frontend import nest
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.devices import canonical_name
from graphlift.frontend.graph.graph import GRAPH_DEF_VERSION
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.sessions import get_default_session
from graphlift.runtime.session import Session

_SHOWN = 10


def _ordered(compare: np.ufunc, words: str) -> Callable[..., None]:
    def check(self: Assertions, a: Any, comparison_target: Any) -> None:
        values = self._array(a)
        self._assert_all(compare(values, comparison_target), f"not {words} {comparison_target}", values)

    check.__doc__ = f"Every entry of `a` is {words} `comparison_target`."
    return check


def _comparable(array: np.ndarray) -> np.ndarray:
    """Text as bytes, which is how a session returns it, and bfloat16 as a type that NumPy knows."""
    if array.dtype == ml_dtypes.bfloat16:
        return array.astype(np.float32)
    if array.dtype.kind in "OSU":
        encode = np.frompyfunc(lambda entry: entry.encode() if isinstance(entry, str) else entry, 1, 1)
        return np.asarray(encode(array), object)
    return array


def _as_lists(value: Any) -> Any:
    """A RaggedTensorValue as nested lists, and anything else as it is."""
    return value.to_list() if hasattr(value, "row_splits") else value


def _as_mapping(value: Any) -> Any:
    return value._asdict() if hasattr(value, "_asdict") else value


class Assertions(absltest.TestCase):
    """Wherever an array is expected, a tensor may be given, and is evaluated."""

    def _session_for_evaluation(self) -> contextlib.AbstractContextManager[Any]:
        return Session()

    def evaluate(self, tensors: Any) -> Any:
        """The values of `tensors`, in the default session or else the test's own."""
        default = get_default_session()
        with contextlib.nullcontext(default) if default else self._session_for_evaluation() as session:
            return session.run(tensors)

    def _evaluated(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) or not any(map(is_tensor, leaves := nest.flatten(value))):
            return value
        results = iter(self.evaluate([leaf for leaf in leaves if is_tensor(leaf)]))
        return nest.pack_sequence_as(value, [next(results) if is_tensor(leaf) else leaf for leaf in leaves])

    def _array(self, value: Any) -> np.ndarray:
        value = _as_lists(self._evaluated(value))
        try:
            array = np.asarray(value)
        except ValueError:  # Rows of different lengths are compared as lists.
            return np.fromiter((self._array(row).tolist() for row in value), object)
        # NumPy's fixed-width strings drop trailing NULs.
        return np.asarray(value, object) if array.dtype.kind in "SU" else array

    _GetNdArray = _array

    def _assert_all(self, ok: Any, problem: str, *arrays: np.ndarray, msg: Any = None) -> None:
        ok = np.asarray(ok, bool)
        if ok.all():
            return
        places = np.argwhere(~ok)
        lines = [f"{len(places)} of {ok.size} entries are {problem}. {msg or ''}"]
        for place in map(tuple, places[:_SHOWN].tolist()):
            entries = (str(np.broadcast_to(array, ok.shape)[place]) for array in arrays)
            lines.append(f"  at {list(place)}: {' vs '.join(entries)}")
        self.fail("\n".join(lines))

    def _same_shaped(self, a: Any, b: Any, msg: Any) -> tuple[np.ndarray, np.ndarray]:
        a, b = _comparable(self._array(a)), _comparable(self._array(b))
        if a.shape != b.shape:
            self.fail(f"Shape mismatch: expected {a.shape}, got {b.shape}. {msg or ''}")
        return a, b

    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """`a` and `b` have one shape and equal entries. NaN equals NaN."""
        a, b = self._same_shaped(a, b, msg)
        self._assert_all((a == b) | ((a != a) & (b != b)), "not equal", a, b, msg=msg)

    def assertAllClose(self, a: Any, b: Any, rtol: Any = 1e-6, atol: Any = 1e-6, msg: Any = None) -> None:
        """Two arrays, or two nests of arrays, differ by no more than `atol + rtol * abs(b)`."""
        a, b = self._evaluated([a, b])
        self._assert_close(a, b, rtol, atol, msg or "")

    def _assert_close(self, a: Any, b: Any, rtol: Any, atol: Any, msg: Any) -> None:
        a, b = _as_mapping(_as_lists(a)), _as_mapping(_as_lists(b))
        if isinstance(a, Mapping) != isinstance(b, Mapping):
            raise ValueError(f"Can't compare dict to non-dict: {a!r} and {b!r}. {msg}")
        if isinstance(a, Mapping):
            self.assertCountEqual(a, b, f"mismatched keys. {msg}")
            keys: Any = a
        elif isinstance(a, list | tuple) and object in (self._array(a).dtype, self._array(b).dtype):
            if len(a) != len(b):
                raise ValueError(f"Mismatching length: {len(a)} and {len(b)} items. {msg}")
            keys = range(len(a))
        else:
            a, b = self._same_shaped(a, b, msg)
            close = np.isclose(a, b, rtol, atol, equal_nan=True)
            return self._assert_all(close, f"not close (rtol={rtol}, atol={atol})", a, b, msg=msg)
        for key in keys:
            self._assert_close(a[key], b[key], rtol, atol, f"{msg}[{key!r}]")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        """`assertAllClose`, with the loosest tolerances that apply to either dtype."""
        a, b = self._array(a), self._array(b)
        by_dtype = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        rtols, atols = zip((rtol, atol), *(by_dtype.get(x.dtype.name, (rtol, atol)) for x in (a, b)))
        self.assertAllClose(a, b, max(rtols), max(atols), msg)

    def _assert_fails(self, message: str, assertion: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        try:
            assertion(*args, **kwargs)
        except self.failureException:
            return
        self.fail(message)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        """`assertAllClose` would fail."""
        self._assert_fails("The two values are close at all elements", self.assertAllClose, a, b, **kwargs)

    def assertNotAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """`assertAllEqual` would fail."""
        self._assert_fails(
            f"The two values are equal at all elements. {msg or ''}", self.assertAllEqual, a, b
        )

    assertAllGreater = _ordered(np.greater, "greater than")
    assertAllGreaterEqual = _ordered(np.greater_equal, "at least")
    assertAllLess = _ordered(np.less, "less than")
    assertAllLessEqual = _ordered(np.less_equal, "at most")

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Every entry is a number between the bounds."""
        values = _comparable(self._array(target))
        if values.dtype.kind not in "iuf":
            self.fail(f"The value of {target} does not have an ordered numeric type, but {values.dtype}")
        above = values > lower_bound if open_lower_bound else values >= lower_bound
        below = values < upper_bound if open_upper_bound else values <= upper_bound
        interval = f"{'[('[open_lower_bound]}{lower_bound}, {upper_bound}{'])'[open_upper_bound]}"
        self._assert_all(above & below, f"outside the range {interval}", values)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        """Every entry is one of `expected_set`."""
        values = self._array(target)
        self._assert_all(np.isin(values, list(expected_set)), f"not in the set {expected_set}", values)

    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        """Two numbers differ by no more than `err`."""
        f1, f2 = self._evaluated([f1, f2])
        self.assertTrue(
            f1 == f2 or math.fabs(np.asarray(f1 - f2).item()) <= err, f"{f1} != {f2} +/- {err} {msg or ''}"
        )

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        """Two vectors differ by no more than `err` in each entry."""
        first, second = self._evaluated([farray1, farray2])
        self.assertEqual(len(first), len(second), msg)
        for f1, f2 in zip(first, second):
            self.assertNear(f1, f2, err, msg)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The Euclidean distance between two arrays is below `err`."""
        self.assertLess(np.linalg.norm(self._array(ndarray1) - self._array(ndarray2)), err, msg)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """The value of `target` has this dtype."""
        self.assertEqual(self._array(target).dtype, getattr(expected_dtype, "numpy", expected_dtype))

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: Any = None) -> None:
        """The static shape of a tensor is the shape of an array."""
        if not isinstance(np_array, np.ndarray | np.generic):
            raise TypeError("np_array must be a Numpy ndarray or Numpy scalar")
        if not isinstance(tf_tensor, Tensor):
            raise TypeError("tf_tensor must be a Tensor")
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        """Two device names or specs mean the same."""
        self.assertEqual(canonical_name(device1), canonical_name(device2), msg)

    def assertStartsWith(self, actual: Any, expected_start: Any, msg: Any = None) -> None:
        """A string begins with another."""
        self.assertTrue(
            actual.startswith(expected_start),
            f"{actual!r} does not start with {expected_start!r} {msg or ''}",
        )

    def assertProtoEquals(self, expected_message_maybe_ascii: Any, message: Any, msg: Any = None) -> None:
        """`message` equals another message, which may be in text format. Numbers count to 7 digits."""
        expected = expected_message_maybe_ascii
        if isinstance(expected, str | bytes):
            expected = text_format.Merge(expected, type(message)())
        if type(expected) is not type(message):
            self.fail(f"Can't compare protos of type {type(expected)} and {type(message)}. {msg or ''}")
        self.assertMultiLineEqual(_proto_text(expected), _proto_text(message), msg)

    def assertProtoEqualsVersion(
        self,
        expected: str,
        actual: Any,
        producer: int = GRAPH_DEF_VERSION,
        min_consumer: int = 0,
        msg: Any = None,
    ) -> None:
        """`assertProtoEquals` for a GraphDef whose expected text leaves out the versions."""
        versions = f"versions {{ producer: {producer} min_consumer: {min_consumer} }}"
        self.assertProtoEquals(f"{versions}\n{expected}", actual, msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: Any, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """The block raises this class, and the predicate holds of the error or the pattern is in its text."""
        expected = expected_err_re_or_predicate
        try:
            yield
        except Exception as error:
            text = error.message if isinstance(error, OpError) else str(error)
            if not (
                isinstance(error, exception_type)
                and (expected(error) if callable(expected) else re.search(expected, text))
            ):
                raise self.failureException(f"Exception of type {type(error)}: {error}") from error
        else:
            self.fail(f"{exception_type} not raised")

    def assertRaisesOpError(
        self, expected_err_re_or_predicate: Any
    ) -> contextlib.AbstractContextManager[None]:
        """The block raises a matching `tf.errors.OpError`."""
        return self.assertRaisesWithPredicateMatch(OpError, expected_err_re_or_predicate)

    # Names that unittest has dropped, and that tests of TensorFlow 1.x's time use.
    assertEquals = absltest.TestCase.assertEqual
    assertNotEquals = absltest.TestCase.assertNotEqual
    assertAlmostEquals = absltest.TestCase.assertAlmostEqual
    assertItemsEqual = absltest.TestCase.assertCountEqual
    assertRaisesRegexp = absltest.TestCase.assertRaisesRegex
    assertRegexpMatches = absltest.TestCase.assertRegex
    assertNotRegexpMatches = absltest.TestCase.assertNotRegex
    assert_ = absltest.TestCase.assertTrue


def _proto_text(message: Any) -> str:
    """The text format, in which maps are sorted and fractions are rounded."""
    number = re.compile(r"(?m)^(\s*\w+: )(-?\d+\.\d+(?:e[-+]\d+)?)$")
    return number.sub(lambda match: f"{match[1]}{float(match[2]):.7g}", text_format.MessageToString(message))
