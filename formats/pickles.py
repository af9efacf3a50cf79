"""Pickles of TensorFlow's plain Python objects, read without running the code that a pickle can name."""

import collections
import copyreg
import io
import pickle
import pickletools
import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from graphlift.formats import errors, files

T = TypeVar("T")
Names = Mapping[tuple[str, str], Any]

_PLAIN: Names = {
    ("collections", "defaultdict"): collections.defaultdict,
    ("builtins", "int"): int,
    # Python 2's spellings.
    ("__builtin__", "int"): int,
    ("__builtin__", "object"): object,
    ("copy_reg", "_reconstructor"): vars(copyreg)["_reconstructor"],
}


class Reference(NamedTuple):
    """Stands for any other object that a pickle names, so that loading neither imports nor calls it."""

    module: str
    name: str

    def function(self) -> Callable[..., Any]:
        """The function of that name, if the program has it already and it is no part of Python itself."""
        found = getattr(sys.modules.get(self.module), "__dict__", {}).get(self.name)
        if isinstance(found, FunctionType) and found.__module__.split(".")[0] not in sys.stdlib_module_names:
            return found
        raise ValueError(f"The file needs the function {self.module}.{self.name}: define or import it first")


def dumps(value: Any, names: Names) -> bytes:
    """Pickle `value`, calling each class or function in `names` by its (module, name) there."""
    data = pickle.dumps(value, 3)  # The last protocol with no frames, whose lengths renaming would spoil.
    renamed = {f"{own.__module__} {own.__qualname__}": stored for stored, own in names.items()}
    pieces, done = [], 0
    for opcode, argument, position in pickletools.genops(data):
        if opcode.name == "GLOBAL" and argument in renamed and position is not None:
            pieces += [data[done:position], "c{}\n{}\n".format(*renamed[argument]).encode()]
            done = position + len(f"c{argument}\n")
    return b"".join([*pieces, data[done:]])


def read(path: files.Path, names: Names, kind: type[T]) -> T:
    """The `kind` in a file. A name that is neither plain data nor in `names` becomes a `Reference`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return {**_PLAIN, **names}.get((module, name), Reference(module, name))

    data = files.read_file_to_string(path, binary_mode=True)
    try:
        value = Unpickler(io.BytesIO(data), encoding="utf-8").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise errors.DataLossError(None, None, f"{path!s} is not a saved {kind.__name__}: {error}") from None
    if not isinstance(value, kind):
        raise errors.DataLossError(None, None, f"{path!s} is not a saved {kind.__name__}")
    return value
