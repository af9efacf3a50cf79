"""The public names and the ops of TensorFlow 1.15, and which of them are out of scope."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

_EAGER, KERAS_TRAINING = "eager execution and TensorFlow 2", "training with Keras"
CUSTOM_OPS = "custom C++ ops"
_UNLISTED = re.compile(r"tf\.(contrib|python|core|compiler|tools|examples|raw_ops|flags|app\.flags)$|.*\._")
_OUT_OF_SCOPE = {
    _EAGER: r"""
        enable_(eager_execution|v2_behavior|control_flow_v2|tensor_equality|v2_tensorshape) GradientTape
        function wrap_function autograph compat\.v2 contrib\.(eager|autograph) python\.(eager|autograph)
        saved_model\.(save|load_v2|SaveOptions|Asset) optimizers random\.set_seed
        summary\.(create_file_writer|trace_\w+)
        config\.(list_(physical|logical)_devices|(experimental_)?run_functions_eagerly) data\.AUTOTUNE
    """,
    KERAS_TRAINING: r"""
        (python\.|contrib\.)?keras\.(applications|callbacks|estimator|optimizers|wrappers|mixed_precision)
        (python\.)?keras\.models\.(load_model|save_model|clone_model|model_from_\w+)
        keras\.(utils\.multi_gpu_model|experimental\.(export_saved_model|load_from_saved_model))
    """,
    CUSTOM_OPS: r"load_(op_|file_system_)?library python\.framework\.load_library sysconfig user_ops",
}
REFUSING = re.compile(r".*\.(enable_eager_execution|enable_v2_behavior|eager_mode)$")
"""These exist, so as to say that they are out of scope."""


def out_of_scope(path: str) -> str | None:
    """The subject to which an absent name belongs, if graphlift leaves that subject out."""
    for subject, patterns in _OUT_OF_SCOPE.items():
        if re.match(rf"tf\.({'|'.join(patterns.split())})(\.|$)", path):
            return subject
    return _EAGER if REFUSING.match(path) or path.endswith(".numpy") else None


@functools.cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))


def names(kind: str) -> dict[str, list[str]]:
    """By module, the `functions`, the `others` (classes and constants) or the `deprecated` names."""
    return {module: text.split() for module, text in _listed()[kind].items()}


def op_types() -> set[str]:
    return set(_listed()["ops"]["types"].split())


def is_unknown(path: str) -> bool:
    """Whether 1.15 is known to lack a name too. The list does not go into `contrib` or `python`."""
    module, _, name = path.rpartition(".")
    tables = [_listed()[kind] for kind in ("functions", "others", "deprecated")]
    modules = [other for table in tables for other in table]
    is_listed = any(name in table.get(module, "").split() for table in tables)
    is_module = any(f"{other}.".startswith(f"{path}.") for other in modules)
    return module in modules and not (is_listed or is_module or _UNLISTED.match(path))
