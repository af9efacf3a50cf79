"""Builds single nodes into a graph, and keeps track of what each of their outputs has become."""

from __future__ import annotations

import abc
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from graphlift.formats.tensor_proto import from_shape_proto
from graphlift.frontend import dtypes
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.defining.definition import DEFINITIONS, OpDef, keyword_names
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.devices import place
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region, is_within
from graphlift.frontend.ops.array.shaping import SHAPE_READERS, note_shape_read
from graphlift.frontend.ops.basic import Identity, IdentityN, identity
from graphlift.frontend.ops.control.basics import AssertOp, NoOp, with_dependencies
from graphlift.frontend.ops.math.elementwise import logical_not
from graphlift.frontend.serialization import attributes
from graphlift.frontend.serialization.attributes import strings
from graphlift.frontend.serialization.foreign import frames, tensor_arrays
from graphlift.frontend.serialization.foreign.forms import RENAMED, TRANSLATIONS, Translation
from graphlift.frontend.serialization.foreign.frames import Item, Ref, split
from graphlift.frontend.serialization.foreign.functions import Function

_SCALAR_MEANT_UNKNOWN = range(1, 22)
"""The producers of GraphDefs in which a Placeholder's empty shape stands for any shape."""
_BEFORE_RAGGED_FLAG = range(1, 25)
"""The producers whose TensorArrays do not say that their elements are alike. They are taken to be."""
_WITHOUT_OP = frames.STRUCTURAL - {"Merge", "Exit"}


def own_definition(node: Any) -> OpDef | None:
    """The op that a node can be read as. None if it needs a translation, or is unknown."""
    if node_defs.STANDS_FOR in node.attr:
        meant = node.attr[node_defs.STANDS_FOR].s.decode(errors="replace")
        if node_defs.STAND_INS.get(meant) == node.op:
            return DEFINITIONS[meant]
    definition = DEFINITIONS.get(node.op) or DEFINITIONS.get(RENAMED.get(node.op, ""))
    if definition is None or node_defs.FORMAT in node.attr:
        return definition
    translation = TRANSLATIONS.get(node.op)
    if any(attr.kind in ("call", "region") for attr in definition.attrs.values()):
        return None
    # Where the two share a name and not a signature, TensorFlow's node has more attributes or inputs.
    if translation and (further := translation.form.attrs.keys() - definition.attrs.keys()):
        longer = sum(not name.startswith("^") for name in node.input) > len(definition.operands)
        if any(name in node.attr for name in further) or (longer and not definition.has_lists):
            return None
    return definition


class Assembly(abc.ABC):
    """One import. `replaced` gives the tensors and ops that stand for some inputs."""

    def __init__(self, graph: Graph, nodes: Sequence[Any], replaced: dict[Ref, Any], graph_def: Any) -> None:
        self.graph, self.replaced, self.graph_def = graph, replaced, graph_def
        self.structure = frames.Structure(nodes, {name for name, _ in replaced})
        self.flows = tensor_arrays.find_flows(self.structure)
        self.consumed = {ref for item in self.structure.items.values() for ref in item.inputs}
        self.library = {function.signature.name: function for function in graph_def.library.function}
        self._calling: tuple[str, ...] = ()
        self.ops: dict[str, Operation] = {}
        self.outputs: dict[str, Sequence[Any]] = {}
        self.regions: dict[str, Region] = {}
        self.top, self.prefix = graph.scopes.region, graph.get_name_scope()
        self._assertions: dict[tuple[Region | None, frames.Guard], Operation] = {}
        # The ops that a translation adds must not take a name that a later node wants.
        for name in self.structure.items:
            graph.claim_name(self.full_name(name))

    # Finding what inputs stand for

    def _is_passed_over(self, item: Item) -> bool:
        """Whether a node only moves a value between frames and branches, or copies a handle."""
        if item.op == "Identity" and item.inputs and node_defs.REGION not in item.node.attr:
            source = self.structure.producer(item.inputs[0])
            is_pivot = source.op == "Switch" and source.inputs[0] == source.inputs[1]
            return is_pivot or ("T" in item.node.attr and item.node.attr["T"].type == int(dtypes.resource))
        return item.op in _WITHOUT_OP or (item.op == "Merge" and len(set(item.inputs)) == 1)

    def value(self, ref: Ref) -> tuple[Any, list[Operation]]:
        """What an input stands for, and the ops that whatever uses it must wait for."""
        if ref in self.replaced:
            return self.replaced[ref], []
        name, index = ref
        item = self.structure.producer(ref)
        if item.op == frames.POP:
            return self.value(self.structure.pushed(item).inputs[1])[0], []
        if item.op == "Stack":
            return None, []
        if self._is_passed_over(item):
            found, waits = self.value(item.inputs[item.op == frames.PUSH])
            controls = list(item.controls)
            if item.op == "Switch" and item.predicate not in (None, item.inputs[1]):
                controls += self.structure.producer(item.inputs[1]).controls
            return found, waits + [op for control in controls for op in self._awaited(control)]
        if index >= len(self.outputs.get(name, ())):
            raise ValueError(f"Connecting to invalid output {index} of source node {name}")
        return self.outputs[name][index], []

    def _awaited(self, control: Ref) -> list[Operation]:
        if (
            (control[0], 0) in self.replaced
            and control[0] not in self.structure.items
            and control not in self.replaced
        ):
            return [self.replaced[control[0], 0].op]
        if control in self.replaced or control[0] in self.ops:
            return [self.replaced.get(control) or self.ops[control[0]]]
        found, waits = self.value((control[0], 0))
        is_stacked = self.structure.producer(control).op in (frames.PUSH, frames.POP)
        is_inert = not isinstance(found, Tensor) or found.op.type in ("Parameter", "Const", "Placeholder")
        # What the forward pass computed is done by the time that a gradient's loop runs.
        is_past = not is_inert and any(r.kind == "loop" for r in self._closed_around(found.op))
        return waits if is_stacked or is_inert or is_past else [*waits, found.op]

    def _closed_around(self, op: Operation) -> Iterator[Region]:
        region = op.region
        while region is not None and not is_within(self.graph.scopes.region, region):
            yield region
            region = region.parent

    def visible(self, ops: Sequence[Operation]) -> list[Operation]:
        """`ops`, with stand-ins for those that are in a branch which is already closed."""
        found = []
        for op in dict.fromkeys(ops):
            if not is_within(self.graph.scopes.region, op.region):
                with self.graph.building(op.region):
                    done = with_dependencies([op], constant(True))
                op = identity(done).op
            found.append(op)
        return found

    def assumptions(self, item: Item) -> list[Operation]:
        """The assertions that stop an item where TensorFlow would find it dead."""
        keys = [(self.graph.scopes.region, guard) for guard in item.assumes]
        for key in (key for key in keys if key not in self._assertions):
            predicate, outcome = key[1]
            value = self.value(predicate)[0]
            problem = f"An op is used that runs only if '{predicate[0]}' is {bool(outcome)}"
            self._assertions[key] = AssertOp(value if outcome else logical_not(value), [problem])
        return [self._assertions[key] for key in keys]

    def array_of(self, item: Item) -> tensor_arrays.Array:
        """The TensorArray whose flow an item passes on."""
        array = self.value((self.flows[item], 0))[0]
        if not isinstance(array, tensor_arrays.Array):
            raise ValueError(f"'{item.name}' is the flow of no TensorArray")
        return array

    def stated_shapes(self, item: Item) -> list[Shape]:
        """The shapes that the node gives for its outputs; none for a flow, which is no scalar here."""
        attr = item.node.attr
        if node_defs.SHAPES not in attr or item in self.flows or item.op in tensor_arrays.FLOW_OUTPUTS:
            return []
        return list(map(from_shape_proto, attr[node_defs.SHAPES].list.shape))

    # Regions in graphlift's own form

    def _new_region(self, parent: Region | None) -> Region:
        with self.graph.building(parent):
            return Region(self.graph)

    def _home(self, node: Any) -> Region | None:
        region = self.graph.scopes.region
        for label in strings(node.attr, node_defs.REGION):
            region = self.regions.get(label) or self.regions.setdefault(label, self._new_region(region))
        return region

    def _region(self, description: Any) -> Region:
        region = self.regions.get(description.name) or Region(self.graph)
        if description.name:
            self.regions[description.name] = region
        region.kind = description.attr["kind"].s.decode() if "kind" in description.attr else region.kind
        region.parameters = [self.value(split(x))[0] for x in strings(description.attr, "parameters")]
        results = strings(description.attr, "results")
        region.results = [self.value(split(x))[0] if x else None for x in results]
        return region

    # Functions

    @abc.abstractmethod
    def run(self) -> None:
        """Build every node."""

    def function(self, name: str) -> Function:
        """A function of the graph's library."""
        library = self.library
        if name not in library or name in self._calling:
            raise ValueError(
                f"The function '{name}' {'calls itself' if name in library else 'is not in the graph'}"
            )

        def assemble(nodes: list[Any], arguments: dict[Ref, Any]) -> Assembly:
            with self.graph.name_scope("function"):
                inner = type(self)(self.graph, nodes, arguments, self.graph_def)
                inner._calling = (*self._calling, name)
                inner.run()
            return inner

        return Function(library[name], library, assemble)

    def result(self, name: str) -> Any:
        """The tensor that a function returns under this name."""
        value, waits = self.value(split(name))
        with self.graph.control_dependencies(self.visible(waits)):
            return identity(value) if waits and value.dtype is not dtypes.resource else value

    # Building

    def full_name(self, name: str) -> str:
        return f"{self.prefix}/{name}" if self.prefix else name

    def _name(self, item: Item) -> str:
        """The node's own name, or a variant of it that no op has and no other node wants."""
        full = self.full_name(item.name)
        with self.graph.scopes.changed(name=""):
            return full if self.graph.claim_name(full) else self.graph.unique_name(full)

    def _add(
        self, item: Item, definition: OpDef, inputs: Sequence[Tensor], attrs: dict, results: Any = None
    ) -> Operation:
        graph, node = self.graph, item.node
        # Device scopes are applied after the node's own device, which wins.
        devices = graph.scopes.devices
        with graph.scopes.changed(devices=()):
            op = self.ops[item.name] = graph.add(definition, inputs, attrs, self._name(item), results)
        op.device = node.device or op.device
        place(op, devices)
        op.annotations |= attributes.read_annotations(definition, node)
        self.outputs[item.name] = op.outputs
        return op

    def _state_shapes(self, item: Item) -> None:
        for output, shape in zip(self.outputs[item.name], self.stated_shapes(item)):
            if output.dtype is not dtypes.resource:  # A handle is written as a scalar.
                output.set_shape(shape)

    def publish(self, item: Item, results: Sequence[Any]) -> None:
        """Give the node's name to an op that passes on what was built in its place."""
        tensors = [x for x in results if isinstance(x, Tensor)]
        types = tuple(x.dtype.base_dtype for x in tensors)
        waits = [x for x in results if isinstance(x, Operation)] + self.assumptions(item)
        if item.op == "Merge":
            waits += self.visible([op for control in item.controls for op in self._awaited(control)])
        with self.graph.control_dependencies(waits):
            if len(tensors) == 1:
                op = self._add(item, Identity.definition, tensors, {"T": types[0]})
            else:
                op = self._add(
                    item,
                    (IdentityN if tensors else NoOp).definition,
                    tensors,
                    {"T": types} if tensors else {},
                )
        for output, x in zip(op.outputs, tensors):
            output.static.known = x.static.known
        copies = iter(op.outputs)
        self.outputs[item.name] = [
            next(copies) if isinstance(x, Tensor) else x for x in results if not isinstance(x, Operation)
        ]
        self._state_shapes(item)

    def _attributes(self, definition: OpDef, node: Any, inputs: list[Any], region: Any) -> dict[str, Any]:
        attrs = attributes.with_defaults(
            definition, attributes.read_attributes(definition, node.attr, region)
        )
        attributes.fit_inputs(definition, attrs, inputs)
        return attrs

    def _build_own(self, item: Item, definition: OpDef, inputs: list[Tensor]) -> None:
        attrs = self._attributes(definition, item.node, inputs, self._region)
        if item.op == "Placeholder" and self.graph_def.versions.producer in _SCALAR_MEANT_UNKNOWN:
            attrs["shape"] = attrs["shape"] or None
        is_constant = definition.type == "Const"
        if is_constant and dtypes.as_dtype(attrs["value"].dtype) is not attrs["dtype"]:
            raise ValueError(f"The value is not of the dtype {attrs['dtype'].name}")
        if is_constant and attrs["dtype"].is_quantized:
            attrs["value"] = attrs["value"].view(attrs["dtype"].numpy)
        results = None
        if definition.region_attrs:
            types = [dtype for result in definition.results for dtype in result.dtypes(attrs)]
            shapes = self.stated_shapes(item) or [None] * len(types)
            results = [Operand(*pair) for pair in zip(types, shapes, strict=True)]
        op = self._add(item, definition, inputs, attrs, results)
        if is_constant:
            op.outputs[0].static.known = attrs["value"]
        elif op.type in SHAPE_READERS:
            note_shape_read(op)
        self._state_shapes(item)
        if definition.reopen:
            definition.reopen(op)

    def _translated(self, item: Item, translation: Translation, inputs: list[Any]) -> Any:
        form, function = translation
        attrs = self._attributes(form, item.node, inputs, lambda called: self.function(called.name))
        if item.op == "TensorArrayV3" and self.graph_def.versions.producer in _BEFORE_RAGGED_FLAG:
            attrs["identical_element_shapes"] = True
        wanted = attrs if inspect.getfullargspec(function).varkw else keyword_names(function)
        return function(*form.group(inputs, attrs), **{name: attrs[name] for name in wanted if name in attrs})

    def _replacement(self, item: Item, inputs: list[Any]) -> Any:
        """The outputs of a node that is not read as it stands; None for one that is."""
        if item in self.flows:
            return tensor_arrays.add_flows(self.array_of(item), inputs) if inputs[1:] else inputs[0]
        if item.op in ("ZerosLike", "Shape") and item.inputs:
            source = self.structure.producer(item.inputs[0])
            if source in self.flows or tensor_arrays.FLOW_OUTPUTS.get(source.op) == item.inputs[0][1]:
                return constant(0.0) if item.op == "ZerosLike" else constant([], dtypes.int32)
        if item.op in self.library:
            return self.function(item.op)(*inputs)
        if item.op == "Merge":
            raise NotImplementedError(
                f"'{item.name}' is a Merge that ends neither a cond nor a turn of a loop"
            )
        return None if own_definition(item.node) else self._translated(item, TRANSLATIONS[item.op], inputs)

    def build(self, item: Item) -> None:
        """Add the op of a node, or those that it is translated into."""
        if self._is_passed_over(item):
            return
        graph, home = self.graph, self._home(item.node)
        outer = graph.scopes.control_inputs if home is self.top else ()
        try:
            with graph.scopes.changed(region=home, control_inputs=outer, name=self.full_name(item.name)):
                found = [self.value(ref) for ref in item.inputs]
                inputs, waits = [x for x, _ in found], [op for _, own in found for op in own]
                waits += [op for control in item.controls for op in self._awaited(control)]
                waits = [*self.visible(waits), *self.assumptions(item), *outer]
                with graph.scopes.changed(control_inputs=tuple(dict.fromkeys(waits))):
                    results = self._replacement(item, inputs)
                    if results is None:
                        self._build_own(item, own_definition(item.node), inputs)  # type: ignore[arg-type]
                    else:
                        self.publish(item, results if type(results) in (list, tuple) else [results])
        except (ValueError, TypeError) as error:
            raise ValueError(f"Cannot import the node '{item.name}' ({item.node.op}): {error}") from None

    def rename_colocations(self) -> None:
        for op in self.ops.values():
            if "_class" in op.annotations:
                names = [str(group).removeprefix("loc:@") for group in op.annotations["_class"]]
                groups = tuple(f"loc:@{self.ops[n].name}" for n in names if n in self.ops)
                op.annotations["_class"] = groups
                if not groups:
                    del op.annotations["_class"]

    def requested(self, name: str) -> Tensor | Operation:
        """The op or the tensor that a name of the GraphDef now stands for."""
        source, index = split(name)
        if source not in self.ops or (":" in name and index >= len(self.outputs[source])):
            raise ValueError(
                f"Requested return {'tensor' if ':' in name else 'node'} '{name}' not found in graph def"
            )
        return self.value((source, index))[0] if ":" in name else self.ops[source]
