"""The names of the files in a SavedModel's directory, and of the entries that loading acts on."""

from __future__ import annotations

import os

from graphlift.formats.file_systems import Path, as_path

SAVED_MODEL_SCHEMA_VERSION = 1
SAVED_MODEL_FILENAME_PB, SAVED_MODEL_FILENAME_PBTXT = "saved_model.pb", "saved_model.pbtxt"
VARIABLES_DIRECTORY = VARIABLES_FILENAME = "variables"
ASSETS_DIRECTORY, EXTRA_ASSETS_DIRECTORY = "assets", "assets.extra"
ASSETS_KEY = "saved_model_assets"
MAIN_OP_KEY, LEGACY_INIT_OP_KEY = "saved_model_main_op", "legacy_init_op"
TRAIN_OP_KEY = "saved_model_train_op"
INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY = "__saved_model_init_op", "__saved_model_train_op"


def get_variables_path(export_dir: Path) -> str:
    """The prefix of a SavedModel's checkpoint."""
    return os.path.join(as_path(export_dir), VARIABLES_DIRECTORY, VARIABLES_FILENAME)


def get_assets_dir(export_dir: Path) -> str:
    """The folder of a SavedModel's assets."""
    return os.path.join(as_path(export_dir), ASSETS_DIRECTORY)
