"""`tf.raw_ops`: a function for each of TensorFlow's op types that has a definition here."""

import collections
import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any

from graphlift.checking import reference
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.definition import DEFINITIONS, OpDef
from graphlift.frontend.graph.defining.signature import REQUIRED
from graphlift.frontend.serialization.foreign.functions import OUTPUT_NAMES
from graphlift.frontend.serialization.importer import load_definitions

_OTHER_OPERANDS = re.compile("Dataset|Iterator|StatsAggregator|TensorArray")
"""These, and the ops that hold regions, share only their types with TensorFlow's."""
_RESPELLED = {
    "All|Any|EuclideanNorm|Max|Mean|Min|Prod|Sum": {"reduction_indices": "axis"},
    "ExpandDims|SplitV?|Squeeze": {"dim": "axis", "split_dim": "axis", "squeeze_dims": "axis"},
    r"Assign\w*VariableOp|ResourceScatter(?!Nd)\w+": {"ref": "resource"},
    "ExtractVolumePatches": {"images": "input"},
    "Select": {"t": "x", "e": "y"},
    "Where": {"input": "condition"},
}
"""The arguments that TensorFlow's Python names otherwise than the definition does."""


def _signature(definition: OpDef, public: dict[str, str]) -> inspect.Signature:
    """The operands, the attributes that do not follow from them, and `name`."""
    implied = {x for arg in definition.operands for x in (arg.type, arg.count) if isinstance(x, str)}
    defaults = {arg.name: REQUIRED for arg in definition.operands}
    defaults |= {name: attr.default for name, attr in definition.attrs.items() if name not in implied}
    kind, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(public.get(name, name), kind, default=empty if x is REQUIRED else x)
            for name, x in (defaults | {"name": None}).items()
        ]
    )


def _function(definition: OpDef) -> Callable[..., Any]:
    public = next((names for types, names in _RESPELLED.items() if re.fullmatch(types, definition.type)), {})
    builder, signature = OpBuilder(definition), _signature(definition, public)
    own = {
        public[x]: x for x in [*(arg.name for arg in definition.operands), *definition.attrs] if x in public
    }

    def build(*positional: Any, **given: Any) -> Any:
        if positional:
            keys = list(signature.parameters)
            raise TypeError(f"{definition.type} only takes keyword args (possible keys: {keys}).")
        try:
            signature.bind(**given)
        except TypeError as error:
            raise TypeError(f"{definition.type}() {error}") from None
        given = {own.get(key, key): value for key, value in given.items()}
        if len(definition.results) < 2:
            return builder(**given)
        op = builder.build(**given)
        rest, lengths = iter(op.outputs), (arg.length(op.attrs) for arg in definition.results)
        results = [next(rest) if n is None else list(itertools.islice(rest, n)) for n in lengths]
        names = OUTPUT_NAMES.get(definition.type, ())
        if len(names) != len(results):
            return tuple(results)
        return collections.namedtuple(definition.type, names)(*results)

    build.__name__ = build.__qualname__ = definition.type
    build.__doc__, build.__signature__ = definition.signature, signature  # type: ignore[attr-defined]
    return build


load_definitions()
__all__ = [
    name
    for name in sorted(reference.op_types() & set(DEFINITIONS))
    if not DEFINITIONS[name].region_attrs and not _OTHER_OPERANDS.search(name)
]
globals().update({name: _function(DEFINITIONS[name]) for name in __all__})
