"""Notes the tensors that each statement of the program gets from TensorFlow.

The two sides build a layer from different ops, and Pythons number the lines of a long call differently. But
the n-th tensor that a statement gets is the same one on both.
"""

import ast
import bisect
import collections
import functools
import linecache
import sys
from types import FrameType
from typing import Any, NamedTuple

_LIBRARIES = {"tensorflow", "tensorflow_core", "tensorflow_estimator", "graphlift", __package__}
_WRAPPERS = {"contextlib", "functools", "six", "wrapt"}
_MOST_RESULTS = 100_000


class Site(NamedTuple):
    statement: str
    """The module, and the first line of the statement."""
    file: str
    line: int


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


@functools.lru_cache(None)
def _statement_lines(file: str) -> list[int]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    return sorted({node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt)})


def site_of(frame: Any) -> Site:
    """The innermost statement of the program itself, from this frame outward."""
    while frame.f_back is not None and (_package(frame) in _LIBRARIES or _package(frame) in _WRAPPERS):
        frame = frame.f_back
    file, line = frame.f_code.co_filename, frame.f_lineno
    starts = _statement_lines(file)
    position = bisect.bisect_right(starts, line)
    return Site(f"{frame.f_globals.get('__name__')}:{starts[position - 1] if position else 0}", file, line)


def leaves(value: Any) -> list[Any]:
    """The parts of nested tuples, lists and dictionaries."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, (list, tuple)):
        return [leaf for part in value[:_MOST_RESULTS] for leaf in leaves(part)]
    return [value]


class Returned(NamedTuple):
    value: Any
    """A Tensor or an IndexedSlices."""
    site: Site
    gradient_for: str
    """For a gradient, the name of its source; else empty."""


class Sites:
    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._returned: dict[int, Returned] = collections.OrderedDict()
        sys.settrace(self._on_call)

    def _on_call(self, frame: Any, *_: Any) -> Any:
        if frame.f_back is None or _package(frame) not in _LIBRARIES:
            return None
        if _package(frame.f_back) in _LIBRARIES and frame.f_code.co_name != "compute_gradients":
            return None
        if hasattr(frame, "f_trace_lines"):
            frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: Any, event: str, result: Any) -> Any:
        if event == "return" and result is not None:
            if frame.f_code.co_name == "compute_gradients":
                for gradient, variable in result if isinstance(result, list) else ():
                    self._note(gradient, frame, variable.name)
            elif frame.f_code.co_name == "gradients" and "xs" in frame.f_locals:
                for gradient, source in zip(result, leaves(frame.f_locals["xs"])):
                    self._note(gradient, frame, getattr(source, "name", "its source"))
            elif frame.f_code.co_name != "run":
                for value in leaves(result):
                    self._note(value, frame, "")
        return self._on_event

    def _note(self, value: Any, frame: Any, gradient_for: str) -> None:
        if isinstance(value, (self._tf.Tensor, self._tf.IndexedSlices)) and id(value) not in self._returned:
            self._returned[id(value)] = Returned(value, site_of(frame), gradient_for)

    def in_graph(self, graph: Any) -> dict[str, Returned]:
        """The tensors outside conds and loops, by keys that both sides share.

        A key holds the number of tensors that its statement got, so none is paired if the sides count apart.
        """
        sys.settrace(None)
        statements = collections.defaultdict(list)
        for x in self._returned.values():
            if x.value.graph is graph and graph.is_fetchable(x.value.op):
                statements[x.site.statement, bool(x.gradient_for)].append(x)
        return {
            f"{statement} {'gradient' * is_gradient} {i}/{len(group)}": x
            for (statement, is_gradient), group in statements.items()
            for i, x in enumerate(group)
        }
