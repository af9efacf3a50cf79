"""`tf.profiler`'s counts. The figures are those of TensorFlow 1.15.5."""

import pytest

import graphlift.v1 as tf

Options = tf.profiler.ProfileOptionBuilder


@pytest.fixture(autouse=True)
def logits():
    with tf.variable_scope("net"):
        x = tf.placeholder(tf.float32, [2, 8, 8, 3])
        x = tf.nn.conv2d(
            x, tf.get_variable("filter", initializer=tf.zeros([3, 3, 3, 4])), [1, 2, 2, 1], "SAME"
        )
        x = tf.reshape(tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), [2, 16])
        return tf.matmul(x, tf.get_variable("weights", initializer=tf.zeros([16, 5])))


def test_parameters_are_counted_by_scope(capsys):
    assert tf.profiler.profile().total_parameters == 188
    lines = ["_TFProfRoot (188", "  net (188", "    net/filter (108", "    net/weights (80"]
    assert capsys.readouterr().out == "".join(f"{line} params)\n" for line in lines)


def test_operations_are_counted_by_type(tmp_path):
    options = Options(Options.float_operation()).with_file_output(str(tmp_path / "report")).build()
    root = tf.profiler.profile(cmd="op", options=options)
    (first,) = root.children
    (second,) = first.children
    assert (first.name, first.float_ops, first.total_float_ops) == ("Conv2D", 6912, 7360)
    assert (second.name, second.float_ops, second.total_float_ops) == ("MatMul", 320, 448)
    assert (tmp_path / "report").read_text().startswith("_TFProfRoot (7,360 float_ops)")


def test_what_is_not_counted_is_told(logits, caplog):
    tf.gradients(logits, tf.trainable_variables())
    tf.square(tf.placeholder(tf.float32, [None]))
    tf.profiler.profile(options=Options.float_operation())
    assert "gradients are not counted" in caplog.text and "1 ops no flops stats" in caplog.text
    with pytest.raises(NotImplementedError, match="has no micros"):
        tf.profiler.profile(options=Options().build())
