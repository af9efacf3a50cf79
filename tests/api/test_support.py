"""Flags, `tf.app.run`, logging, `tf.compat` and the helpers under `tensorflow.python.util`."""

import functools
import pathlib
import sys
import types

import pytest

import graphlift.v1 as tf

util = tf.python.util


def test_flags_parse_on_first_read_and_take_the_old_keywords(launch):
    code = """
import tensorflow as tf
FLAGS = tf.app.flags.FLAGS
tf.flags.DEFINE_integer(flag_name="steps", default_value=1, docstring="how many")
print(FLAGS.__flags["steps"].value, "steps" in FLAGS.__dict__["__flags"], FLAGS.is_parsed(), FLAGS.steps)
FLAGS.steps += 1
print(FLAGS["steps"].value, "steps" in FLAGS, isinstance(FLAGS, tf.flags.FlagValues))
"""
    assert launch("-c", code, "--steps=5").stdout == "1 True False 5\n6 True True\n"


def test_app_run_passes_on_unknown_arguments_and_exits_with_mains_result(launch):
    source = """
        import tensorflow as tf
        tf.flags.DEFINE_float("rate", 0.1, "the learning rate")
        def main(argv):
            print(argv, tf.flags.FLAGS.rate)
            tf.logging.info("step %d", 2)
            return 3
        tf.app.run()
    """
    result = launch("main.py", "--rate=2", "--other", "word", files={"main.py": source}, status=3)
    assert result.stdout == "['main.py', '--other', 'word'] 2.0\n"
    assert "INFO:tensorflow:step 2\n" in result.stderr
    assert "--rate: the learning rate" in launch("main.py", "--help", status=1).stdout


def test_logging_counts_calls_by_line_and_reports_the_caller(caplog):
    for step in range(5):
        tf.logging.log_every_n(tf.logging.WARN, "every %d", 3, step)
        tf.logging.log_first_n(tf.logging.WARN, "first %d", 2, step)
    tf.logging.debug("hidden")
    tf.logging.error("last")
    assert caplog.messages == ["every 0", "first 0", "first 1", "every 3", "last"]
    assert {(record.name, record.pathname) for record in caplog.records} == {("tensorflow", __file__)}


def test_text_conversions():
    assert tf.compat.as_bytes("é") == tf.compat.as_bytes(bytearray(b"\xc3\xa9")) == b"\xc3\xa9"
    assert tf.compat.as_str(b"\xc3\xa9") == "é"
    assert [tf.compat.as_str_any(value) for value in (b"a", 1)] == ["a", "1"]
    assert tf.compat.path_to_str(pathlib.PurePosixPath("a/b")) == "a/b"
    with pytest.raises(TypeError, match="Expected binary or unicode string, got 1"):
        tf.compat.as_bytes(1)


def test_deprecations_warn_once_and_only_for_what_is_deprecated(caplog):
    @util.deprecation.deprecated_args("2019-01-01", "Use axis.", "dim", ("name", None))
    def reduce(x, dim=None, name=None):
        return x

    with util.deprecation.silence():
        reduce(1, 0)
    assert (reduce(1, name=None), caplog.messages) == (1, [])
    assert [reduce(2, 0), reduce(3, dim=0)] == [2, 3]
    (message,) = caplog.messages
    assert "with dim is deprecated and will be removed after 2019-01-01" in message
    with pytest.raises(ValueError, match="not present"):
        util.deprecation.deprecated_args(None, "Stop.", "typo")(reduce)


def test_arguments_are_read_through_partials_wrappers_and_methods():
    def model(features, labels, mode=3, **options):
        pass

    class Model:
        def __call__(self, features):
            pass

    fn_args, partial = util.function_utils.fn_args, functools.partial(model, 1, mode=2)
    assert fn_args(util.tf_decorator.make_decorator(model, lambda *_: None)) == ("features", "labels", "mode")
    assert fn_args(Model()) == fn_args(Model().__call__) == ("features",)
    assert fn_args(partial) == ("labels",)
    assert util.tf_inspect.getargspec(partial) == (["labels", "mode"], None, "options", (2,))


def test_placement_is_logged_once_for_each_run_while_it_is_asked_for(capsys):
    text, session = tf.py_func(lambda: "a", [], tf.string, name="on_host"), tf.Session()
    tf.debugging.set_log_device_placement(True)
    try:
        assert tf.debugging.get_log_device_placement()
        session.run(text)
        session.run(text)
    finally:
        tf.debugging.set_log_device_placement(False)
    session.run([text])
    assert capsys.readouterr().err.count("host: on_host") == 1
    assert not tf.debugging.get_log_device_placement()


def test_a_module_keeps_only_the_names_that_its_docstring_lists(monkeypatch):
    module = types.ModuleType("listing", "@@listed\n @@indented\n@@missing")
    vars(module).update(listed=1, indented=1, excepted=1, _private=1)
    monkeypatch.setitem(sys.modules, "listing", module)
    assert util.all_util.make_all("listing") == ["listed"]
    util.all_util.remove_undocumented("listing", ["excepted"])
    assert [name for name in dir(module) if "__" not in name] == ["_private", "excepted", "listed"]


def test_gradients_v2_has_no_argument_for_colocation():
    x = tf.constant(3.0)
    found = tf.python.ops.gradients_impl.gradients_v2(x * x, [x, x + 1], 2.0, "g", False, None, None, "zero")
    assert tf.Session().run(found) == [12, 0]
