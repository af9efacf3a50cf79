"""Serves the manifest as importable modules, under the name `tensorflow` or `graphlift.v1`."""

import dis
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from graphlift.checking.reference import out_of_scope
from graphlift.manifest import Entry, public_names


def _replace_root(name: str, old: str, new: str) -> str:
    return new + name.removeprefix(old) if f"{name}.".startswith(f"{old}.") else name


def _why_absent(path: str) -> str:
    subject = out_of_scope(path)
    return "graphlift does not implement it" + (f" (out of scope: {subject})" if subject else "")


def _is_dropped(entry: Entry) -> bool:
    return entry.file.endswith("old.toml")


def _is_probing(frame: FrameType) -> bool:
    """Whether a program asks through a call such as `hasattr`, and not by writing the name out."""
    is_machinery = frame.f_globals.get("__name__", "").startswith(
        ("graphlift.", "importlib.", "_frozen_importlib")
    )
    return not is_machinery and "CALL" in dis.opname[frame.f_code.co_code[frame.f_lasti]]


class Namespace(ModuleType):
    """A public module, which imports what implements a name when that name is first used."""

    def __init__(self, finder: "Finder", path: str) -> None:
        super().__init__(_replace_root(path, "tf", finder.root), "TensorFlow 1.15's names, from graphlift.")
        self.__spec__ = finder.spec(self.__name__)
        self.__loader__: Any = finder
        self.__package__, self.__file__, self.__path__ = self.__name__, __file__, []
        self.__path = path

    def __getattr__(self, name: str) -> Any:
        manifest = public_names()
        if name == "__all__":
            return [public for public in dir(self) if not public.startswith("_")]
        if name in manifest.children[self.__path]:
            value = self.__loader__.module(f"{self.__path}.{name}")
        elif entry := manifest.find(self.__path, name):
            value = entry.resolve()
            if _is_dropped(entry):
                if _is_probing(sys._getframe(1)):
                    raise AttributeError(
                        f"module '{self.__name__}' has no attribute '{name}' in TensorFlow 1.15"
                    )
                return value
        else:
            raise AttributeError(
                f"module '{self.__name__}' has no attribute '{name}': {_why_absent(f'{self.__path}.{name}')}"
            )
        return super().__dict__.setdefault(name, value)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """All the names, resolved, for programs that choose with `tf.train.__dict__[optimizer_name]`."""
        resolved = super().__dict__
        for name in dir(self):
            if name not in resolved:  # A module reads `__annotations__` through `__dict__`.
                getattr(self, name)
        return resolved

    def __dir__(self) -> list[str]:
        manifest = public_names()
        current = (name for name, entry in manifest.entries(self.__path) if not _is_dropped(entry))
        listed = {*manifest.children[self.__path], *current}
        return sorted({*super().__dict__, *listed})

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


class Finder:
    """Finds and loads the modules of the manifest, whose `tf` is imported as `root`.

    It answers for every name that starts with `root` and that the manifest knows, so the finder of
    `tensorflow` also serves `tensorflow_core`, and leaves `tensorflow_hub` to Python. It does the same for
    each of `also`. The modules named in `preload` are imported along with any of them.
    """

    def __init__(self, root: str, preload: Sequence[str] = (), also: Sequence[str] = ()) -> None:
        self.root = root
        self._prefixes = (root, *also)
        self._preload = ("graphlift.support.sessions", *preload)
        self._modules: dict[str, Namespace] = {}

    def activate(self) -> None:
        """Go ahead of Python's own finders, and so of any installed TensorFlow."""
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def module(self, path: str) -> Namespace:
        """The one module object for a manifest path and all of its aliases."""
        path = public_names().canonical(path)
        return self._modules.setdefault(path, Namespace(self, path))

    def spec(self, name: str) -> ModuleSpec:
        """Describe the module `name` to the import system."""
        return ModuleSpec(name, self, origin=__file__, is_package=True)  # type: ignore[arg-type]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim `name` if the manifest has it."""
        if not name.startswith(self._prefixes):
            return None
        manifest = public_names()
        public = manifest.canonical(_replace_root(name, self.root, "tf"))
        if public in manifest.children:
            return self.spec(name)
        # An import gets the reason, while importlib.util.find_spec must get None. The error has no `name`,
        # because `from a import b` replaces an error that has one with Python's own.
        importing = sys._getframe(1).f_back
        ours = public.partition(".")[0] in manifest.children
        if ours and importing and importing.f_code.co_name == "_find_and_load_unlocked":
            raise ModuleNotFoundError(f"cannot import '{name}': {_why_absent(public)}")
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        """Register the shared module; handing it to `create_module` would let an alias rewrite its spec."""
        for name in self._preload:
            importlib.import_module(name)
        sys.modules[module.__name__] = self.module(_replace_root(module.__name__, self.root, "tf"))
