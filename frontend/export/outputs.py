"""Export outputs: what one signature gives, and their cloning onto other tensors."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.serialization import signatures


class ExportOutput(abc.ABC):
    """The outputs of one signature."""

    @abc.abstractmethod
    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        """The SignatureDef that takes `receiver_tensors`. Raises ValueError if its kind cannot take them."""


class Endpoint(NamedTuple):
    """One signature: its inputs by name, each a Tensor or a SparseTensor, and what it gives."""

    inputs: Mapping[str, Any]
    output: ExportOutput


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.is_floating


def _is_string(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.base_dtype is dtypes.string


def _examples(kind: str, receiver_tensors: Mapping[str, Any]) -> Tensor:
    given = list(receiver_tensors.values())
    if len(given) != 1 or not _is_string(given[0]):
        raise ValueError(f"{kind} input must be a single string Tensor; got {receiver_tensors}")
    return given[0]


class RegressionOutput(ExportOutput):
    """One number for each serialized Example."""

    def __init__(self, value: Tensor) -> None:
        if not _is_float(value):
            raise ValueError(f"Regression output value must be a float32 Tensor; got {value}")
        self.value = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.regression_signature_def(_examples("Regression", receiver_tensors), self.value)


class ClassificationOutput(ExportOutput):
    """Scores, class names or both for each serialized Example."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is None and classes is None:
            raise ValueError("At least one of scores and classes must be set.")
        if scores is not None and not _is_float(scores):
            raise ValueError(f"Classification scores must be a float32 Tensor; got {scores}")
        if classes is not None and not _is_string(classes):
            raise ValueError(f"Classification classes must be a string Tensor; got {classes}")
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        examples = _examples("Classification", receiver_tensors)
        return signatures.classification_signature_def(examples, self.classes, self.scores)


class PredictOutput(ExportOutput):
    """Any tensors, by name. A bare tensor is named `output`, and a tuple of names is joined with slashes."""

    def __init__(self, outputs: Any) -> None:
        self.outputs: dict[str, Tensor] = {}
        for key, value in (outputs if isinstance(outputs, Mapping) else {"output": outputs}).items():
            parts = key if isinstance(key, tuple) else (key,)
            if not all(isinstance(part, str) for part in parts):
                raise ValueError(f"Prediction output key must be a string; got {key}.")
            if not isinstance(value, Tensor):
                raise ValueError(f"Prediction output value must be a Tensor; got {value}.")
            self.outputs["/".join(parts)] = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


def get_export_outputs(export_outputs: Any, predictions: Any) -> dict[str, ExportOutput]:
    """A model's export outputs, with a default one among them; its predictions, if it states none."""
    default = signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY
    if export_outputs is None:
        return {default: PredictOutput(predictions)}
    if not isinstance(export_outputs, dict):
        raise TypeError(f"export_outputs must be dict, given: {export_outputs}")
    if not all(isinstance(output, ExportOutput) for output in export_outputs.values()):
        raise TypeError(f"Values in export_outputs must be ExportOutput objects. Given: {export_outputs}")
    if len(export_outputs) == 1:
        return export_outputs | {default: next(iter(export_outputs.values()))}
    if export_outputs and default not in export_outputs:
        raise ValueError(
            "Multiple export_outputs were provided, but none of them is specified as the default. "
            f"Give one the key '{default}'."
        )
    return export_outputs


def _export_output_to_tensors(export_output: Any) -> list[Tensor | None]:
    """An output's tensors, in a fixed order, with None for an absent one."""
    if isinstance(export_output, RegressionOutput):
        return [export_output.value]
    if isinstance(export_output, ClassificationOutput):
        return [export_output.scores, export_output.classes]
    if isinstance(export_output, PredictOutput):
        return list(export_output.outputs.values())
    raise ValueError(
        "`export_output` must have type `ClassificationOutput`, `RegressionOutput`, or `PredictOutput`; "
        f"got {export_output}."
    )


def _clone_export_output_with_tensors(export_output: Any, tensors: Sequence[Any]) -> ExportOutput:
    """The inverse of `_export_output_to_tensors`: a new output of the same kind and keys over `tensors`."""
    count = len(_export_output_to_tensors(export_output))
    if len(tensors) != count:
        raise ValueError(f"tensors must be of length {count}; got {len(tensors)}.")
    if isinstance(export_output, PredictOutput):
        return PredictOutput(dict(zip(export_output.outputs, tensors)))
    if isinstance(export_output, RegressionOutput):
        return RegressionOutput(*tensors)
    return ClassificationOutput(*tensors)
