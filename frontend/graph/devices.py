"""Device names, and how nested device scopes combine. A placement is a hint: it does not change results."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any


@dataclasses.dataclass(unsafe_hash=True)
class DeviceSpec:
    """The parts of a name like `/job:worker/replica:0/task:1/device:GPU:0`; any may be missing."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        if self.device_type in ("cpu", "gpu"):
            self.device_type = self.device_type.upper()

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """The parts that `spec` names."""
        parts: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            key, *values = part.split(":")
            if key in ("job", "replica", "task") and len(values) == 1:
                parts[key] = values[0] if key == "job" else int(values[0])
                continue
            if key.upper() in ("CPU", "GPU", "TPU"):
                key, values = "device", [key.upper(), *values]
            if key != "device" or len(values) not in (1, 2):
                raise ValueError(f"Unknown attribute: '{key}' in '{spec}'")
            if "device_type" in parts:
                raise ValueError(f"Cannot specify multiple device types: {spec}")
            parts["device_type"] = values[0]
            if values[1:] not in ([], ["*"]):
                parts["device_index"] = int(values[1])
        return cls(**parts)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Replace every part with those of `spec`."""
        vars(self).update(vars(self.from_string(spec)))
        return self

    def merge_from(self, dev: DeviceSpec) -> None:
        """Take over the parts that `dev` has."""
        vars(self).update(vars(self.make_merged_spec(dev)))

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A new spec in which the parts of `dev` win."""
        return self.replace(**{key: value for key, value in vars(dev).items() if value is not None})

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A copy with some parts changed."""
        return dataclasses.replace(self, **kwargs)

    def to_string(self) -> str:
        """The canonical name."""
        name = "".join(f"/{k}:{v}" for k in ("job", "replica", "task") if (v := getattr(self, k)) is not None)
        index = "*" if self.device_index is None else self.device_index
        return name if self.device_type is None else f"{name}/device:{self.device_type}:{index}"


class FrozenDeviceSpec(DeviceSpec):
    """A DeviceSpec whose parts cannot be changed."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"can't set attribute '{name}'")
        super().__setattr__(
            name, value.upper() if name == "device_type" and value in ("cpu", "gpu") else value
        )

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """A new spec with the parts of `spec`."""
        return self.from_string(spec)

    def merge_from(self, dev: DeviceSpec) -> None:
        raise AttributeError("This DeviceSpec cannot be changed: use make_merged_spec")


def check_valid(spec: str) -> None:
    """Raise ValueError unless `spec` names a device."""
    DeviceSpec.from_string(spec)


def merge_device(spec: DeviceSpec | str | None) -> Callable[[Any], str]:
    """A device function that fills in, from `spec`, the parts that an op's device lacks."""
    outer = DeviceSpec.from_string(canonical_name(spec))
    return lambda op: outer.make_merged_spec(DeviceSpec.from_string(op.device)).to_string()


def canonical_name(device: DeviceSpec | str | None) -> str:
    """The canonical form of a device's name."""
    return (device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device or "")).to_string()


def place(op: Any, scopes: Sequence[Any]) -> None:
    """Set `op.device` from the open device scopes, innermost first and as far out as a None."""
    for scope in reversed(scopes):
        if scope is None:
            break
        if callable(scope):
            chosen = scope(op)
            op.device = chosen if isinstance(chosen, str) else canonical_name(chosen)
        else:
            op.device = scope.make_merged_spec(DeviceSpec.from_string(op.device)).to_string()
