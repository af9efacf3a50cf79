"""What the readers of both checkpoint formats share: the list of tensors, and joining slices."""

import abc
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from google.protobuf.message import DecodeError

from graphlift.formats import errors
from graphlift.formats.checkpoint.slices import Region, any_overlap
from graphlift.formats.tensor_proto import dtype_name, to_numpy_dtype


class Piece(NamedTuple):
    """A part of a tensor that is stored as one unit. What `source` holds is up to the format."""

    region: Region
    source: Any


class StoredTensor(NamedTuple):
    """What a checkpoint's index says of a tensor. `enum` is its DataType."""

    enum: int
    shape: tuple[int, ...]
    pieces: list[Piece]

    @property
    def dtype(self) -> np.dtype:
        """The NumPy dtype; TypeError for the few DataTypes, such as variant, that have none."""
        return to_numpy_dtype(self.enum)


@contextlib.contextmanager
def data_loss(context: str) -> Iterator[None]:
    """Report what the block cannot decode as DataLossError."""
    try:
        yield
    except (ValueError, DecodeError) as error:
        raise errors.DataLossError(None, None, f"{context}: {error}") from None


class CheckpointReader(abc.ABC):
    """An open checkpoint. `tensors` describes its contents, and is known without reading any values."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.tensors: dict[str, StoredTensor] = {}

    @abc.abstractmethod
    def _check_stored(self, tensor: StoredTensor, pieces: list[Piece]) -> None:
        """Raise ValueError if the files are too small to hold these pieces."""

    @abc.abstractmethod
    def _read_piece(self, tensor: StoredTensor, piece: Piece) -> np.ndarray:
        """Return a piece as a new array, or raise ValueError."""

    @abc.abstractmethod
    def close(self) -> None:
        """Let go of the files. Dropping the reader does so too."""

    def _verify_piece(self, tensor: StoredTensor, piece: Piece) -> None:
        self._read_piece(tensor, piece)

    def describe(self, name: str) -> StoredTensor:
        """Return a tensor's dtype and shape, or raise NotFoundError."""
        if name not in self.tensors:
            raise errors.NotFoundError(None, None, f"Key {name} not found in checkpoint {self.prefix}")
        return self.tensors[name]

    @contextlib.contextmanager
    def _reading(
        self, name: str, offset: Sequence[int] | None, shape: Sequence[int] | None
    ) -> Iterator[tuple[StoredTensor, Region, list[Piece]]]:
        """Find the pieces that make up a region, and report damage to them under the tensor's name."""
        tensor = self.describe(name)
        context = f"Cannot read {name} from checkpoint {self.prefix}"
        try:
            to_numpy_dtype(tensor.enum)
            offset = [0] * len(tensor.shape) if offset is None else offset
            wanted = Region.inside(tensor.shape, offset, tensor.shape if shape is None else shape)
        except TypeError as error:
            raise errors.UnimplementedError(None, None, f"{context}: {error}") from None
        except ValueError as error:
            raise errors.InvalidArgumentError(None, None, f"{context}: {error}") from None
        pieces = [piece for piece in tensor.pieces if piece.region.overlap(wanted).size]
        parts = [piece.region.overlap(wanted) for piece in pieces]
        with data_loss(context):
            self._check_stored(tensor, pieces)
            if any_overlap(parts):
                raise ValueError("its stored slices overlap")
            if sum(part.size for part in parts) != wanted.size:
                message = f"{context}: the stored slices do not cover {wanted}"
                raise errors.InvalidArgumentError(None, None, message)
            yield tensor, wanted, pieces

    def read(
        self, name: str, offset: Sequence[int] | None = None, shape: Sequence[int] | None = None
    ) -> np.ndarray:
        """Return a tensor, or its slice of `shape` at `offset`, as a new array, however it was stored."""
        with self._reading(name, offset, shape) as (tensor, wanted, pieces):
            if pieces and pieces[0].region == wanted:
                return self._read_piece(tensor, pieces[0])
            result = np.empty(wanted.shape, tensor.dtype)
            for piece in pieces:
                part = piece.region.overlap(wanted)
                result[part.index_in(wanted)] = self._read_piece(tensor, piece)[part.index_in(piece.region)]
            return result

    def verify(
        self, name: str, offset: Sequence[int] | None = None, shape: Sequence[int] | None = None
    ) -> None:
        """Raise whatever `read` would raise, without keeping the values."""
        with self._reading(name, offset, shape) as (tensor, _, pieces):
            for piece in pieces:
                self._verify_piece(tensor, piece)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        """Tell whether a tensor of this name is stored."""
        return _as_name(tensor_str) in self.tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        """Return a tensor's value; a scalar comes as a NumPy scalar or as bytes."""
        array = self.read(_as_name(tensor_str))
        return array if array.ndim else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """Return the full shape of each tensor."""
        return {name: list(tensor.shape) for name, tensor in self.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, Any]:
        """Return the NumPy dtype of each tensor."""
        return {name: tensor.dtype for name, tensor in self.tensors.items()}

    def debug_string(self) -> bytes:
        """Return a line for each tensor, with its name, dtype and shape."""
        return "".join(
            f"{name} ({dtype_name(tensor.enum)}) [{','.join(map(str, tensor.shape))}]\n"
            for name, tensor in sorted(self.tensors.items())
        ).encode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_name(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name
