import pytest

import graphlift.v1 as tf
from graphlift.frontend.export.outputs import _clone_export_output_with_tensors as clone
from graphlift.frontend.export.outputs import _export_output_to_tensors as flatten

export = tf.estimator.export


def vector(dtype=tf.float32):
    return tf.placeholder(dtype, [None])


@pytest.mark.parametrize(
    "make",
    [
        lambda: export.RegressionOutput(vector()),
        lambda: export.ClassificationOutput(vector(), vector(tf.string)),
        lambda: export.ClassificationOutput(classes=vector(tf.string)),
        lambda: export.PredictOutput({"b": vector(), ("a", "c"): vector(tf.int32)}),
    ],
)
def test_a_clone_has_the_same_signature_over_other_tensors(make):
    output, inputs = make(), {"examples": vector(tf.string)}
    before = flatten(output)
    others = [None if x is None else tf.identity(x, x.op.name + "_new") for x in before]
    old, new = output.as_signature_def(inputs), clone(output, others).as_signature_def(inputs)
    assert flatten(output) == before and new.method_name == old.method_name
    renamed = {key: info.name.replace(":", "_new:") for key, info in old.outputs.items()}
    assert {key: info.name for key, info in new.outputs.items()} == renamed
    with pytest.raises(ValueError, match="must be of length"):
        clone(output, [*others, vector()])


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: export.RegressionOutput(vector(tf.int32)), "must be a float32 Tensor"),
        (lambda: export.ClassificationOutput(), "At least one of scores and classes"),
        (lambda: export.ClassificationOutput(classes=vector()), "must be a string Tensor"),
        (lambda: export.PredictOutput({1: vector()}), "key must be a string"),
        (lambda: export.PredictOutput([vector()]), "value must be a Tensor"),
        (lambda: export.RegressionOutput(vector()).as_signature_def({"x": vector()}), "single string Tensor"),
        (lambda: export.ServingInputReceiver(None, vector()), "features must be defined"),
        (lambda: export.ServingInputReceiver({"a": 1}, vector()), "feature a must be a Tensor"),
        (lambda: export.ServingInputReceiver(vector(), vector(), [vector()]), "must be a dict"),
        (lambda: export.TensorServingInputReceiver({"a": vector()}, vector()), "feature must be a Tensor"),
        (
            lambda: export.get_export_outputs({k: export.PredictOutput(vector()) for k in "ab"}, None),
            "default",
        ),
        (lambda: flatten(object()), "must have type"),
    ],
)
def test_what_cannot_be_served_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_receivers_name_bare_tensors_and_free_the_batch_size():
    x = vector()
    assert export.ServingInputReceiver(x, x, {"raw": x}) == (
        {"feature": x},
        {"input": x},
        {"raw": {"input": x}},
    )
    raw = export.build_raw_serving_input_receiver_fn({"a": tf.zeros([5, 2])})()
    assert raw.receiver_tensors["a"].shape.as_list() == [None, 2]
    parsed = export.build_parsing_serving_input_receiver_fn({"a": tf.FixedLenFeature([2], tf.int64)}, 3)()
    assert parsed.features["a"].shape == [3, 2] and parsed.receiver_tensors["examples"].dtype == tf.string
