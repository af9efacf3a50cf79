"""Every pure op has a `check_op` case. The cases' graphs are built here, and none is run."""

import contextlib
import importlib
import inspect
import itertools
import re
from pathlib import Path

import graphlift.v1 as tf
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.lowering.registry import load_rules
from graphlift.runtime.session import Session
from tests import checking

EXEMPT = {
    "Const Placeholder Parameter NoOp VariableV2 VarHandleOp": "They have no operands and compute nothing.",
    "ReplicaId": "It has no operand to feed.",
    "Assert": "It has no result.",
    "XlaCallModule": "It holds the outcome of an export, and the tests of saved models run it.",
    "SegmentCount": "Its result is a shape, so the case of the sorted segments expects a refusal to export.",
}


def is_pure(definition):
    """Whether an op's results follow from its tensors and seeds, with no state, dataset or variable."""
    arguments = definition.operands + definition.results
    has_state = any(x.form in ("Ref", "Handle") or x.type in (tf.resource, tf.variant) for x in arguments)
    return not (definition.stateful or definition.writes or has_state)


class Ran(Exception):
    """A test has gone on from `check_op` to runs of its own."""


def refuse_to_run(*_, **__):
    raise Ran


def parameter_sets(test):
    """The arguments that pytest would call a test with; none if it needs a fixture."""
    tables = []
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names, rows = mark.args[:2]
            names = re.findall(r"\w+", names) if isinstance(names, str) else names
            tables.append([dict(zip(names, row if len(names) > 1 else [row])) for row in rows])
    sets = [{k: v for row in rows for k, v in row.items()} for rows in itertools.product(*tables)]
    return [given for given in sets if set(given) == set(inspect.signature(test).parameters)]


def collect_cases(monkeypatch):
    """The arguments of the calls of `check_op` that the tests in and below this folder make."""
    folder, cases = Path(__file__).parent, []
    paths = [path.relative_to(folder).with_suffix("") for path in sorted(folder.rglob("test_*.py"))]
    modules = [importlib.import_module(".".join([__package__, *path.parts])) for path in paths]

    def record(function, reference, *inputs, batch=None, fed_shape=False, **_):
        cases.append((function, inputs, batch, fed_shape))

    monkeypatch.setattr(Session, "run", refuse_to_run)
    for module in (checking, *modules):
        monkeypatch.setattr(module, "check_op", record, raising=False)
    for module in modules:
        for name, test in vars(module).items():
            if name.startswith("test_") and {"check_op", "check_case"} & set(test.__code__.co_names):
                for given in parameter_sets(test):
                    with tf.Graph().as_default(), contextlib.suppress(Ran):
                        test(**given)
    return cases


def ops_between(sources, results):
    """The ops that `results` need and that depend on `sources`."""
    needed, pending = set(), [y.op for y in results]
    while pending:
        op = pending.pop()
        if op not in needed:
            needed.add(op)
            pending += [x.op for x in op.inputs] + list(op.control_inputs)
    reached = {x.op for x in sources}
    for op in results[0].graph.get_operations():
        if any(x.op in reached for x in op.inputs):
            reached.add(op)
    return needed & reached


def covered_types(function, inputs, batch, fed_shape):
    """An op that claims to be exportable counts only where a symbolic batch size reaches it."""
    slots, results = checking.build_batched(function, inputs, batch)
    ops = results[0].graph.get_operations()
    if fed_shape or any(checking.needs_host(op) or not op.definition.exportable for op in ops):
        symbolic = set()
    else:
        symbolic = ops_between([x for x in slots if not x.shape.is_fully_defined()], results)
    fixed = {op for op in ops_between(slots, results) if op.definition.host or not op.definition.exportable}
    return {op.type for op in symbolic | fixed}


def test_every_pure_op_has_a_case(monkeypatch):
    load_rules("graphlift.frontend")
    covered = set().union(*(covered_types(*case) for case in collect_cases(monkeypatch)))
    pure = {name for name, definition in DEFINITIONS.items() if is_pure(definition)}
    exempt = {name for names in EXEMPT for name in names.split()}
    assert exempt <= DEFINITIONS.keys()
    missing = pure - covered - exempt
    assert not missing, f"No check_op case reaches, with a batch axis: {' '.join(sorted(missing))}"
