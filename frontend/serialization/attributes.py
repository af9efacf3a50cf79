"""Reads the attributes of a NodeDef, as its OpDef declares them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlift.formats.tensor_proto import from_shape_proto, from_tensor_proto
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.defining.definition import DEFINITIONS, Call, OpDef
from graphlift.frontend.graph.defining.signature import REQUIRED, Attr
from graphlift.frontend.graph.nodes import Tensor

_STRUCTURE = (node_defs.FORMAT, node_defs.REGION, node_defs.SHAPES, node_defs.UNSAVED, node_defs.STANDS_FOR)
_PLAIN = {field: kind for kind, field in node_defs.FIELDS.items() if kind in ("int", "float", "bool", "str")}


class UnsavedFunction:
    """Stands for a Python function that the graph had when it was written."""

    def __init__(self, description: str) -> None:
        self.description = description

    def __call__(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError(
            f"{self.description} was a Python function, which a saved graph cannot hold. "
            "Build the graph with its own code, and restore only the variables."
        )


def _entries(value: Any, field: str, is_list: bool) -> list[Any]:
    held = value.WhichOneof("value")
    if is_list and held in ("list", None) and all(f.name == field for f, _ in value.list.ListFields()):
        return list(getattr(value.list, field))
    if is_list or held != field:
        raise ValueError(f"it must hold {'a list of ' * is_list}'{field}'")
    return [getattr(value, field)]


def strings(attr: Mapping[str, Any], name: str) -> list[str]:
    """A list of strings among the attributes; empty if it is absent."""
    return [text.decode() for text in attr[name].list.s] if name in attr else []


def called_types(attr: Mapping[str, Any]) -> list[str]:
    """The op types that the `call` attributes name, at any depth."""
    calls = [f for value in attr.values() for f in [value.func, *value.list.func] if f.name]
    return [name for f in calls if "results" not in f.attr for name in [f.name, *called_types(f.attr)]]


def _decode(kind: str, entry: Any, what: str, region: Callable[[Any], Any]) -> Any:
    if kind == "call":
        if not entry.name:
            return UnsavedFunction(what)
        definition = DEFINITIONS[entry.name]
        return Call(definition, with_defaults(definition, read_attributes(definition, entry.attr, region)))
    if kind == "tensor":
        array = from_tensor_proto(entry)
        array.flags.writeable = False
        return array
    decoders: dict[str, Any] = {"dtype": DType, "shape": from_shape_proto, "region": region}
    return decoders[kind](entry) if kind in decoders else entry


def _is_default(name: str, value: Any) -> bool:
    """Whether an attribute that TensorFlow has and graphlift lacks is at the value that graphlift assumes."""
    if name == "bad_color":
        return from_tensor_proto(value.tensor).tolist() == [255, 0, 0, 255]
    if name == "container":
        return not value.s
    return name == "incompatible_shape_error" and value.b


def read_attributes(
    definition: OpDef, attr: Mapping[str, Any], region: Callable[[Any], Any]
) -> dict[str, Any]:
    """The declared attributes that are present. `region` makes a Region from its description."""
    own_names = {stored: name for name, stored in node_defs.stored_names(definition).items()}
    attrs = {}
    for stored, value in attr.items():
        if stored not in own_names:
            if stored.startswith("_") or _is_default(stored, value):
                continue
            raise ValueError(f"NodeDef mentions attr '{stored}' not in Op {definition.type}")
        declared = definition.attrs[own_names[stored]]
        what = f"The '{stored}' of this {definition.type} op"
        try:
            entries = _entries(value, node_defs.FIELDS[declared.kind], declared.is_list)
            decoded = [_decode(declared.kind, entry, what, region) for entry in entries]
            attrs[own_names[stored]] = declared.read(decoded if declared.is_list else decoded[0])
        except (TypeError, ValueError) as error:
            raise ValueError(f"Attr '{stored}' is not valid: {error}") from None
    return attrs


def with_defaults(definition: OpDef, attrs: dict[str, Any]) -> dict[str, Any]:
    """`attrs`, and the default of each absent attribute that has one."""
    return {name: a.default for name, a in definition.attrs.items() if a.default is not REQUIRED} | attrs


def fit_inputs(definition: OpDef, attrs: dict[str, Any], inputs: Sequence[Tensor]) -> None:
    """Check the inputs against the signature, and add the type attributes that only they give."""
    types = {arg.type for arg in definition.operands if arg.form != "Each"}
    for name in sorted(definition.attrs.keys() - attrs.keys() - types):
        raise ValueError(f"NodeDef missing attr '{name}' from Op {definition.type}")
    lengths = [1 if n is None else n for n in (arg.length(attrs) for arg in definition.operands)]
    if sum(lengths) != len(inputs) or any(n < 0 for n in lengths):
        raise ValueError(f"NodeDef expected {sum(lengths)} inputs, but has {len(inputs)}")
    rest = iter(inputs)
    for arg, length in zip(definition.operands, lengths):
        for index in range(length):
            x = next(rest)
            is_handle = arg.form == "Handle" and x.op.type == "VarHandleOp"
            found = x.op.attrs["dtype"] if is_handle else x.dtype.base_dtype
            wanted: Any = arg.type if isinstance(arg.type, DType) else attrs.setdefault(arg.type, found)
            wanted = wanted[index] if arg.form == "Each" else wanted
            if (arg.form == "Ref" and not x.dtype.is_ref) or (arg.form == "Handle" and not is_handle):
                raise ValueError(f"Input '{arg.name}' must be a variable, but is {x.name}")
            if found is not wanted:
                raise ValueError(
                    f"Input '{arg.name}' was passed {found.name} from {x.name} "
                    f"incompatible with expected {wanted.name}"
                )
    for name in sorted(definition.attrs.keys() - attrs.keys()):
        raise ValueError(f"NodeDef missing attr '{name}' from Op {definition.type}")
    for name, allowed in definition.types.items():
        for dtype in attrs[name] if definition.attrs[name].is_list else [attrs[name]]:
            if dtype not in allowed:
                raise ValueError(
                    f"Value for attr '{name}' of {dtype.name} is not in the list of allowed values"
                )


def read_annotations(definition: OpDef, node: Any) -> dict[str, Any]:
    """The underscore attributes that hold numbers or strings, and stand-ins for those that held functions."""
    found: dict[str, Any] = {
        name: UnsavedFunction(f"The {name[1:].replace('_', ' ')} of '{node.name}'")
        for name in strings(node.attr, node_defs.UNSAVED)
    }
    taken = {*_STRUCTURE, *node_defs.stored_names(definition).values()}
    for name, value in node.attr.items():
        if name.startswith("_") and name not in taken:
            is_list = value.HasField("list")
            fields = (value.list if is_list else value).ListFields()
            if is_list and not fields:
                found[name] = ()
            elif len(fields) == 1 and fields[0][0].name in _PLAIN:
                found[name] = Attr(_PLAIN[fields[0][0].name], is_list).read(fields[0][1])
    return found


def region_descriptions(node: Any) -> list[Any]:
    """The NameAttrList of each region that a node in graphlift's form runs."""
    values = node.attr.values() if node_defs.FORMAT in node.attr else ()
    return [f for value in values for f in [value.func, *value.list.func] if "results" in f.attr]


def region_tensors(node: Any) -> list[str]:
    """The names of the parameters and the results of a node's regions."""
    described = region_descriptions(node)
    return [x for f in described for key in ("parameters", "results") for x in strings(f.attr, key) if x]
