"""The `Variable` under `tensorflow.python.ops`, which in 1.15 is TensorFlow 2's class."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.variables.variable import Variable


class _AnyVariable(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Variable)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, Variable)

    def __getattr__(cls, name: str) -> Any:
        return getattr(Variable, name)


class LaterVariable(metaclass=_AnyVariable):
    """`python.ops.variables.Variable`. It makes a resource variable, and any variable is an instance of it.

    Given `collections`, which only the earlier class of that name took, it makes what that class did.
    """

    def __new__(
        cls, initial_value: Any = None, trainable: bool | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        is_earlier = "collections" in kwargs or (args and not isinstance(args[0], bool))
        names = ["collections"] * bool(is_earlier) + [
            "validate_shape",
            "caching_device",
            "name",
            "variable_def",
            "dtype",
        ]
        kwargs |= dict(zip(names[: len(args)], args, strict=True))
        kwargs.setdefault("use_resource", None if is_earlier else True)
        return Variable(initial_value=initial_value, trainable=trainable, **kwargs)  # type: ignore[abstract]
