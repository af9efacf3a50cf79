"""Model and Sequential, as containers of layers that are called on tensors."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from graphlift.frontend import nest
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.keras import backend, state
from graphlift.frontend.keras.layer import Call, Layer, accepts, attach_masks, handing_on, tensors_in
from graphlift.frontend.layers import base
from graphlift.frontend.variables.variable import Variable


class InputLayer(Layer):
    """The start of a model: a placeholder, or `input_tensor`."""

    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        batch_input_shape: Any = None,
    ) -> None:
        if input_shape is not None and batch_input_shape is not None:
            raise ValueError("Only provide the input_shape OR batch_input_shape argument, not both.")
        if input_shape is not None:
            batch_input_shape = batch_size, *([input_shape] if isinstance(input_shape, int) else input_shape)
        dtype = dtype or (state.floatx() if input_tensor is None else input_tensor.dtype)
        name = name or f"input_{state.get_uid('input')}"
        super().__init__(name=name, dtype=dtype, batch_input_shape=batch_input_shape)
        if input_tensor is None:
            input_tensor = backend.placeholder(batch_input_shape, None, dtype, sparse, name)
        self.built = True
        Call(self, input_tensor, (), {}, input_tensor).record()


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
    batch_shape: Any = None,
) -> Any:
    """A placeholder for a batch of examples of `shape`, or else `tensor`, as the input of a model."""
    if shape is None and batch_shape is None and tensor is None:
        raise ValueError("Please provide to Input either a `shape` or a `tensor` argument.")
    return InputLayer(shape, batch_size, dtype, tensor, sparse, name, batch_shape).output


def _sources(step: Any) -> list[Any]:
    if isinstance(step, Operation):
        return list(step.inputs)
    return [] if isinstance(step.layer, InputLayer) else tensors_in([step.inputs, step.args, step.kwargs])


def _steps(inputs: list[Any], outputs: list[Any]) -> list[Any]:
    """The calls and the plain ops between two sets of tensors, those farthest from the outputs first."""
    origins = outputs[0].graph.attachments.get(Call, {})
    before: dict[Any, list[Any]] = {}
    finished: list[Any] = []
    pending: list[Any] = [(None, iter(outputs))]
    while pending:
        later, tensors = pending[-1]
        if (x := next(tensors, None)) is None:
            finished.append(pending.pop()[0])
            continue
        is_start = isinstance(getattr(origins.get(x), "layer", None), InputLayer)
        if is_start and x not in inputs:
            raise ValueError(
                f"Graph disconnected: cannot obtain value for tensor {x}, which is not an input."
            )
        if (x in inputs and not is_start) or (x not in origins and not isinstance(x, Tensor)):
            continue
        step = origins.get(x) or x.op
        before.setdefault(later, []).append(step)
        if step not in before:
            before[step] = []
            pending.append((step, iter(_sources(step))))
    depths = dict.fromkeys(before, 0)
    for step in reversed(finished):
        for earlier in before.get(step, ()):
            depths[earlier] = max(depths[earlier], depths[step] + 1)
    return sorted((step for step in before if step is not None), key=lambda step: -depths[step])


def _repeated(op: Operation, inputs: list[Tensor]) -> Any:
    if all(new is old for new, old in zip(inputs, op.inputs)):
        return op.outputs
    if op.regions:
        raise NotImplementedError(
            f"A model cannot repeat '{op.name}' between its layers. Put it in a Lambda."
        )
    graph = get_default_graph()
    return graph.add(
        op.definition, inputs, dict(op.attrs), graph.scope_name(op.name.rpartition("/")[2])
    ).outputs


def _out_of_scope(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"Keras's Model.{name} is out of scope for graphlift. Call the model on tensors, and use "
            "a tf.train optimizer and a Saver in a Session."
        )

    return method


class Model(Layer):
    """The layers between `inputs` and `outputs`; or, in a subclass, those that its `call` uses."""

    inputs: Any = None
    outputs: Any = None
    _steps: Any = ()

    def __init__(
        self, inputs: Any = None, outputs: Any = None, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        if (inputs is None) != (outputs is None):
            raise ValueError("A functional Model needs both `inputs` and `outputs`.")
        if inputs is not None:
            alone = isinstance(outputs, list) and len(outputs) == 1
            self._connect(inputs, outputs[0] if alone else outputs)

    def _connect(self, inputs: Any, outputs: Any) -> None:
        self.inputs, self.outputs, self._structure = nest.flatten(inputs), nest.flatten(outputs), outputs
        self._steps, self.built = _steps(self.inputs, self.outputs), True
        self._calls[:1] = [Call(self, self.inputs[0] if len(self.inputs) == 1 else inputs, (), {}, outputs)]

    def _children(self) -> list[Any]:
        called = [step.layer for step in self._steps if isinstance(step, Call)]
        return list(dict.fromkeys(called + super()._children()))

    layers = property(lambda self: self._children())

    def _gathered(self, own: list[Any], attribute: str) -> list[Any]:
        # A model lists its own weights after its layers'.
        late = [x for x in own if isinstance(x, Variable)]
        return list(dict.fromkeys(super()._gathered([] if late else own, attribute) + late))

    @property
    def weights(self) -> list[Any]:
        """The weights, layer by layer."""
        return self._gathered(self._own_weights(True) + self._own_weights(False), "weights")

    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        """The layer at this index, or else of this name."""
        layers = self.layers
        found = layers[index:][:1] if index is not None else [layer for layer in layers if layer.name == name]
        if not found:
            raise ValueError(f"No such layer: {name if index is None else index}")
        return found[0]

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if self.inputs is None:
            raise NotImplementedError(
                "When subclassing the `Model` class, you should implement a `call` method."
            )
        given = nest.flatten(inputs)
        if len(given) != len(self.inputs):
            raise ValueError(f"{self.name} expects {len(self.inputs)} inputs, but it received {len(given)}.")
        values = dict(zip(self.inputs, given))
        attach_masks(given, mask)

        def current(structure: Any) -> Any:
            return nest.map_structure(lambda x: values.get(x, x) if tensors_in(x) else x, structure)

        for step in self._steps:
            if isinstance(step, Operation):
                values.update(zip(step.outputs, _repeated(step, current(list(step.inputs)))))
            elif not isinstance(step.layer, InputLayer):
                with handing_on(training):
                    results = step.layer(current(step.inputs), *current(step.args), **current(step.kwargs))
                values.update(zip(nest.flatten(step.outputs), nest.flatten(results)))
        return current(self._structure)

    def build(self, input_shape: Any) -> None:
        """Make the weights, by calling the model on placeholders. A call needs none of this."""
        if not self._being_called:
            self.call(self._placeholders(input_shape))
        self.built = True

    _being_called = False

    def _build_for(self, inputs: Any) -> None:
        self._being_called = True
        try:
            super()._build_for(inputs)
        finally:
            self._being_called = False

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch, computed in Keras's session."""
        return self.predict(x, batch_size=-1)

    def predict(self, x: Any, batch_size: int | None = None, verbose: int = 0) -> Any:
        """The outputs for arrays of examples, computed in Keras's session. `verbose` is a hint."""
        if self.inputs is None:
            raise NotImplementedError(
                "predict needs a model with known inputs. Call this one on a placeholder."
            )
        if isinstance(x, dict):
            x = [x[tensor.op.name] for tensor in self.inputs]
        is_listed = len(self.inputs) > 1 or (isinstance(x, list) and len(x) == 1 and hasattr(x[0], "shape"))
        arrays = [np.asarray(part) for part in (x if is_listed else [x])]
        arrays = [
            a[:, None] if a.ndim == 1 and t.shape.ndims == 2 else a
            for a, t in zip(arrays, self.inputs, strict=True)
        ]
        stateful = [layer for layer in self._family() if getattr(layer, "stateful", False)]
        updates = [update for layer in stateful for update in layer.get_updates_for(self.inputs)]
        session, count = state.get_session(self.inputs), max(len(arrays[0]), 1)
        size = count if batch_size == -1 else batch_size or self.inputs[0].shape.as_list()[0] or 32
        batches = [
            session.run(
                [self.outputs, updates], {t: a[start : start + size] for t, a in zip(self.inputs, arrays)}
            )[0]
            for start in range(0, count, size)
        ]
        results = [np.concatenate(parts) for parts in zip(*batches)]
        return results[0] if len(results) == 1 else results

    def reset_states(self) -> None:
        """Zero the states of the stateful recurrent layers."""
        for layer in self._family():
            if getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
                layer.reset_states()

    def summary(self, print_fn: Any = None) -> None:
        """Print each layer's name, kind and number of parameters."""
        if not self.built:
            raise ValueError("This model has not yet been built. Call it on a tensor first.")
        rows = [(f"{x.name} ({type(x).__name__})", x.weights) for x in self.layers]
        for label, weights in [
            *rows,
            ("Total params:", self.weights),
            ("Trainable params:", self.trainable_weights),
        ]:
            (print_fn or print)(f"{label:<48} {sum(map(backend.count_params, weights)):>14,}")

    compile, fit, fit_generator = map(_out_of_scope, ("compile", "fit", "fit_generator"))
    evaluate, train_on_batch, test_on_batch = map(
        _out_of_scope, ("evaluate", "train_on_batch", "test_on_batch")
    )
    save, save_weights, load_weights = map(_out_of_scope, ("save", "save_weights", "load_weights"))


class Sequential(Model):
    """A chain of layers. If the first states its input's shape, each is built as it is added."""

    def __init__(self, layers: Any = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._chain: list[Any] = []
        for layer in layers or ():
            self.add(layer)

    def _children(self) -> list[Any]:
        return list(dict.fromkeys(self._chain))

    def add(self, layer: Any) -> None:
        """Append a layer."""
        if tensors_in(layer) and not self._chain:
            layer = InputLayer(input_tensor=layer, name=layer.op.name)
        if not isinstance(layer, base.Layer):
            raise TypeError(f"The added layer must be an instance of class Layer. Found: {layer}")
        if isinstance(layer, InputLayer):
            self._connect(layer.output, layer.output)
            return
        first = layer
        while isinstance(first, Model) and first.inputs is None and first.layers:
            first = first.layers[0]
        sizes = (
            first.input_shape
            if isinstance(first, Model) and first.inputs
            else getattr(first, "_batch_input_shape", None)
        )
        if self.inputs is None and not self._chain and sizes is not None:
            start = Input(batch_shape=sizes, dtype=first.dtype, name=f"{layer.name}_input")
            self._connect(start, start)
        self._chain.append(layer)
        if self.inputs is not None:
            self._connect(self.inputs, layer(self.outputs[0]))

    def build(self, input_shape: Any = None) -> None:
        """Make the weights for inputs of this shape. A call needs none of this."""
        if self.inputs is None and not self._being_called:
            start = Input(batch_shape=input_shape, name=f"{self.name}_input")
            self._connect(start, self.call(start))
        self.built = True

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        attach_masks(inputs, mask)
        for layer in self._chain:
            # A layer of `tf.layers` does not inherit the phase by itself.
            told = training is not None and not isinstance(layer, Layer) and accepts(layer.call, "training")
            with handing_on(training):
                inputs = layer(inputs, **({"training": training} if told else {}))
        return inputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        for layer in self._chain:
            input_shape = layer.compute_output_shape(input_shape)
        return input_shape
