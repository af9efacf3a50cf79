"""A private version of a remote file system, such as a bucket, which is only ever read."""

import os
import shutil
import tempfile
from typing import Any

from fsspec import AbstractFileSystem


class ShadowedRemote(AbstractFileSystem):
    """What is written goes into files under `scratch`, and what is deleted is only hidden."""

    cachable = False

    def __init__(self, real: AbstractFileSystem, scratch: str) -> None:
        super().__init__()
        self._real, self._scratch = real, scratch
        self._strip_protocol = real._strip_protocol
        self._own: dict[str, str | None] = {}
        """The local file of each path that has been written; None for a directory that has been made."""
        self._deleted: set[str] = set()

    def _key(self, path: str) -> str:
        return self._strip_protocol(path).rstrip("/")

    def _is_hidden(self, key: str) -> bool:
        parts = key.split("/")
        return any("/".join(parts[:count]) in self._deleted for count in range(1, len(parts) + 1))

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        key = self._key(path)
        if local := self._own.get(key):
            return {"name": key, "type": "file", "size": os.path.getsize(local)}
        if key in self._own:
            return {"name": key, "type": "directory", "size": 0}
        if self._is_hidden(key):
            raise FileNotFoundError(path)
        return self._real.info(path)

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        key = self._key(path)
        if not self.isdir(key):
            return [self.info(key) if detail else self.info(key)["name"]]
        real = self._real.ls(key, detail=True) if not self._is_hidden(key) and self._real.isdir(key) else []
        found = {name: x for x in real if not self._is_hidden(name := self._key(x["name"])) and name != key}
        found |= {name: self.info(name) for name in list(self._own) if name.rpartition("/")[0] == key}
        return list(found.values() if detail else found)

    def mkdir(self, path: str, create_parents: bool = True, **_: Any) -> None:
        key = self._key(path)
        while key and key not in self._own:
            self._own[key], key = None, key.rpartition("/")[0]

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        self.mkdir(path)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        key = self._key(path)
        local, exists = self._own.get(key), self.isfile(key)
        if "r" in mode and not exists:
            raise FileNotFoundError(path)
        if local is None and mode == "rb":
            return self._real.open(key, mode)
        if local is None:
            descriptor, local = tempfile.mkstemp(dir=self._scratch)
            with open(descriptor, "wb") as copy:
                if exists and "w" not in mode:
                    with self._real.open(key, "rb") as source:
                        shutil.copyfileobj(source, copy)
            self.mkdir(key)
            self._own[key] = local
        return open(local, mode)

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        if self.isdir(path1):
            return self.mkdir(path2)
        with self.open(path1, "rb") as source, self.open(path2, "wb") as copy:
            shutil.copyfileobj(source, copy)

    def rm_file(self, path: str) -> None:
        key = self._key(self.info(path)["name"])
        self._deleted.add(key)
        if local := self._own.pop(key, None):
            os.remove(local)
