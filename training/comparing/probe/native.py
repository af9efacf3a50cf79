"""Prepares a real TensorFlow 1.x, whose C++ code opens files without Python's knowledge."""

import errno
import functools
import glob
import importlib
import os
import re
import shutil
import subprocess
from typing import Any

from graphlift.formats.copy_on_write.shadow import Shadow
from graphlift.training.comparing.probe.draws import fixed_draw
from graphlift.training.comparing.probe.runs import Run

_DRAWS = {
    "random_uniform": "RandomUniform",
    "random_standard_normal": "RandomStandardNormal",
    "truncated_normal": "TruncatedNormal",
}
_READING = (
    "FileExists IsDirectory Stat GetChildren ReadFileToString CreateBufferedInputStream PyRecordReader_New"
)
_WRITING = "CreateWritableFile WriteStringToFile PyRecordWriter_New"
_WRITING_OPS = re.compile("Save|WriteFile|CreateSummary|(Experimental)?DatasetToTFRecord|CacheDataset")


def _local(path: Any, writes: bool) -> Any:
    """The path as text; None for a remote one, which may only be read."""
    text = re.sub("^file://", "", os.fsdecode(path))
    if "://" in text and writes:
        raise PermissionError(
            errno.EPERM, "The reference cannot write here without changing it for real", text
        )
    return None if "://" in text else text


def _make_folder(path: str) -> None:
    if not os.path.isdir(path):
        os.mkdir(path)


def _delete_tree(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


def _two_paths(function: Any) -> Any:
    def call(old: str, new: Any, overwrite: bool, *_: Any) -> None:
        if os.path.exists(new) and not overwrite:
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), new)
        function(old, _local(new, True))

    return call


class NativeFiles:
    """Puts the functions behind `tf.gfile`, record and event writers, and Saver on a Shadow."""

    def __init__(self, tf: Any, shadow: Shadow) -> None:
        self._tf, self._shadow = tf, shadow

    def _prefix(self, path: str, writes: bool) -> str:
        """For the start of some file names. TensorFlow writes such files anew, or renames them into place."""
        folder, name = os.path.split(path)
        return os.path.join((self._shadow.to_change if writes else self._shadow.to_read)(folder or "."), name)

    def _on_path(self, original: Any, writes: bool, call: Any) -> Any:
        errors = self._tf.errors
        kinds: dict[Any, Any] = {errno.ENOENT: errors.NotFoundError, errno.EEXIST: errors.AlreadyExistsError}

        def function(path: Any, *args: Any) -> Any:
            try:
                local = _local(path, writes)
                return original(path, *args) if local is None else call(local, *args)
            except OSError as error:
                raise kinds.get(error.errno, errors.PermissionDeniedError)(None, None, str(error)) from None

        return function

    def _translating(self, original: Any, writes: bool, translate: Any) -> Any:
        return self._on_path(
            original, writes, lambda path, *args: original(os.fsencode(translate(path)), *args)
        )

    def protect(self) -> None:
        native, shadow = (
            importlib.import_module("tensorflow.python.lib.io.file_io").pywrap_tensorflow,
            self._shadow,
        )
        translations = [
            (_READING, False, shadow.to_read),
            (_WRITING, True, shadow.to_change),
            ("NewCheckpointReader", False, functools.partial(self._prefix, writes=False)),
            ("EventsWriter", True, functools.partial(self._prefix, writes=True)),
        ]
        for names, writes, translate in translations:
            for name in (name for name in names.split() if hasattr(native, name)):
                setattr(native, name, self._translating(getattr(native, name), writes, translate))
        # These would follow the shadow's links to the real files, so Python does their work.
        in_python = {
            "DeleteFile": lambda path, *_: os.remove(path),
            "DeleteRecursively": lambda path, *_: _delete_tree(path),
            "CreateDir": lambda path, *_: _make_folder(path),
            "RecursivelyCreateDir": lambda path, *_: os.makedirs(path or ".", exist_ok=True),
            "CopyFile": _two_paths(shutil.copyfile),
            "RenameFile": _two_paths(os.replace),
            "GetMatchingFiles": lambda pattern, *_: sorted(glob.glob(pattern)),
        }
        for name, call in in_python.items():
            setattr(native, name, self._on_path(getattr(native, name), name != "GetMatchingFiles", call))

    def run(
        self, original: Any, session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **more: Any
    ) -> Any:
        """`Session.run`, in which a Saver's files are those of the shadow, and no other op writes one."""
        try:
            run = Run(session.graph, fetches, feed_dict)
        except (TypeError, ValueError, KeyError):
            return original(session, fetches, feed_dict, *args, **more)
        writers = [op for op in run.ops if _WRITING_OPS.match(op.type) and not _caches_in_memory(op)]
        is_saver = run.saves_or_restores() and len(run.feeds) == 1
        if is_saver and all(op.type.startswith("Save") for op in writers):
            [(name, given)] = run.feeds.items()
            path = _local(given, bool(writers))
            if path is not None:
                result = original(session, fetches, {name: self._prefix(path, bool(writers))}, *args, **more)
                return os.fsencode(given) if isinstance(result, bytes) else result
        if writers:
            raise PermissionError(
                errno.EPERM, "This op of the reference would change a real file", writers[0].name
            )
        return original(session, fetches, feed_dict, *args, **more)


def _caches_in_memory(op: Any) -> bool:
    if not op.type.startswith("CacheDataset"):
        return False
    name = op.inputs[1].op
    return name.type == "Const" and not any(name.get_attr("value").string_val)


def _refuse_program(*args: Any, **_: Any) -> None:
    raise PermissionError(errno.EPERM, "Another program could change files, so it needs --allow-programs")


def _fix_draws(tf: Any) -> None:
    module = importlib.import_module("tensorflow.python.ops.random_ops").gen_random_ops

    def replace(name: str, op_type: str) -> None:
        original = getattr(module, name)

        def draw(shape: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
            if tf.get_default_graph()._get_control_flow_context() is None:
                return original(shape, dtype, *args, **kwargs)
            return fixed_draw(tf, op_type, shape, dtype)

        setattr(module, name, draw)

    for name, op_type in _DRAWS.items():
        replace(name if hasattr(module, name) else "_" + name, op_type)


def prepare(tf: Any, shadow: Shadow, job: dict[str, Any]) -> Any:
    """Gives the class whose `run` all sessions use."""
    if not tf.__version__.startswith("1."):
        raise RuntimeError(f"The reference must have TensorFlow 1.x, but has {tf.__version__}")
    files, sessions = NativeFiles(tf, shadow), tf.Session.__base__
    files.protect()
    original = sessions.run
    sessions.run = lambda *args, **kwargs: files.run(original, *args, **kwargs)
    if not job["allow_programs"]:  # Pythons before 3.8 have no audit hooks.
        os.system = subprocess.Popen._execute_child = _refuse_program  # type: ignore[assignment,attr-defined]
    _fix_draws(tf)
    return sessions
