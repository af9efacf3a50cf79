"""HParams: named hyperparameters whose overrides must keep the type of their first value."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any

_ASSIGNMENT = re.compile(
    r"(?P<name>[a-zA-Z][\w.]*)(?:\[(?P<index>\d+)\])?\s*=\s*+(?:\[(?P<items>[^\]]*)\]|(?P<one>[^,\[]*))(?:$|,\s*)"
)
_TRUTH = {"true": True, "True": True, "false": False, "False": False}


def _from_text(kind: type, text: str, name: str, whole: str) -> Any:
    try:
        if kind is bool:
            return _TRUTH[text] if text in _TRUTH else bool(int(text))
        return kind(text)
    except ValueError:
        raise ValueError(
            f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}' in {whole}"
        ) from None


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """The assignments in a text like `a=1,b=[2,3],c[0]=4`. Indexed ones give a dict from index to value."""
    found: dict[str, Any] = {}
    indexed: set[str] = set()
    position = 0
    while position < len(values):
        match = _ASSIGNMENT.match(values, position)
        if not match:
            raise ValueError(f"Malformed hyperparameter value: {values[position:]}")
        position = match.end()
        name, index, items, one = match.group("name", "index", "items", "one")
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter type for {name}")
        if name in found and (index is None or name not in indexed or int(index) in found[name]):
            raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
        words = [one] if items is None else items.replace(",", " ").split()
        parsed = [_from_text(type_map[name], word, name, values) for word in words]
        if index is None:
            found[name] = parsed[0] if items is None else parsed
        elif items is None:
            indexed.add(name)
            found.setdefault(name, {})[int(index)] = parsed[0]
        else:
            raise ValueError(f"A list cannot be assigned to one index of '{name}' in {values}")
    return found


def _as_declared(name: str, kind: type, value: Any) -> Any:
    """`value` as a `kind`, if nothing is lost on the way."""
    if kind is type(None):
        return value
    fits = issubclass(kind, bool) == isinstance(value, bool)
    for family in (str | bytes, numbers.Integral, numbers.Number):
        fits = fits and (isinstance(value, family) or not issubclass(kind, family))
    if not fits:
        raise ValueError(f"Could not cast hparam '{name}' of type '{kind}' from value {value!r}")
    return value if isinstance(value, kind) else kind(value)


class HParams:
    """Hyperparameters, each of which is an attribute."""

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams cannot be read from an HParamDef; pass keyword arguments")
        # Programs read this attribute: for each name, its type and whether it is a list of that type.
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        """Declare a hyperparameter, whose type is that of `value` or of its first item."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def _checked(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list and not isinstance(value, list):
            raise ValueError(f"Must pass a list for multi-valued parameter: {name}.")
        if isinstance(value, list) and not is_list:
            raise ValueError(f"Must not pass a list for single-valued parameter: {name}")
        return [_as_declared(name, kind, v) for v in value] if is_list else _as_declared(name, kind, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Change a declared hyperparameter. Raises KeyError if there is none of that name."""
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        """Remove a hyperparameter, if it exists."""
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> HParams:
        """Change several hyperparameters, or none if one value is refused. Returns self."""
        for name, value in [(name, self._checked(name, value)) for name, value in values_dict.items()]:
            setattr(self, name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> HParams:
        """The older name of `override_from_dict`."""
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> HParams:
        """Override from a text like `rate=0.1,sizes=[2,3]`. Returns self."""
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def parse_json(self, values_json: str) -> HParams:
        """Override from a JSON object. Returns self."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        """The values as a JSON object. The arguments are those of `json.dumps`."""
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """A new dict of all hyperparameters."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        """The value of `key`, or `default` if it is not declared. A default of the wrong type is refused."""
        if key not in self._hparam_types:
            return default
        if default is not None:
            try:
                self._checked(key, default)
            except ValueError as error:
                raise ValueError(f"Hparam '{key}' is incompatible with default={default}. {error}") from None
        return getattr(self, key)

    def set_model_structure(self, model_structure: Any) -> None:
        """Keep any object beside the hyperparameters."""
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        """The object that was kept beside the hyperparameters."""
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
