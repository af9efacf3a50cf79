"""The wheel holds every source and data file, under the one package `graphlift`."""

import pathlib
import shutil
import zipfile

ROOT = pathlib.Path(__file__).parents[2]
FOLDERS = ["api", "training", "runtime", "lowering", "frontend", "formats", "tpu_configs"]


def test_the_wheel_holds_every_source_file(python, tmp_path):
    expected = set()
    for folder in FOLDERS:
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
        package = "graphlift" if folder == "api" else f"graphlift/{folder}"
        expected |= {f"{package}/{file.relative_to(copy)}" for file in copy.rglob("[!.]*") if file.is_file()}
    for name in ["pyproject.toml", "setup.py", "README.md"]:
        shutil.copy(ROOT / name, tmp_path)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')")
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
