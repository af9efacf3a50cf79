"""What one side saw of the run, as a folder of JSON and `.npy` files. Nothing is pickled."""

import json
import os
from typing import Any

import numpy as np

_INDEX = "index.json"


class Record:
    """Arrays in named groups, and `facts` about the run."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.is_complete = os.path.exists(os.path.join(folder, _INDEX))
        self.facts: dict[str, Any] = {}
        self._entries: list[dict[str, Any]] = []
        if self.is_complete:
            with open(os.path.join(folder, _INDEX)) as stream:
                self.facts, self._entries = json.load(stream)

    def add(self, group: str, key: str, value: Any, **details: Any) -> None:
        """`value` is a fetched array, a fetched IndexedSlices, or what may be fed."""
        array = _dense(value) if hasattr(value, "dense_shape") else np.asarray(value)
        entry: dict[str, Any] = dict(details, group=group, key=key, dtype=array.dtype.name, shape=array.shape)
        if array.dtype.kind in "OSU":
            words = np.array(value, object).flat
            entry["words"] = [(x.encode() if isinstance(x, str) else x).decode("latin-1") for x in words]
            entry["dtype"] = "string"
        else:
            entry["file"] = f"{len(self._entries)}.npy"
            array = array.astype("float32") if array.dtype.name == "bfloat16" else array
            np.save(os.path.join(self._folder, entry["file"]), array, allow_pickle=False)
        self._entries.append(entry)

    def group(self, group: str) -> dict[str, dict[str, Any]]:
        return {entry["key"]: entry for entry in self._entries if entry["group"] == group}

    def value(self, entry: dict[str, Any]) -> np.ndarray:
        if "words" in entry:
            return np.array([x.encode("latin-1") for x in entry["words"]], object).reshape(entry["shape"])
        return np.load(os.path.join(self._folder, entry["file"]), allow_pickle=False)

    def close(self) -> None:
        path = os.path.join(self._folder, _INDEX)
        with open(path + ".part", "w") as stream:
            json.dump([self.facts, self._entries], stream)
        os.replace(path + ".part", path)


def _dense(slices: Any) -> np.ndarray:
    rows = np.max(slices.indices, initial=-1) + 1 if slices.dense_shape is None else slices.dense_shape[0]
    dense = np.zeros((rows, *slices.values.shape[1:]), slices.values.dtype)
    np.add.at(dense, slices.indices, slices.values)
    return dense
