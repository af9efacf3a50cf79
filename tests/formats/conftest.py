import contextlib
import pathlib
import shutil
import tracemalloc

import pytest


@pytest.fixture
def samples(tmp_path):
    """A scratch copy of the files that TensorFlow wrote."""
    return shutil.copytree(pathlib.Path(__file__).parent / "fixtures", tmp_path / "samples")


@pytest.fixture(params=["disk", "memory"])
def root(request, tmp_path):
    """An empty directory, on the local disk and on another fsspec file system."""
    return str(tmp_path) if request.param == "disk" else f"memory://{tmp_path.name}"


@pytest.fixture
def allocating_under():
    @contextlib.contextmanager
    def check(limit):
        tracemalloc.start()
        try:
            yield
            assert tracemalloc.get_traced_memory()[1] < limit
        finally:
            tracemalloc.stop()

    return check
