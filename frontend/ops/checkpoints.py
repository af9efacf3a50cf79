"""The host ops that write and read checkpoints."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor


class Slice(NamedTuple):
    """A box within a stored tensor. All is None for the whole tensor."""

    full_shape: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None
    shape: tuple[int, ...] | None = None

    @classmethod
    def parse(cls, spec: str) -> Slice:
        """Read `4 2 1,3:-`: the full shape, then a start and a length, or a dash, for each axis."""
        if not spec:
            return cls()
        try:
            *sizes, extents = spec.split()
            full = tuple(map(int, sizes))
            pairs = zip(extents.split(":"), full, strict=True)
            offset, shape = zip(
                *((0, n) if e == "-" else map(int, e.split(",")) for e, n in pairs), strict=True
            )
        except ValueError:
            raise ValueError(f"{spec!r} is not a shape followed by a slice, such as '4 2 1,3:-'") from None
        return cls(full, offset, shape)


def _restore_shape(
    prefix: Operand, names: Operand, slices: Operand, *, dtypes: tuple[DType, ...]
) -> list[Shape]:
    if {names.size, slices.size} - {None, len(dtypes)}:
        raise ValueError(f"Expected a name and a slice for each of the {len(dtypes)} dtypes")
    specs = [b""] * len(dtypes) if slices.value is None else slices.value.flat
    return [Slice.parse(spec.decode()).shape for spec in specs]


_EFFECT = {"host": True, "stateful": True, "gradient": None}
_KEYS = "prefix: string, tensor_names: string, shape_and_slices: string"
SaveV2 = define(f"SaveV2({_KEYS}, tensors: Each[dtypes])", **_EFFECT)
RestoreV2 = define(
    f"RestoreV2({_KEYS}, *, dtypes: list[dtype]) -> Each[dtypes]", shape=_restore_shape, **_EFFECT
)
MergeV2Checkpoints = define(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string, *, "
    "delete_old_dirs: bool = True)",
    **_EFFECT,
)
GenerateVocabRemapping = define(
    """GenerateVocabRemapping(new_vocab_file: string, old_vocab_file: string, *, new_vocab_offset: int,
        num_new_vocab: int, old_vocab_size: int = -1) -> (int64, int32)""",
    shape=lambda *_, num_new_vocab: [(num_new_vocab,), ()],
    **_EFFECT,
)
LoadAndRemapMatrix = define(
    """LoadAndRemapMatrix(ckpt_path: string, old_tensor_name: string, row_remapping: int64,
        col_remapping: int64, initializing_values: T, *, num_rows: int, num_cols: int,
        max_rows_in_memory: int = -1) -> T""",
    shape=lambda *_, num_rows, num_cols: (num_rows, num_cols),
    hints=["max_rows_in_memory"],
    **_EFFECT,
)


def load_and_remap_matrix(
    ckpt_path: Any,
    old_tensor_name: Any,
    row_remapping: Any,
    col_remapping: Any,
    initializing_values: Any,
    num_rows: int,
    num_cols: int,
    max_rows_in_memory: int = -1,
    name: str | None = None,
) -> Tensor:
    """Rows and columns of a stored matrix, with the given values, by default float32, at each -1."""
    values = convert_to_tensor(initializing_values, preferred_dtype="float32")
    sizes: Any = {"num_rows": num_rows, "num_cols": num_cols, "max_rows_in_memory": max_rows_in_memory}
    return LoadAndRemapMatrix(
        ckpt_path, old_tensor_name, row_remapping, col_remapping, values, name=name, **sizes
    )


def restore_v2(
    prefix: Any, tensor_names: Any, shape_and_slices: Any, dtypes: Any, name: str | None = None
) -> Any:
    """The stored tensors, or slices of them, under these keys."""
    return RestoreV2(prefix, tensor_names, shape_and_slices, dtypes=dtypes, name=name)
