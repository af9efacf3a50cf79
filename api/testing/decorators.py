"""The decorators and scopes of `test_util`. There is only graph mode, so most have nothing to switch."""

from __future__ import annotations

import contextlib
import functools
import unittest
from collections.abc import Callable
from typing import Any

from absl.testing import parameterized

from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.graph import Graph
from graphlift.testing import environment

Test = Callable[..., Any]


def set_producer_version(graph: Graph, producer_version: int) -> None:
    """Make `graph` claim that this GraphDef version made it."""
    graph.graph_def_versions.producer = producer_version


def _apply(decorate: Callable[[Test], Test], func: Test | None) -> Test:
    """Serve both `@decorator` and `@decorator()`."""
    return decorate if func is None else decorate(func)


def unchanged(func: Test | None = None) -> Test:
    """Leave a test as it is: it already runs in the mode that is asked for."""
    return _apply(lambda test: test, func)


def run_v1_only(reason: str, func: Test | None = None) -> Test:
    """Mark a test as needing TensorFlow 1.x's behaviour, which it gets."""
    if not isinstance(reason, str):
        raise ValueError(f"'reason' should be string, got {type(reason)}")
    return unchanged(func)


def marked(description: Any) -> Test:
    """Leave a test as it is: the mark concerns one of TensorFlow's own compilers or kinds of control flow."""
    return unchanged


def skip_if(condition: Any) -> Test:
    """Skip a test if `condition`, which may be a function, holds."""
    return unittest.skipIf(condition() if callable(condition) else condition, "Skipped by skip_if")


def for_all_test_methods(decorator: Callable[..., Test], *args: Any, **kwargs: Any) -> Callable[[type], type]:
    """Apply `decorator(*args, **kwargs)` to each test that a class defines."""

    def decorate(cls: type) -> type:
        for name, member in list(vars(cls).items()):
            if callable(member) and name.startswith("test") and name != "test_session":
                setattr(cls, name, decorator(*args, **kwargs)(member))
        return cls

    return decorate


def build_as_function_and_v1_graph(func: Test | None = None) -> Test:
    """Run a test in a graph of its own."""

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def in_graph(*args: Any, **kwargs: Any) -> None:
            with Graph().as_default():
                test(*args, **kwargs)

        return parameterized.named_parameters(("_v1_graph",))(in_graph)

    return _apply(decorate, func)


def run_v2_only(func: Test | None = None) -> Test:
    """Skip a test that needs TensorFlow 2's behaviour."""
    return _apply(unittest.skip("Test is only compatible with v2"), func)


def run_in_graph_and_eager_modes(
    func: Test | None = None,
    config: Any = None,
    use_gpu: bool = True,
    reset_test: bool = True,
    assert_no_eager_garbage: bool = False,
) -> Test:
    """Run a test once, in graph mode, with a default session. The last two arguments concern eager mode."""

    def decorate(test: Test) -> Test:
        if isinstance(test, type):
            raise ValueError(
                "This decorates test methods. For a class, use run_all_in_graph_and_eager_modes."
            )

        @functools.wraps(test)
        def in_session(self: Any, *args: Any, **kwargs: Any) -> None:
            with self.test_session(config=config, use_gpu=use_gpu):
                test(self, *args, **kwargs)

        return in_session

    return _apply(decorate, func)


run_all_in_graph_and_eager_modes = for_all_test_methods(run_in_graph_and_eager_modes)


def run_gpu_only(func: Test | None = None) -> Test:
    """Skip a test unless there is a GPU."""
    return _apply(unittest.skipUnless(environment.is_gpu_available(), "Test requires GPU"), func)


def run_cuda_only(func: Test | None = None) -> Test:
    """Skip a test unless there is a CUDA GPU."""
    return _apply(unittest.skipUnless(environment.is_gpu_available(True), "Test requires CUDA GPU"), func)


def device(use_gpu: bool) -> contextlib.AbstractContextManager[None]:
    """A device scope for the GPU, if that is asked for and there is one, and else for the CPU."""
    return scopes.device((use_gpu and environment.gpu_device_name()) or "/device:CPU:0")


use_gpu = functools.partial(device, True)
force_cpu = functools.partial(device, False)
force_gpu = functools.partial(scopes.device, "/device:GPU:0")
