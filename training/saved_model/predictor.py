"""`tf.contrib.predictor`: a model as a function from a dictionary of arrays to another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from graphlift.formats.file_systems import Path
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.optimizers.global_step import get_or_create_global_step
from graphlift.frontend.serialization import signatures
from graphlift.runtime.session import Session
from graphlift.training.monitoring.creation import ChiefSessionCreator
from graphlift.training.saved_model import loader

_DEFAULT = signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY


class Predictor:
    """Runs `fetch_tensors` in `session`, given values for some of `feed_tensors` by key."""

    def __init__(self, session: Session, feed_tensors: dict[str, Any], fetch_tensors: dict[str, Any]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = feed_tensors, fetch_tensors

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(
                f"Got unexpected keys in input_dict: {unknown}\nexpected: {set(self.feed_tensors)}"
            )
        feeds = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feeds)

    def __repr__(self) -> str:
        return f"Predictor with feed tensors {self.feed_tensors} and fetch_tensors {self.fetch_tensors}"


def _of_signature(session: Session, signature: Any) -> Predictor:
    with session.graph.as_default():
        inputs, outputs = signatures.signature_tensors(signature)
    return Predictor(session, inputs, outputs)


def _chosen(offered: Mapping[str, Any], key: str | None) -> Any:
    if (key := key or _DEFAULT) not in offered:
        raise ValueError(f"Got the signature key {key!r}, but the model has {sorted(offered)}")
    return offered[key]


def from_saved_model(
    export_dir: Path,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    """The Predictor of a signature, given by key or in full, or of tensors given by name."""
    if (input_names is None) != (output_names is None):
        raise ValueError("input_names and output_names must both be specified or both be unspecified.")
    if sum(x is not None for x in (signature_def_key, signature_def, input_names)) > 1:
        raise ValueError("Give at most one of signature_def_key, signature_def, and input_names.")
    meta = loader.get_meta_graph_def(export_dir, tags or signatures.SERVING)
    if input_names is None and signature_def is None:
        signature_def = _chosen(meta.signature_def, signature_def_key)
    session = Session(graph=graph or Graph(), config=config)
    loader.load_meta_graph(session, meta, export_dir)
    if input_names is None or output_names is None:
        return _of_signature(session, signature_def)
    find = session.graph.get_tensor_by_name
    inputs, outputs = (
        {key: find(name) for key, name in side.items()} for side in (input_names, output_names)
    )
    return Predictor(session, inputs, outputs)


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Callable[[], Any],
    output_key: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    """The Predictor of one of an Estimator's export outputs, at its latest checkpoint."""
    graph = graph or Graph()
    with graph.as_default():
        get_or_create_global_step(graph)
        receiver = serving_input_receiver_fn()
        spec = estimator.model_fn(receiver.features, None, "infer", estimator.config)
        signature = _chosen(spec.export_outputs, output_key).as_signature_def(receiver.receiver_tensors)
        creator = ChiefSessionCreator(spec.scaffold, config=config, checkpoint_dir=estimator.model_dir)
        return _of_signature(creator.create_session(), signature)
