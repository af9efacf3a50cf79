"""The kernel of the dataset of a query's rows."""

from __future__ import annotations

import contextlib
import os
import pathlib
import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.recipes import Pass, Recipe, Stream, invalid


def _component(database: sqlite3.Connection, value: Any, dtype: DType) -> Any:
    """A value converted by SQLite's rules, and then cut to the dtype's width. NULL is zero, or empty."""
    kind, name = (
        (bytes, "BLOB") if dtype is dtypes.string else (float, "REAL") if dtype.is_floating else (int, "INT")
    )
    if not isinstance(value, kind):
        value = database.execute(f"SELECT CAST(? AS {name})", [value]).fetchone()[0] or kind()
    return value if kind is bytes else np.array(value).astype(dtype.numpy)


@rule("SqlDataset")
def query_rows(driver: Array, source: Array, query: Array, *, output_types: Sequence[DType]) -> Recipe:
    if driver.item() != b"sqlite":
        raise ValueError(f"The database type, {driver.item()!r}, is not supported: use 'sqlite'")
    address, text = pathlib.Path(os.fsdecode(source.item())).absolute().as_uri(), query.item().decode()

    def items(run: Pass) -> Stream:
        try:
            opened = sqlite3.connect(f"{address}?mode=ro", uri=True, check_same_thread=False)
            with contextlib.closing(opened) as database:
                database.text_factory = bytes
                rows = database.execute(text)
                if (width := len(rows.description or ())) != len(output_types):
                    yield invalid(
                        f"The query has {width} columns, but there are {len(output_types)} output_types"
                    )
                    return
                for row in rows:
                    yield [_component(database, *pair) for pair in zip(row, output_types)]
        except sqlite3.Error as error:
            is_write = getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY"
            kind = errors.InvalidArgumentError if is_write else errors.UnknownError
            yield kind(None, None, f"The query {text!r} failed: {error}")

    return Recipe(items)
