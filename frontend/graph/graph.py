"""Graph: the ops, their names, the collections, and the scopes that new ops are built in."""

from __future__ import annotations

import contextlib
import itertools
import re
import threading
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from graphlift.frontend.graph import devices
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region, bring_into
from graphlift.frontend.graph.sessions import DefaultStack

GRAPH_DEF_VERSION, OLDEST_VERSION = 134, 0
GRAPHS: DefaultStack[Graph] = DefaultStack()

_TOP_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")
_INNER_NAME = re.compile(r"[A-Za-z0-9_.\-/]*")


class _Scopes(threading.local):
    """The `with` blocks that one thread has open on a graph."""

    name = ""
    region: Region | None = None
    step: Region | None = None
    """The region that holds a whole model, as a shard's step does."""
    replica: Any = None
    """Under a distribution strategy, what shares variables and merges updates among the replicas."""
    function: Any = None
    """In a graph function's body, what is shown each new op so that it can order their effects."""
    function_name = ""
    """The name scope of that body, which its variables' names leave out."""
    context: Any = None
    """The program's own ControlFlowContext, which is shown each new op."""
    container = ""
    variable_creators: tuple[Any, ...] = ()
    control_inputs: tuple[Operation, ...] = ()
    devices: tuple[Any, ...] = ()
    colocation: tuple[Operation, ...] = ()
    gradient_overrides: dict[str, str] = {}

    @contextlib.contextmanager
    def changed(self, _yields: Any = None, **changes: Any) -> Iterator[Any]:
        before = {key: getattr(self, key) for key in changes}
        vars(self).update(changes)
        try:
            yield _yields
        finally:
            vars(self).update(before)


def as_element(obj: Any) -> Any:
    """The Tensor or Operation that a Variable or the like stands for; anything else as it is."""
    convert = getattr(obj, "_as_graph_element", None)
    return convert() if callable(convert) else obj


class Graph:
    """A dataflow graph. Building runs nothing; a Session does."""

    def __init__(self) -> None:
        self.seed: int | None = None
        self.scopes = _Scopes()
        self.graph_def_versions = types.SimpleNamespace(producer=GRAPH_DEF_VERSION, min_consumer=0)
        self.attachments: dict[Any, Any] = {}
        """What other modules keep for each graph, such as the variable store."""
        self._lock = threading.RLock()
        self._ops: dict[str, Operation] = {}
        self._name_counts: dict[str, int] = {}
        self._collections: dict[Any, list[Any]] = {}
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._finalized = False

    # Building

    def add(
        self,
        definition: OpDef,
        inputs: Sequence[Tensor],
        attrs: dict[str, Any],
        name: str,
        results: list[shapes.Operand] | None = None,
    ) -> Operation:
        """Add an op whose inputs and attributes are in their final form, and whose name is unique.

        Given `results`, the shape function is not asked.
        """
        self._check_not_finalized()
        scopes = self.scopes
        region = scopes.region
        inputs = [x if x.op.region is region and x.op.graph is self else self.reach(x) for x in inputs]
        controls = [op if op.region is region else _op_of(self.reach(op)) for op in scopes.control_inputs]
        if definition.type == "Const" and not controls:
            region = None  # A constant can then be used from anywhere.
        if scopes.container and attrs.get("container") == "":
            attrs = attrs | {"container": scopes.container}
        operands = [x.static for x in inputs]
        try:
            results = definition.infer(operands, attrs) if results is None else results
        except ValueError as error:
            given = ", ".join(shapes.describe(x.shape) for x in operands)
            raise ValueError(
                f"{error} for '{name}' (op: '{definition.type}') with input shapes: {given}."
            ) from None
        definition.propagate(operands, attrs, results)

        op = Operation(self, definition, name, inputs, attrs, controls, region)
        for result in results:
            op.add_output(result)
        with self._lock:
            if name in self._ops:
                raise ValueError(f"Duplicate node name in graph: '{name}'")
            self._ops[name] = op
            op._id = len(self._ops)
        for x in inputs:
            x._consumers.append(op)
        if region is not None:
            region.ops.append(op)
        for body in op.regions:
            body.owner = op
        if definition.type in scopes.gradient_overrides:
            op.annotations["_gradient_op_type"] = scopes.gradient_overrides[definition.type]
        if scopes.devices:
            devices.place(op, scopes.devices)
        if scopes.colocation:
            op.device = scopes.colocation[-1].device or op.device
            groups = {group.decode() for other in scopes.colocation for group in other.colocation_groups()}
            op.annotations["_class"] = tuple(sorted(groups))
        if scopes.function:
            scopes.function(op)
        if scopes.context is not None:
            scopes.context.AddOp(op)
        return op

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Any = None,
        input_types: Any = None,
        name: str | None = None,
        attrs: Any = None,
        op_def: Any = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Add an op by the name of its type. `attrs` holds AttrValues, and any `dtypes` are checked.

        The type decides what `input_types`, `op_def` and `compute_shapes` would say, so they are hints.
        """
        from graphlift.frontend.serialization import single_ops  # noqa: PLC0415 (protobuf is slow to load)

        with self.scopes.changed(devices=self.scopes.devices if compute_device else ()):
            return single_ops.create_op(self, op_type, inputs, dtypes, name, attrs or {})

    def reach(self, node: Any) -> Any:
        """A Tensor or Operation, or what stands for it in the region that is being built."""
        if node.graph is not self:
            raise ValueError(f"{node!r} must be from the same graph as the op that uses it.")
        return bring_into(self.scopes.region, node)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` under the current name scope, with a suffix if it is taken. Case is not significant."""
        name = f"{self.scopes.name}/{name}" if self.scopes.name else name
        key, counts = name.lower(), self._name_counts
        with self._lock:
            count = counts.get(key, 0)
            if count:
                while f"{key}_{count}" in counts:
                    count += 1
                name = f"{name}_{count}"
            if mark_as_used:
                counts[key] = count + 1
                counts.setdefault(name.lower(), 1)
        return name

    def claim_name(self, name: str) -> bool:
        """Keep a full name from `unique_name`, and tell whether an op may still take it."""
        if not _TOP_NAME.fullmatch(name):
            raise ValueError(f"'{name}' is not a valid node name")
        with self._lock:
            self._name_counts.setdefault(name.lower(), 1)
            return name not in self._ops

    def scope_name(self, name: str | None) -> str:
        """The full name for a new op or scope. A name that ends in a slash is already one."""
        if not name:
            return ""
        if not isinstance(name, str):
            raise TypeError(f"A name must be a string, but got {name!r}")
        if not (_INNER_NAME if self.scopes.name else _TOP_NAME).fullmatch(name):
            raise ValueError(f"'{name}' is not a valid scope name")
        return name[:-1] if name.endswith("/") else self.unique_name(name)

    def finalize(self) -> None:
        """Make the graph read-only."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        self._finalized = False

    @property
    def finalized(self) -> bool:
        return self._finalized

    @property
    def version(self) -> int:
        return len(self._ops)

    @property
    def building_function(self) -> bool:
        """Never, since a graph function's ops go into the graph that calls it."""
        return False

    _building_function = building_function

    def switch_to_thread_local(self) -> None:
        """Give each thread its own device and colocation scopes, which it always has."""

    def _check_not_finalized(self) -> None:
        if self._finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")

    # Scopes

    def as_default(self) -> contextlib.AbstractContextManager[Graph]:
        """Within the block, this thread builds ops in this graph."""
        return GRAPHS.pushed(self)

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix the names of new ops. None returns to the top; a name ending in a slash is used as it is."""
        full = self.scope_name(name)
        with self.scopes.changed(name=full):
            yield full and full + "/"

    def get_name_scope(self) -> str:
        """The prefix of new ops' names."""
        return self.scopes.name

    def building(self, region: Region | None) -> contextlib.AbstractContextManager[None]:
        """Within the block, new ops go into `region`, free of the outer control dependencies."""
        scopes = self.scopes
        function, context = region and scopes.function, region and scopes.context
        return scopes.changed(region=region, control_inputs=(), function=function, context=context)

    @contextlib.contextmanager
    def lifting(self) -> Iterator[None]:
        """As `building(None)`. In a graph function, names keep only the scopes that its body has opened."""
        name = f"{self.scopes.name}/".removeprefix(f"{self.scopes.function_name}/")[:-1]
        with self.building(None), self.scopes.changed(function_name="", name=name):
            yield

    def _get_control_flow_context(self) -> Any:
        """The innermost of the region being built and the program's own context; None at the top level."""
        own, region = self.scopes.context, self.scopes.region
        return own if own is not None and own.region is region else region

    def _set_control_flow_context(self, context: Any) -> None:
        """Build in a ControlFlowContext, or go back to what `_get_control_flow_context` gave."""
        if isinstance(context, Region | None):
            self.scopes.region, self.scopes.context = context, context and context.context
        else:
            self.scopes.region, self.scopes.context = context.region, context

    def container(self, container_name: str) -> contextlib.AbstractContextManager[str]:
        """New variables, queues and tables belong to this container, as do their shared names."""
        return self.scopes.changed(container_name, container=container_name)

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        """New ops wait for these. None leaves all outer blocks, and any cond or loop that is being built."""
        if control_inputs is None:
            return self.building(None)
        ops = [
            _op_of(self.as_graph_element(getattr(x, "_as_dependency", lambda x=x: x)()))
            for x in control_inputs
        ]
        return self.scopes.changed(control_inputs=tuple(dict.fromkeys([*self.scopes.control_inputs, *ops])))

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        """Record a placement on new ops: a name, a DeviceSpec, a function of the op, or None to reset."""
        scope = device_name_or_function
        if isinstance(scope, str):
            scope = devices.DeviceSpec.from_string(scope)
        return self.scopes.changed(devices=(*self.scopes.devices, scope))

    def colocate_with(
        self, op: Any, ignore_existing: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        """Give new ops the placement of `op`."""
        if op is None and not ignore_existing:
            raise ValueError("Trying to reset colocation (op is None) but ignore_existing is not True")
        outer = () if ignore_existing else self.scopes.colocation
        return self.scopes.changed(
            colocation=outer if op is None else (*outer, getattr(op, "op", op)), devices=()
        )

    def gradient_override_map(self, op_type_map: dict[str, str]) -> contextlib.AbstractContextManager[None]:
        """Differentiate new ops of each key's type with the gradient registered under its value."""
        if not isinstance(op_type_map, dict) or not all(
            isinstance(s, str) for p in op_type_map.items() for s in p
        ):
            raise TypeError("op_type_map must be a dictionary mapping strings to strings")
        return self.scopes.changed(gradient_overrides=self.scopes.gradient_overrides | op_type_map)

    def _kernel_label_map(self, labels: dict[str, str]) -> contextlib.AbstractContextManager[None]:
        """Choose among the kernels of an op. Each op has only one here, so any label is refused."""
        if any(labels.values()):
            raise NotImplementedError(f"graphlift has no labelled kernels: {labels}")
        return contextlib.nullcontext()

    # Looking up

    def get_operations(self) -> list[Operation]:
        """Every op, in the order of building."""
        with self._lock:
            return list(self._ops.values())

    def operations_since(self, version: int) -> list[Operation]:
        """The ops built since the graph had this `version`, in order."""
        with self._lock:
            return list(itertools.islice(reversed(self._ops.values()), len(self._ops) - version))[::-1]

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        """The GraphDef; only of the ops built since `version` was `from_version`, if that is given."""
        from graphlift.frontend.graph import node_defs  # noqa: PLC0415 (protobuf is slow to load)

        ops = self.get_operations()[from_version:]
        return node_defs.graph_def(self, (node_defs.node_def(op, add_shapes) for op in ops))

    def get_operation_by_name(self, name: str) -> Operation:
        """The op of this name."""
        if not isinstance(name, str):
            raise TypeError(f"Operation names are strings (or similar), not {type(name).__name__}.")
        return self.as_graph_element(name, allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Tensor:
        """The tensor of this name, which has the form `op:index`."""
        if not isinstance(name, str):
            raise TypeError(f"Tensor names are strings (or similar), not {type(name).__name__}.")
        return self.as_graph_element(name, allow_operation=False)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The Tensor or Operation of this graph that `obj` is, names or stands for."""
        wanted = " or ".join(["Tensor"] * allow_tensor + ["Operation"] * allow_operation)
        obj = as_element(obj)
        if isinstance(obj, str | bytes):
            name = obj.decode() if isinstance(obj, bytes) else obj
            if not (allow_tensor if ":" in name else allow_operation):
                raise ValueError(
                    f"The name {name!r} cannot refer to a {wanted}. "
                    'Tensor names must be of the form "<op_name>:<output_index>".'
                )
            return self._named(name)
        if not (
            (allow_tensor and isinstance(obj, Tensor)) or (allow_operation and isinstance(obj, Operation))
        ):
            raise TypeError(f"Can not convert a {type(obj).__name__} into a {wanted}.")
        if obj.graph is not self:
            raise ValueError(f"{obj!r} is not an element of this graph.")
        return obj

    def _named(self, name: str) -> Tensor | Operation:
        op_name, colon, index = name.partition(":")
        if colon and not index.isdecimal():
            raise ValueError(f'The name {name!r} is not of the form "<op_name>:<output_index>".')
        missing = (
            f"The name {name!r} refers to {'a Tensor' if colon else 'an Operation'} which does not exist."
        )
        if op_name not in self._ops:
            raise KeyError(f"{missing} The operation, {op_name!r}, does not exist in the graph.")
        op = self._ops[op_name]
        if colon and int(index) >= len(op.outputs):
            raise KeyError(
                f"{missing} The operation, {op_name!r}, exists but only has {len(op.outputs)} outputs."
            )
        return op.outputs[int(index)] if colon else op

    def prevent_feeding(self, tensor: Tensor) -> None:
        """Refuse feeds for `tensor`."""
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        """Whether `tensor` may be fed. None in a loop may, and in a cond only a default placeholder."""
        op = tensor.op
        in_branches = (
            op.type == "PlaceholderWithDefault" and op.region is not None and op.region.is_conditional()
        )
        return tensor not in self._unfeedable and (op.region is None or in_branches)

    def prevent_fetching(self, op: Operation) -> None:
        """Refuse to fetch `op` or its outputs."""
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """Whether `tensor_or_op` may be fetched."""
        op = _op_of(tensor_or_op)
        return op not in self._unfetchable and op.region is None

    # Collections

    def add_to_collection(self, name: Any, value: Any) -> None:
        """Append `value` to a collection."""
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        """Append `value` once to each of the collections."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        """The list that holds a collection, made if need be."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of a collection, or of those of its entries whose names `re.match` finds `scope` in."""
        entries = list(self._collections.get(name, ()))
        if scope is None:
            return entries
        pattern = re.compile(scope)
        return [entry for entry in entries if hasattr(entry, "name") and pattern.match(entry.name)]

    def clear_collection(self, name: Any) -> None:
        """Remove a collection."""
        self._check_not_finalized()
        self._collections.pop(name, None)

    def get_all_collection_keys(self) -> list[str]:
        """The names of the collections."""
        return [name for name in self._collections if isinstance(name, str)]

    @property
    def collections(self) -> list[Any]:
        return list(self._collections)


def _op_of(node: Tensor | Operation) -> Operation:
    return node.op if isinstance(node, Tensor) else node
