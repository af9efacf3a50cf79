"""Keras's Layer. Its variables are named by the name scope, and its losses and updates join no collection."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import graph_of, model_scope, name_scope
from graphlift.frontend.keras import constraints, state
from graphlift.frontend.layers import base
from graphlift.frontend.layers.by_name import get_initializer, get_regularizer, resolved
from graphlift.frontend.ops.basic import identity, placeholder
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.variable import Variable, VariableAggregation, VariableSynchronization

_MASKS = object()


@dataclasses.dataclass(eq=False)
class Call:
    """One application of a layer, from which a functional Model can repeat it."""

    layer: Any
    inputs: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: Any

    def record(self) -> None:
        """Make this the latest origin of its outputs."""
        self.layer._calls.append(self)
        for output in tensors_in(self.outputs):
            output.graph.attachments.setdefault(Call, {})[output] = self


def tensors_in(values: Any) -> list[Any]:
    """The leaves of a nest that are computed in a graph."""
    return [x for x in nest.flatten(values) if is_tensor(x) and hasattr(x, "graph")]


def mask_of(x: Any) -> Any:
    """Which steps of a layer's output count, or None."""
    return x.graph.attachments.get(_MASKS, {}).get(x) if isinstance(x, Tensor) else None


def attach_masks(values: Any, masks: Any) -> None:
    """Give each of a nest of tensors its mask, for the layers that are called on it."""
    for value, mask in zip(nest.flatten(values), nest.flatten(masks)):
        if mask is not None:
            value.graph.attachments.setdefault(_MASKS, {})[value] = mask


def accepts(function: Callable[..., Any], name: str) -> bool:
    """Whether a function has a parameter of this name."""
    return name in inspect.signature(function).parameters


def _held(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _held(part)
    elif isinstance(value, base.Layer | Variable):
        yield value


class _Enclosing(threading.local):
    training: Any = None
    """The `training` of the layer that is being called, which the layers that it calls inherit."""


_ENCLOSING = _Enclosing()


@contextlib.contextmanager
def handing_on(training: Any) -> Iterator[None]:
    """Layers that are called in the block with no `training` of their own get this one, unless it is None."""
    outer = _ENCLOSING.training
    _ENCLOSING.training = outer if training is None else training
    try:
        yield
    finally:
        _ENCLOSING.training = outer


class Layer(base.Layer):
    """Makes its weights in `build` at the first call, and its ops in `call`.

    The layers and variables in its attributes count as its own.
    """

    _first_number = 0
    supports_masking = False
    stateful = False
    _trainable = True

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        dynamic: bool = False,
        **kwargs: Any,
    ) -> None:
        if dynamic:
            raise NotImplementedError(
                "A dynamic layer needs eager execution, which is out of scope for graphlift."
            )
        sizes = kwargs.get("input_shape", [kwargs["input_dim"]] if "input_dim" in kwargs else None)
        sizes = None if sizes is None else (kwargs.get("batch_size"), *sizes)
        self._batch_input_shape = kwargs.get("batch_input_shape", sizes)
        self._initial_weights = kwargs.pop("weights", None)
        self._calls: list[Call] = []
        self._penalties: list[Callable[[], Any]] = []
        super().__init__(trainable, name, dtype, **kwargs)
        self.activity_regularizer = get_regularizer(self.activity_regularizer)

    def _keep(self, given: dict[str, Any]) -> None:
        """Initialize, and keep a constructor's other arguments as attributes."""
        given = resolved(given)
        common = {
            key: given.pop(key) for key in ("trainable", "name", "activity_regularizer") if key in given
        }
        Layer.__init__(self, **common, **given.pop("kwargs"))
        vars(self).update(given)

    def _attributes(self, kind: type) -> list[Any]:
        values = [value for key, value in vars(self).items() if key not in ("_calls", "_updates", "_losses")]
        return list(dict.fromkeys(x for x in _held(values) if isinstance(x, kind) and x is not self))

    def _children(self) -> list[Any]:
        return self._attributes(base.Layer)

    def _family(self) -> list[Any]:
        return list(dict.fromkeys([self, *(x for child in self._children() for x in child._family())]))

    def _gathered(self, own: list[Any], attribute: str) -> list[Any]:
        return list(
            dict.fromkeys([*own, *(x for child in self._children() for x in getattr(child, attribute))])
        )

    def _own_weights(self, trainable: bool) -> list[Any]:
        found = self._own | {v: v.trainable for v in self._attributes(Variable) if v not in self._own}
        return sorted((v for v, kind in found.items() if kind == trainable), key=lambda v: v.op._id)

    @property
    def trainable(self) -> bool:
        """Whether the weights count as trainable. Setting it sets that of the layers within."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for child in self._children() if "_trainable" in vars(self) else ():
            child.trainable = value
        self._trainable = value

    @property
    def trainable_weights(self) -> list[Any]:
        return self._gathered(self._own_weights(True), "trainable_weights") if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        frozen = [] if self.trainable else self._own_weights(True)
        children = "non_trainable_weights" if self.trainable else "weights"
        return self._gathered(frozen + self._own_weights(False), children)

    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)
    variables = property(lambda self: self.weights)

    @property
    def losses(self) -> list[Any]:
        """The penalties on results, and then those on weights."""
        found = [convert_to_tensor(x) for penalty in self._penalties if (x := penalty()) is not None]
        return self._gathered(self._losses + found, "losses")

    @property
    def updates(self) -> list[Any]:
        """The ops that move statistics and states. Nothing runs them unless the program does."""
        return self._gathered(self._updates, "updates") if self.trainable or self.stateful else []

    def get_losses_for(self, inputs: Any) -> list[Any]:
        """The losses that are computed from `inputs`; for None, those that need no input."""
        bound = {x for layer in self._family() for x in layer._losses if x not in layer._unconditional}
        return (
            [x for x in self.losses if x not in bound] if inputs is None else super().get_losses_for(inputs)
        )

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Record penalties, or functions that build them."""
        for loss in nest.flatten(losses):
            if callable(loss):
                self._penalties.append(loss)
            elif loss is not None:
                self._losses.append(loss if is_tensor(loss) else convert_to_tensor(loss, state.floatx()))
                self._unconditional |= {self._losses[-1]} if inputs is None else set()

    def add_weight(  # type: ignore[override]
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        partitioner: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        collections: Any = None,
    ) -> Any:
        """A new resource variable, named within the current name scope."""
        if partitioner is not None or use_resource is False:
            raise NotImplementedError("The weights of a Keras layer are whole resource variables.")
        dtype = dtypes.as_dtype(dtype or self.dtype or state.floatx()).base_dtype
        self.dtype = self.dtype or dtype.name
        start = get_initializer(
            ("glorot_uniform" if dtype.is_floating else "zeros") if initializer is None else initializer
        )
        start = start() if isinstance(start, type) else start
        sizes = TensorShape(() if shape is None else shape).as_list()
        trainable = synchronization != VariableSynchronization.ON_READ if trainable is None else trainable
        weight = state.variable(
            lambda: start(sizes, dtype=dtype),
            dtype,
            name,
            constraints.get(constraint),
            trainable=trainable,  # As in 1.15, a frozen layer's weights are among the graph's trainable ones.
            collections=collections,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        self._own[weight] = trainable
        if regularizer is not None:
            with model_scope(), name_scope(f"{weight.op.name}/Regularizer/"):
                penalty = get_regularizer(regularizer)(weight)
            self._penalties.append(lambda: penalty)
        return weight

    add_variable = add_weight  # type: ignore[assignment]

    def get_config(self) -> dict[str, Any]:
        """The arguments that make a like layer. For a subclass of the program's, only those of Layer."""
        ours = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("graphlift."))
        names = ["name", "trainable", "dtype", *inspect.signature(ours).parameters]
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        """The layer that `get_config` described."""
        return cls(**config)

    def _first_call(self) -> Call:
        if not self._calls:
            raise AttributeError(f"Layer {self.name} has never been called, and so has no inputs or outputs.")
        return self._calls[0]

    input = property(lambda self: self._first_call().inputs)
    output = property(lambda self: self._first_call().outputs)
    input_shape = property(lambda self: nest.map_structure(lambda x: tuple(x.shape.as_list()), self.input))
    output_shape = property(lambda self: nest.map_structure(lambda x: tuple(x.shape.as_list()), self.output))

    def get_input_at(self, node_index: int) -> Any:
        """The inputs of one of the layer's calls."""
        return self._calls[node_index].inputs

    def get_output_at(self, node_index: int) -> Any:
        """The outputs of one of the layer's calls."""
        return self._calls[node_index].outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """The mask of the outputs."""
        return mask if self.supports_masking else None

    def _placeholders(self, input_shape: Any) -> Any:
        if isinstance(input_shape, dict):
            return {key: self._placeholders(sizes) for key, sizes in input_shape.items()}
        if isinstance(input_shape, list | tuple) and any(
            isinstance(x, list | tuple | TensorShape) for x in input_shape
        ):
            return [self._placeholders(sizes) for sizes in input_shape]
        return placeholder(self.dtype or state.floatx(), input_shape)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shapes of the outputs. A layer that has no weights is tried out in a graph of its own."""
        if type(self).build is not base.Layer.build or self._children() or self._own:
            raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape")
        with Graph().as_default():
            return nest.map_structure(lambda x: x.shape, self.call(self._placeholders(input_shape)))

    def _build_for(self, inputs: Any) -> None:
        if not self.built:
            if self.dtype is None and (given := tensors_in(inputs)) and given[0].dtype.is_floating:
                self.dtype = given[0].dtype.base_dtype.name
            self.build(nest.map_structure(lambda x: getattr(x, "shape", None), inputs))
            self.built = True

    @contextlib.contextmanager
    def _calling(self, inputs: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
        """Add the `mask` and the `training` that were left out to `kwargs`, and yield the mask."""
        parameters = inspect.signature(self.call).parameters
        positional = dict(zip(list(parameters)[1:], args))
        open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        mask = (positional | kwargs).get("mask")
        if mask is None and any(mask_of(x) is not None for x in nest.flatten(inputs)):
            mask = nest.map_structure(mask_of, inputs)
        offers = (positional | kwargs).get("training"), _ENCLOSING.training, state.phase_so_far()
        training = next((x for x in offers if x is not None), None)
        for key, value in (("mask", mask), ("training", training)):
            if value is not None and key not in positional and (key in parameters or open_ended):
                kwargs[key] = value
        self._call_inputs = nest.flatten(inputs)
        try:
            with handing_on(training):
                yield mask
        finally:
            self._call_inputs = []

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if "_calls" not in vars(self):
            raise RuntimeError("You must call `super().__init__()` in the layer constructor.")
        inputs = nest.map_structure(
            lambda x: convert_to_tensor(x) if isinstance(x, np.ndarray | float | int) else x, inputs
        )
        self._check_inputs(nest.flatten(inputs))
        given, passed = tensors_in([inputs, args, kwargs]), dict(kwargs)
        with graph_of(given).as_default(), name_scope(self.name):
            self._build_for(inputs)
            with self._calling(inputs, args, passed) as mask:
                outputs = self.call(inputs, *args, **passed)
            if outputs is None:
                raise ValueError(f"A layer's `call` method should return a Tensor, not None: {self.name}")
            # An input that is handed on must not seem to come from this layer.
            if any(x is y for x in tensors_in(outputs) for y in given):
                outputs = nest.map_structure(
                    lambda x: identity(x) if any(x is y for y in given) else x, outputs
                )
            self._add_activity_losses(outputs, inputs)
            attach_masks(outputs, self.compute_mask(inputs, mask))
        Call(self, inputs, args, kwargs, outputs).record()
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None
        return outputs
