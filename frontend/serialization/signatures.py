"""SignatureDefs: the named inputs and outputs through which a saved graph is called."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.meta_graph_pb2 import SignatureDef, TensorInfo

from graphlift.formats.tensor_proto import to_shape_proto
from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.serialization.collection_defs import prepend_name_scope
from graphlift.frontend.tensor_shape import to_sizes

# Tags
SERVING, TRAINING, EVAL, GPU, TPU = "serve", "train", "eval", "gpu", "tpu"

DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"
DEFAULT_TRAIN_SIGNATURE_DEF_KEY = "train"
DEFAULT_EVAL_SIGNATURE_DEF_KEY = "eval"
CLASSIFY_METHOD_NAME = "tensorflow/serving/classify"
PREDICT_METHOD_NAME = "tensorflow/serving/predict"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"
SUPERVISED_TRAIN_METHOD_NAME = "tensorflow/supervised/training"
SUPERVISED_EVAL_METHOD_NAME = "tensorflow/supervised/eval"
CLASSIFY_INPUTS = PREDICT_INPUTS = REGRESS_INPUTS = "inputs"
PREDICT_OUTPUTS = REGRESS_OUTPUTS = "outputs"
CLASSIFY_OUTPUT_CLASSES, CLASSIFY_OUTPUT_SCORES = "classes", "scores"

_SPARSE_PARTS = ("indices", "values", "dense_shape")
_FIXED_METHODS = {
    REGRESS_METHOD_NAME: ("Regression", {REGRESS_OUTPUTS: dtypes.float32}),
    CLASSIFY_METHOD_NAME: (
        "Classification",
        {CLASSIFY_OUTPUT_CLASSES: dtypes.string, CLASSIFY_OUTPUT_SCORES: dtypes.float32},
    ),
}
"""The methods that take serialized Examples, with the dtype of each output that they may have."""

Tensors = Mapping[str, Any]


def build_tensor_info(tensor: Any) -> TensorInfo:
    """The name, dtype and shape of a Tensor, a Variable or a SparseTensor."""
    info = TensorInfo(dtype=int(tensor.dtype), tensor_shape=to_shape_proto(to_sizes(tensor.shape)))
    if isinstance(tensor, SparseTensor):
        for part in _SPARSE_PARTS:
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tensor.name
    return info


def build_tensor_info_from_op(op: Operation) -> TensorInfo:
    """A TensorInfo that names an op."""
    return TensorInfo(name=op.name, tensor_shape=to_shape_proto(None))


def tensor_names(tensor_info: TensorInfo) -> list[str]:
    """The name of a dense tensor, or those of a sparse one's indices, values and shape."""
    encoding = tensor_info.WhichOneof("encoding")
    if encoding == "coo_sparse":
        return [getattr(tensor_info.coo_sparse, f"{part}_tensor_name") for part in _SPARSE_PARTS]
    if encoding != "name":
        raise ValueError(f"Invalid TensorInfo.encoding: {encoding}")
    return [tensor_info.name]


def get_tensor_from_tensor_info(
    tensor_info: TensorInfo, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    """The Tensor or SparseTensor that a TensorInfo names."""
    graph = graph or get_default_graph()
    parts = [graph.get_tensor_by_name(prepend_name_scope(x, import_scope)) for x in tensor_names(tensor_info)]
    return SparseTensor(*parts) if parts[1:] else parts[0]


def signature_tensors(signature: SignatureDef, graph: Graph | None = None) -> list[dict[str, Any]]:
    """The inputs and the outputs that a signature names, each in the order of their keys."""
    sides = signature.inputs, signature.outputs
    return [{key: get_tensor_from_tensor_info(side[key], graph) for key in sorted(side)} for side in sides]


def build_signature_def(
    inputs: Tensors | None = None, outputs: Tensors | None = None, method_name: str | None = None
) -> SignatureDef:
    """A SignatureDef of two dictionaries of TensorInfos."""
    return SignatureDef(inputs=dict(inputs or {}), outputs=dict(outputs or {}), method_name=method_name)


def _signature(method: str, inputs: Tensors, outputs: Tensors) -> SignatureDef:
    described = ({key: build_tensor_info(x) for key, x in side.items()} for side in (inputs, outputs))
    return build_signature_def(next(described), next(described), method)


def _fixed_signature(method: str, examples: Any, outputs: Tensors, if_none: str) -> SignatureDef:
    title, types = _FIXED_METHODS[method]
    given = {key: x for key, x in outputs.items() if x is not None}
    if examples is None:
        raise ValueError(f"{title} examples cannot be None.")
    if not isinstance(examples, Tensor) or examples.dtype is not dtypes.string:
        raise ValueError(f"{title} examples must be a string Tensor.")
    if not given:
        raise ValueError(f"{title} {if_none} be None.")
    for key, x in given.items():
        if x.dtype is not types[key]:
            what = "output" if key == REGRESS_OUTPUTS else key
            raise ValueError(f"{title} {what} must be a {types[key].name.removesuffix('32')} Tensor.")
    return _signature(method, {CLASSIFY_INPUTS: examples}, given)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> SignatureDef:
    """The signature from serialized Examples to float predictions."""
    outputs = {REGRESS_OUTPUTS: predictions}
    return _fixed_signature(REGRESS_METHOD_NAME, examples, outputs, "predictions cannot")


def classification_signature_def(
    examples: Tensor, classes: Tensor | None, scores: Tensor | None
) -> SignatureDef:
    """The signature from serialized Examples to string classes, float scores or both."""
    outputs = {CLASSIFY_OUTPUT_CLASSES: classes, CLASSIFY_OUTPUT_SCORES: scores}
    return _fixed_signature(CLASSIFY_METHOD_NAME, examples, outputs, "classes and scores cannot both")


def predict_signature_def(inputs: Tensors, outputs: Tensors) -> SignatureDef:
    """The signature from any named tensors to any others."""
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        if not tensors:
            raise ValueError(f"Prediction {side} cannot be None or empty.")
    return _signature(PREDICT_METHOD_NAME, inputs, outputs)


def _supervised(method: str, inputs: Tensors, *outputs: Tensors | None) -> SignatureDef:
    if not inputs:
        raise ValueError(f"{method} inputs cannot be None or empty.")
    return _signature(method, inputs, {key: x for group in outputs for key, x in (group or {}).items()})


def supervised_train_signature_def(
    inputs: Tensors, loss: Tensors, predictions: Tensors | None = None, metrics: Tensors | None = None
) -> SignatureDef:
    """The signature of a training step."""
    return _supervised(SUPERVISED_TRAIN_METHOD_NAME, inputs, loss, predictions, metrics)


def supervised_eval_signature_def(
    inputs: Tensors, loss: Tensors, predictions: Tensors | None = None, metrics: Tensors | None = None
) -> SignatureDef:
    """The signature of an evaluation step."""
    return _supervised(SUPERVISED_EVAL_METHOD_NAME, inputs, loss, predictions, metrics)


def op_signature_def(op: Operation, key: str) -> SignatureDef:
    """A signature whose one output names an op."""
    return build_signature_def(outputs={key: build_tensor_info_from_op(op)})


def load_op_from_signature_def(signature_def: SignatureDef, key: str, import_scope: str | None = None) -> Any:
    """The op of the default graph that `op_signature_def` named."""
    if key not in signature_def.outputs:
        raise KeyError(f"The signature has no output {key!r}")
    name = prepend_name_scope(signature_def.outputs[key].name, import_scope)
    return get_default_graph().as_graph_element(name)


def is_valid_signature(signature_def: SignatureDef | None) -> bool:
    """Whether TensorFlow Serving would accept this as a classify, regress or predict signature."""
    if signature_def is None:
        return False
    inputs, outputs, method = signature_def.inputs, signature_def.outputs, signature_def.method_name
    if method not in _FIXED_METHODS:
        return method == PREDICT_METHOD_NAME and bool(inputs and outputs)
    types = {key: int(dtype) for key, dtype in _FIXED_METHODS[method][1].items()}
    return (
        {key: info.dtype for key, info in inputs.items()} == {CLASSIFY_INPUTS: int(dtypes.string)}
        and bool(outputs)
        and all(types.get(key) == info.dtype for key, info in outputs.items())
    )
