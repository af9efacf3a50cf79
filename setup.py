"""Assembles the top-level source folders into the one import package `graphlift`."""

from setuptools import find_packages, setup

LAYERS = ["training", "runtime", "lowering", "frontend", "formats", "tpu_configs"]
FOLDERS = {"graphlift": "api"} | {f"graphlift.{layer}": layer for layer in LAYERS}

setup(
    package_dir=FOLDERS,
    packages=[
        package
        for root, folder in FOLDERS.items()
        for package in [root, *(f"{root}.{sub}" for sub in find_packages(folder))]
    ],
)
