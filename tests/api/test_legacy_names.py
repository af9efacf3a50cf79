"""Names removed from NumPy and SciPy come back under the launcher, with their old meanings."""

import io

import numpy as np
import pytest

from graphlift.legacy import arrays, images

OLD_PROGRAM = """
import warnings
warnings.simplefilter("error", FutureWarning)
from numpy import *
import numpy as np, scipy, scipy.sparse
from scipy.sparse.linalg.eigen.arpack import eigsh
assert (np.float, np.int, np.object, np.str, np.float_) == (float, int, object, str, np.float64)
assert np.bool is np.bool_ and not hasattr(np, "nothing")
assert np.asscalar(np.array([np.product([2, 3])])) == 6 and mat([[Inf]]).max() == np.inf
assert np.reshape(a=[1, 2], newshape=[2, 1]).shape == reshape([1, 2], (2, 1), order="F").shape == (2, 1)
assert np.array([(np.ones(3), np.ones(2))] * 4).shape == (4, 2)
assert eigsh is scipy.sparse.linalg.eigsh and scipy.misc.comb(4, 2) == 6
assert scipy.sparse.csr_matrix([[0, 1j]]).H.A.tolist() == [[0], [-1j]]
assert scipy.misc.imresize(np.ones((4, 4)), 50).shape == (2, 2)
print("ran")
"""


def test_an_old_program_runs(launch):
    assert launch("-c", OLD_PROGRAM).stdout == "ran\n"


def test_a_module_imported_before_install_is_extended_and_keeps_what_it_has(python):
    code = "import numpy as np, graphlift; np.NaN = 'mine'; graphlift.install(); print(np.NaN, np.Inf)"
    assert python("-c", code).stdout == "mine inf\n"


def test_a_missing_package_stays_missing(launch):
    code = "import importlib.util, sys; sys.path.clear(); print(importlib.util.find_spec('scipy'))"
    assert launch("-c", code).stdout == "None\n"


def test_the_flag_turns_it_off(launch):
    code = "import graphlift, numpy; graphlift.install(); print(hasattr(numpy, 'Inf'))"
    assert launch("--no-legacy-names", "-c", code).stdout == "False\n"


def test_ragged_lists_become_objects_only_for_a_program_that_names_no_dtype():
    array, ragged = arrays.Array(np.array), [[1, 2], [3]]
    assert (array(ragged).dtype, array(ragged).tolist()) == (object, ragged)
    assert array([1], "f", ndmin=2).dtype == np.float32 and array == np.array
    with pytest.raises(ValueError, match="inhomogeneous"):
        array(ragged, float)
    for file, module in [("/env/site-packages/library.py", "library"), ("feeds.py", "graphlift.feeds")]:
        with pytest.raises(ValueError, match="inhomogeneous"):
            eval(compile("array([[1, 2], [3]])", file, "eval"), {"array": array, "__name__": module})


def test_a_program_that_asks_for_no_copy_gets_one_only_where_it_must():
    array, x = arrays.Array(np.array), np.ones(2)
    assert array(x, copy=False) is x and array(3, copy=False) == 3
    assert array([[1, 2], [3]], copy=False).dtype == object


def test_array_functions_keep_their_old_results():
    assert arrays.in1d([[1, 2], [3, 4]], [2, 3]).tolist() == [False, True, True, False]
    assert (arrays.asfarray([1], int).dtype, arrays.asfarray([1], "f").dtype) == (np.float64, np.float32)
    assert [arrays.alen(value) for value in ([1, 2], 5, np.array(5))] == [2, 1, 1]


@pytest.mark.parametrize(("dtype", "expected"), [(np.uint8, [[0, 1, 2]]), (float, [[0, 128, 255]])])
def test_saving_an_image_stretches_all_but_bytes(dtype, expected):
    file = io.BytesIO()
    images.imsave(file, np.array([[0, 1, 2]], dtype), "png")
    assert images.imread(file).tolist() == expected
    assert images.imread(file, flatten=True).dtype == np.float32


def test_images_take_channels_on_any_axis_and_sizes_in_three_forms():
    pixels = np.arange(90, dtype=np.uint8).reshape(5, 6, 3)
    np.testing.assert_array_equal(images.fromimage(images.toimage(pixels.transpose(2, 0, 1))), pixels)
    shapes = [images.imresize(pixels, size).shape for size in [(2, 7), 2.0, 50]]
    assert shapes == [(2, 7, 3), (10, 12, 3), (2, 3, 3)]
    with pytest.raises(ValueError, match="suitable array shape"):
        images.toimage(np.zeros((2, 2, 2)))
