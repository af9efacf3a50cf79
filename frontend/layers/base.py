"""Layer, the base of all layers, and the maker of their functional forms."""

from __future__ import annotations

import collections
import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import add_to_collection, get_default_graph, model_scope, name_scope
from graphlift.frontend.keras import state
from graphlift.frontend.ops.array.shaping import shape as shape_of
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.scope import VariableScope, arguments, get_variable, variable_scope
from graphlift.frontend.variables.variable import Variable, VariableAggregation, VariableSynchronization

_IN_THE_GRAPH = (Tensor, Operation, Variable, PartitionedVariable, VariableScope)


@dataclasses.dataclass
class InputSpec:
    """What a layer demands of an input."""

    dtype: Any = None
    shape: Any = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: dict[int, Any] | None = None

    def objection(self, x: Any) -> str | None:
        """The first demand that `x` cannot meet."""
        rank = x.shape.ndims
        if self.dtype is not None and x.dtype.base_dtype != self.dtype:
            return f"expected dtype={getattr(self.dtype, 'name', self.dtype)}"
        if rank is None:
            return "it requires a defined rank" if self.ndim or self.min_ndim or self.max_ndim else None
        met = {
            "ndim": self.ndim in (None, rank),
            "max_ndim": rank <= (self.max_ndim or rank),
            "min_ndim": rank >= (self.min_ndim or 0),
            "shape": x.shape.is_compatible_with(self.shape),
        }
        for demand, is_met in met.items():
            if not is_met:
                return f"expected {demand}={getattr(self, demand)}"
        for axis, size in (self.axes or {}).items():
            if not x.shape[axis].is_compatible_with(size):
                return f"expected axis {axis} to have size {size}"
        return None


def _depends_on(node: Any, sources: set[Any]) -> bool:
    """Whether a tensor or an op is one of the tensors `sources`, or is computed from one."""
    pending, seen = [node], set()
    while pending:
        node = pending.pop()
        if node in sources:
            return True
        op = getattr(node, "op", node)
        if op not in seen and hasattr(op, "control_inputs"):
            seen.add(op)
            pending += [*op.inputs, *op.control_inputs]
    return False


class Layer:
    """Makes its variables in `build` at the first call, and its ops in `call`, under one variable scope."""

    _tracks_sub_layers = False
    """Whether the weights, losses and updates of the layers in its attributes count as its own."""

    _first_number = 1
    """The suffix in the `name` of the first layer of a class. Variables go by the scope instead."""

    _unconditional: frozenset[Any] = frozenset()
    """The losses and updates that need no input."""

    def __init__(self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any) -> None:
        self._reuse, scope = kwargs.pop("_reuse", None), kwargs.pop("_scope", None)
        self.activity_regularizer = kwargs.pop("activity_regularizer", None)
        for hint in ("input_shape", "batch_input_shape", "batch_size", "input_dim"):
            kwargs.pop(hint, None)  # Only a Keras model reads these.
        if kwargs:
            raise TypeError(f"Keyword argument not understood: {', '.join(kwargs)}")
        self.trainable, self.built = trainable, False
        self.input_spec: Any = None
        self.dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self._own: dict[Any, bool] = {}
        self._losses: list[Any] = []
        self._updates: list[Any] = []
        self._call_inputs: list[Any] = []
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])", "_", type(self).__name__)
        self.name = self._base_name = getattr(name, "name", name) or words.lower()
        if not name:
            counts = get_default_graph().attachments.setdefault(state.LAYER_NAMES, collections.Counter())
            number = counts[self.name] + self._first_number
            self.name += f"_{number}" if number else ""
            counts[self._base_name] += 1
        self._scope: Any = None
        if scope:
            self._set_scope(scope)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._copy_with(vars(self), memo)

    def _copy_with(self, attributes: dict[str, Any], memo: dict[int, Any]) -> Any:
        """A layer with deep copies of `attributes`. What belongs to the graph, weights too, is shared."""
        twin = memo[id(self)] = copy.copy(self)
        held, seen = list(attributes.values()), set()
        for value in held:  # `nest` would sort the keys of a dictionary, and here they may be variables.
            if isinstance(value, _IN_THE_GRAPH):
                memo[id(value)] = value
            elif isinstance(value, list | tuple | set | frozenset | dict) and id(value) not in seen:
                seen.add(id(value))
                held += [*value, *value.values()] if isinstance(value, dict) else value
        vars(twin).update(copy.deepcopy(attributes, memo))
        return twin

    def _set_scope(self, scope: Any = None) -> None:
        if self._scope is None:
            target = self._base_name if scope is None and self._reuse else scope
            with variable_scope(target, self._base_name) as self._scope:
                pass

    def _entered(self) -> variable_scope:
        return variable_scope(self._scope, reuse=self.built or self._reuse, auxiliary_name_scope=False)

    def _family(self) -> list[Layer]:
        """This layer, and those that it holds in its attributes."""
        found = [self]
        for layer in found if self._tracks_sub_layers else ():
            for value in vars(layer).values():
                held = value if isinstance(value, list | tuple) else [value]
                found += [x for x in held if isinstance(x, Layer) and x not in found]
        return found

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f'No name available for layer scope: "{self.name}" has not been used yet.')
        return self._scope.name

    @property
    def trainable_weights(self) -> list[Any]:
        layers = [layer for layer in self._family() if layer.trainable and self.trainable]
        return list(dict.fromkeys(v for layer in layers for v, trainable in layer._own.items() if trainable))

    @property
    def non_trainable_weights(self) -> list[Any]:
        trainable = set(self.trainable_weights)
        return list(dict.fromkeys(v for layer in self._family() for v in layer._own if v not in trainable))

    trainable_variables, non_trainable_variables = trainable_weights, non_trainable_weights
    weights = variables = property(lambda self: self.trainable_weights + self.non_trainable_weights)
    losses = property(lambda self: [x for layer in self._family() for x in layer._losses])
    updates = property(
        lambda self: [x for layer in self._family() if layer.trainable for x in layer._updates]
    )

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        partitioner: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Make or share a variable in the layer's scope. Only a new one is regularized."""
        request = arguments(locals(), "regularizer", "kwargs") | kwargs
        if trainable is None:
            trainable = synchronization != VariableSynchronization.ON_READ
        request |= {
            "dtype": dtypes.as_dtype(dtype or self.dtype or "float32"),
            "trainable": trainable and self.trainable,
        }
        self.dtype = self.dtype or request["dtype"].base_dtype.name
        self._set_scope()
        known = get_default_graph().get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        count = len(known)
        with self._entered():
            variable = get_variable(**request)
        for part in variable if isinstance(variable, PartitionedVariable) else [variable]:
            # A custom getter may freeze the variable, or return a tensor in its place.
            self._own[part] = trainable and (getattr(part, "trainable", False) or not self.trainable)
            if regularizer and len(known) > count:
                with (
                    model_scope(),
                    name_scope(self._scope.original_name_scope),
                    name_scope(f"{name}/Regularizer"),
                ):
                    self.add_loss(regularizer(part))
        return variable

    add_variable = add_weight

    def _channels(self, input_shape: TensorShape, axis: int) -> int:
        size = input_shape.as_list()[axis]
        if size is None:
            raise ValueError(
                "The channel dimension of the inputs should be defined. "
                f"Found `None`. It is axis {axis} of {input_shape}, the input of {self.name}."
            )
        return size

    def _weight(self, role: str, sizes: list[int], name: str | None = None, **options: Any) -> Any:
        """`add_weight` with the attributes `ROLE_initializer`, `ROLE_regularizer` and `ROLE_constraint`."""
        keys = ("initializer", "regularizer", "constraint")
        return self.add_weight(
            name or role, sizes, **{key: getattr(self, f"{role}_{key}", None) for key in keys} | options
        )

    def get_weights(self) -> list[Any]:
        """The values of `weights` in Keras's session."""
        return state.batch_get_value(self.weights)

    def set_weights(self, weights: Any) -> None:
        """Set `weights` in Keras's session."""
        wanted, given = [tuple(w.shape.as_list()) for w in self.weights], [np.shape(w) for w in weights]
        if wanted != given:
            raise ValueError(
                f'The layer "{self.name}" has weights of the shapes {wanted}, but was given {given}.'
            )
        state.batch_set_value(zip(self.weights, weights))

    def count_params(self) -> int:
        """The number of scalars in the weights."""
        if not self.built:
            raise ValueError(f"You tried to call `count_params` on {self.name}, but the layer isn't built.")
        return sum(weight.shape.num_elements() for weight in self.weights)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Record penalties, here and in REGULARIZATION_LOSSES. Give `inputs` if they depend on any."""
        for entry in nest.flatten(losses):
            if (loss := entry() if callable(entry) else entry) is not None:
                loss = loss if is_tensor(loss) else convert_to_tensor(loss, dtypes.float32)
                self._losses.append(loss)
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
                if inputs is None:
                    self._unconditional |= {loss}

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Record updates, which a call of a trainable layer adds to UPDATE_OPS."""
        sources = {x for x in self._call_inputs or nest.flatten(inputs) if is_tensor(x)}
        for entry in nest.flatten(updates):
            update = entry() if callable(entry) else entry
            self._updates.append(update)
            if not (sources and _depends_on(update, sources)):
                self._unconditional |= {update}

    def _those_for(self, nodes: Iterable[Any], inputs: Any) -> list[Any]:
        free = {node for layer in self._family() for node in layer._unconditional}
        if inputs is None:
            return [node for node in nodes if node in free]
        sources = set(nest.flatten(inputs))
        return [node for node in nodes if node not in free and _depends_on(node, sources)]

    def get_losses_for(self, inputs: Any) -> list[Tensor]:
        """The losses that are computed from `inputs`; for None, those that need no input."""
        return self._those_for(self.losses, inputs)

    def get_updates_for(self, inputs: Any) -> list[Any]:
        """The updates that are computed from `inputs`; for None, those that need no input."""
        return self._those_for(self.updates, inputs)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        """The shape of the result for inputs of `input_shape`."""
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape")

    def build(self, input_shape: Any) -> None:
        """Make the variables."""
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Build the ops."""
        return inputs

    def _check_inputs(self, flat: list[Any]) -> None:
        for index, (spec, x) in enumerate(zip(nest.flatten(self.input_spec), flat)):
            if spec is not None and (problem := spec.objection(convert_to_tensor(x))):
                raise ValueError(
                    f"Input {index} of layer {self.name} is incompatible with the layer: {problem}, for {x}"
                )

    def _add_activity_losses(self, outputs: Any, inputs: Any) -> None:
        for output in nest.flatten(outputs) if self.activity_regularizer else ():
            with name_scope("ActivityRegularizer"):
                if (penalty := self.activity_regularizer(output)) is not None:
                    penalty = convert_to_tensor(penalty)
                    self.add_loss(penalty / cast(shape_of(output)[0], penalty.dtype), inputs)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        self._set_scope(kwargs.pop("scope", None))
        inputs = nest.map_structure(
            lambda x: convert_to_tensor(x) if hasattr(x, "ndim") and not is_tensor(x) else x, inputs
        )
        flat = nest.flatten(inputs)
        self._check_inputs(flat)
        with self._entered() as scope, name_scope(scope.original_name_scope):
            if not self.built:
                if self.dtype is None and flat and is_tensor(flat[0]):
                    self.dtype = flat[0].dtype.base_dtype.name
                self.build(nest.map_structure(lambda x: getattr(x, "shape", None), inputs))
            if "scope" in inspect.signature(self.call).parameters:
                kwargs["scope"] = scope
            self._call_inputs = flat
            try:
                outputs = self.call(inputs, *args, **kwargs)
            finally:
                self._call_inputs = []
            self.built = True
            self._add_activity_losses(outputs, inputs)
        collected = get_default_graph().get_collection_ref(GraphKeys.UPDATE_OPS)
        collected += [update for update in self.updates if update not in collected]
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Call the layer."""
        return self(inputs, *args, **kwargs)


def functional(layer: type[Layer], training_before: str = "") -> Callable[..., Any]:
    """The function that makes a `layer` and applies it. `training` goes before the parameter so named."""

    def parameter(name: str, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)

    own = {name: p for name, p in inspect.signature(layer).parameters.items() if name != "kwargs"}
    if "renorm" in own:  # Batch normalization's function puts its later additions last.
        own = dict(
            sorted(own.items(), key=lambda item: item[0].startswith(("renorm", "fused", "virtual", "adjust")))
        )
    parameters = [parameter("inputs")]
    for name, entry in own.items():
        parameters += [parameter("training", False)] * (name == training_before) + [entry]
        parameters += [parameter("reuse", None)] * (name == "name" and "trainable" in own)
    signature = inspect.Signature(parameters)

    def apply(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        inputs, mode = (
            given.pop("inputs"),
            {"training": given.pop("training", False)} if training_before else {},
        )
        if "trainable" in own:
            given |= {"_scope": given.get("name"), "_reuse": given.pop("reuse", None)}
        return layer(**given)(inputs, **mode)

    apply.__signature__, apply.__doc__ = signature, layer.__doc__  # type: ignore[attr-defined]
    return apply
