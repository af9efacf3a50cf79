"""The lazy modules behave like ordinary ones."""

import importlib.util
import pickle
from unittest import mock

import pytest

import graphlift.v1 as tf
from graphlift.frontend import nest


def test_every_form_of_import_gives_the_same_objects():
    scope = {}
    exec("import graphlift.v1.compat.v1.nest as a\nfrom graphlift.v1.nest import *", scope)
    assert scope["a"] is tf.nest
    assert scope["flatten"] is nest.flatten
    assert tf.compat.v1 is tf
    assert tf.app.flags is tf.flags
    assert tf.nest.__name__ == tf.nest.__spec__.name == "graphlift.v1.nest"
    assert {"as_text", "v1"} <= set(dir(tf.compat))
    assert vars(tf.python.util.nest)["flatten_up_to"] is nest.flatten_up_to


def test_what_is_not_implemented_is_absent_and_says_so():
    assert not hasattr(tf.nest, "nothing")
    assert importlib.util.find_spec("graphlift.v1.nothing") is None
    assert importlib.util.find_spec("graphlift.v1.python.util.nest") is not None
    for statement in ["tf.nothing", "import graphlift.v1.nothing", "from graphlift.v1.nest import nothing"]:
        with pytest.raises((AttributeError, ImportError), match="graphlift does not implement it"):
            exec(statement, {"tf": tf})


def test_contrib_has_the_older_homes_of_names_that_work_in_a_graph():
    scope = {}
    exec("from graphlift.v1.contrib.eager.python import tfe", scope)
    assert scope["tfe"].make_template is tf.make_template
    assert tf.contrib.estimator.stop_if_no_increase_hook is tf.estimator.experimental.stop_if_no_increase_hook


def test_a_module_can_be_inspected_twice():
    assert tf.nest.__annotations__ == tf.nest.__annotations__ == {}
    assert vars(tf.nest)["flatten"] is nest.flatten


def test_names_can_be_patched_and_come_back():
    with mock.patch.object(tf.nest, "is_nested", "fake"), mock.patch("graphlift.v1.nest.flatten", "fake"):
        assert tf.nest.is_nested == tf.compat.v1.nest.flatten == "fake"
    assert (tf.nest.is_nested, tf.nest.flatten) == (nest.is_nested, nest.flatten)


@pytest.mark.parametrize("value", [tf.nest, tf.nest.flatten, tf.logging.info])
def test_modules_and_functions_pickle(value):
    assert pickle.loads(pickle.dumps(value)) is value


def test_it_answers_as_graph_mode_tensorflow_1_15():
    tf.disable_v2_behavior()
    assert (tf.__version__, tf.version.VERSION, tf.executing_eagerly()) == ("1.15.5", "1.15.5", False)
    with pytest.raises(NotImplementedError, match="out of scope"):
        tf.enable_eager_execution()


def test_importing_graphlift_v1_touches_nothing_else(python):
    code = """
import os, sys, graphlift.v1 as tf
from graphlift.v1.nest import flatten
try:
    from graphlift.v1 import nothing
except ImportError:
    print(sorted({"tensorflow", "jax"} & set(sys.modules)), os.environ.get("PYTHONPATH"))
import numpy
print(hasattr(numpy, "float_"))
"""
    assert python("-c", code).stdout == "[] None\nFalse\n"
