"""An Estimator's side of an export: which signatures it has, and the numbered directory that it goes to."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import Any

from graphlift.formats import errors, files
from graphlift.frontend import logs
from graphlift.frontend.export.outputs import Endpoint, ExportOutput
from graphlift.frontend.serialization.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from graphlift.runtime.session import Session
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.estimator.spec import EstimatorSpec
from graphlift.training.export.writing import write_export
from graphlift.training.monitoring.scaffold import default_local_init_op


def export_numbers(base: str) -> list[int]:
    """The numbers of the exports in a directory, oldest first."""
    names = (name.rstrip("/") for name in files.listdir(base)) if files.isdir(base) else ()
    return sorted(int(name) for name in names if name.isascii() and name.isdecimal())


def _endpoints(receiver: Any, outputs: Mapping[str, ExportOutput]) -> dict[str, Endpoint]:
    """Each output with each group of inputs that its kind of signature can take."""
    alternatives = getattr(receiver, "receiver_tensors_alternatives", None) or {}
    groups = {"": receiver.receiver_tensors} | {f"{name}:": group for name, group in alternatives.items()}
    endpoints, excluded = {}, {}
    by_kind: dict[str, list[str]] = {kind: [] for kind in ("Classify", "Regress", "Predict", "Train", "Eval")}
    for prefix, inputs in groups.items():
        for key, output in outputs.items():
            name = f"{prefix}{key}"
            try:
                method = output.as_signature_def(inputs).method_name
            except ValueError as error:
                excluded[name] = error
            else:
                endpoints[name] = Endpoint(inputs, output)
                by_kind.setdefault(method.rpartition("/")[2].title(), []).append(name)
    for kind, names in by_kind.items():
        logs.info("Signatures INCLUDED in export for %s: %s", kind, names or None)
    if excluded:
        logs.info("Signatures EXCLUDED from export because they cannot be served:")
    for name, reason in excluded.items():
        logs.info("'%s' : %s", name, reason)
    if DEFAULT_SERVING_SIGNATURE_DEF_KEY not in endpoints:
        logs.warning("Export includes no %s!", "default signature" if endpoints else "signatures")
    return endpoints


def export(
    base: str, session: Session, receiver: Any, spec: EstimatorSpec, checkpoint: str, **options: Any
) -> bytes:
    """Restore `checkpoint` and write the export. `options` are those of `write_export`."""
    endpoints = _endpoints(receiver, spec.export_outputs)
    scaffold = spec.scaffold
    init_op = default_local_init_op() if scaffold.local_init_op is None else scaffold.local_init_op
    saver = scaffold.saver or Saver(sharded=True)
    saver.build()
    try:
        saver.restore(session, checkpoint)
    except errors.NotFoundError as error:
        raise ValueError(f"Could not load all requested variables from checkpoint. {error}") from None
    # The number is the time, unless that would not make it the latest.
    number = max([int(time.time()), *(taken + 1 for taken in export_numbers(base))])
    directory = os.path.join(base, str(number))
    files.makedirs(base)
    write_export(directory, session, endpoints, init_op=init_op, whole_graph=True, **options)
    return os.fsencode(directory)
