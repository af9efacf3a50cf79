"""DataFrame, and its sources in memory."""

from __future__ import annotations

from collections.abc import Iterable, KeysView, Mapping
from typing import Any, Self

import numpy as np

from graphlift.frontend.data.dataset import Dataset
from graphlift.frontend.features.dataframe.series import Cache, Series, Transform, built, parameter
from graphlift.frontend.ops.array.gathering import gather


class _Batches(Transform):
    """Batches of the rows of some arrays. The outputs are numbered, as a key need not be an identifier."""

    name, input_valency = "Batches", 0

    def __init__(self, arrays: list[np.ndarray], batch_size: int, shuffle: bool, seed: int | None) -> None:
        self._arrays, self._batch_size, self._shuffle, self._seed = arrays, batch_size, shuffle, seed
        self._output_names = [f"column_{index}" for index in range(len(arrays))]

    @parameter
    def source(self) -> int:
        """Two sources draw their rows apart, even from equal data."""
        return id(self)

    def _apply_transform(self, input_tensors: list[Any], num_epochs: int | None = None, **kwargs: Any) -> Any:
        count = len(self._arrays[0])
        rows = Dataset.range(count)
        rows = rows.shuffle(count, self._seed) if self._shuffle else rows
        picked = rows.repeat(num_epochs).batch(self._batch_size).make_one_shot_iterator().get_next()
        return self.return_type(*(gather(array, picked) for array in self._arrays))


def _as_array(key: str, values: Any) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype == object:
        for row, value in enumerate(array.flat):
            if not isinstance(value, str | bytes):
                raise TypeError(
                    f"The column {key!r} must hold only numbers or only strings, but has {value!r} in row "
                    f"{row}. Fill in missing strings with ''."
                )
    elif array.dtype.kind not in "biufSU":
        raise TypeError(f"The column {key!r} is of type {array.dtype}, which no tensor can hold.")
    return array


class DataFrame:
    """Series by name."""

    def __init__(self) -> None:
        self._columns: dict[str, Series] = {}

    @classmethod
    def from_ordereddict(
        cls,
        ordered_dict_of_arrays: Mapping[str, Any],
        num_threads: Any = None,
        enqueue_size: Any = None,
        batch_size: int | None = None,
        queue_capacity: Any = None,
        min_after_dequeue: Any = None,
        shuffle: bool = True,
        seed: int | None = None,
        data_name: str = "ordereddict_data",
    ) -> Self:
        """Batches of the rows of some arrays, one row by default, with the rows' numbers under "index".

        They repeat without end unless they are built with `num_epochs`. Each epoch is shuffled as a whole, so
        the arguments that tune and name a queue are hints.
        """
        arrays = {str(key): _as_array(key, values) for key, values in ordered_dict_of_arrays.items()}
        lengths = {key: len(array) for key, array in arrays.items()}
        if len(set(lengths.values())) != 1 or 0 in lengths.values():
            raise ValueError(f"A DataFrame needs columns of one length, which is not 0. Given: {lengths}")
        arrays = {"index": np.arange(max(lengths.values()))} | arrays
        frame = cls()
        frame[list(arrays)] = _Batches(list(arrays.values()), batch_size or 1, shuffle, seed)()
        return frame

    @classmethod
    def from_pandas(cls, pandas_dataframe: Any, *args: Any, **kwargs: Any) -> Self:
        """`from_ordereddict` for a pandas DataFrame. An index of numbers or strings becomes "index"."""
        if not pandas_dataframe.columns.is_unique:
            raise ValueError(f"The columns must have distinct names: {list(pandas_dataframe.columns)}")
        index = pandas_dataframe.index
        labels = {"index": index} if index.inferred_type in ("integer", "floating", "string") else {}
        return cls.from_ordereddict(labels | dict(pandas_dataframe.items()), *args, **kwargs)

    @classmethod
    def from_numpy(cls, numpy_array: Any, *args: Any, **kwargs: Any) -> Self:
        """`from_ordereddict` for one array, whose rows become "value"."""
        return cls.from_ordereddict({"value": numpy_array}, *args, **kwargs)

    def columns(self) -> KeysView[str]:
        """The names of the series."""
        return self._columns.keys()

    def __len__(self) -> int:
        return len(self._columns)

    def __contains__(self, key: str) -> bool:
        return key in self._columns

    def assign(self, **kwargs: Any) -> None:
        """Add or replace series by name. None removes one."""
        for key, value in kwargs.items():
            if isinstance(value, Transform) and value.input_valency == 0:
                value = value()
            if isinstance(value, list | tuple) and len(value) == 1:
                (value,) = value
            if value is None:
                del self[key]
            elif isinstance(value, Series):
                self._columns[key] = value
            else:
                raise TypeError(f"The column {key!r} must be one Series, but is {value!r}")

    def select_columns(self, keys: Iterable[str]) -> Self:
        """A new frame with only these series."""
        frame = type(self)()
        frame.assign(**{key: self._columns[key] for key in keys})
        return frame

    def exclude_columns(self, exclude_keys: Iterable[str]) -> Self:
        """A new frame without these series."""
        unwanted = set(exclude_keys)
        return self.select_columns(key for key in self._columns if key not in unwanted)

    def __getitem__(self, key: Any) -> Any:
        """A series by name, or a frame for a list of names."""
        return self._columns[key] if isinstance(key, str) else self.select_columns(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        pairs = [(key, value)] if isinstance(key, str) else zip(key, value, strict=True)
        self.assign(**dict(pairs))

    def __delitem__(self, key: Any) -> None:
        for name in [key] if isinstance(key, str) else key:
            del self._columns[name]

    def build(self, **kwargs: Any) -> dict[str, Any]:
        """The tensor of each series. All are built together, so those of one source have the same rows."""
        cache: Cache = {}
        return {key: built(series, cache, **kwargs) for key, series in self._columns.items()}
