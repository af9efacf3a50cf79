"""What one call of `Session.run` feeds, draws and computes, read from the graph."""

import collections
import re
from typing import Any

from graphlift.training.comparing.probe.sites import leaves

# The ops whose results the graph does not determine.
_INPUT = re.compile(
    "IteratorGetNext$|Queue(Dequeue|Size)|ReaderRead|(Map|OrderedMap)?Unstage$|(Eager)?PyFunc|Multinomial"
    "|Random(Uniform|StandardNormal|Shuffle$|Gamma$|Poisson)|(Parameterized)?TruncatedNormal"
    "|.*CandidateSampler|SampleDistortedBoundingBox|Timestamp"
)
_UPKEEP = re.compile(
    "MakeIterator|Iterator(To|From)StringHandle|InitializeTable"
    "|LookupTableImport|Queue(Enqueue|Close)|.*SummaryWriter|CreateSummary"
)
_UPKEEP_NAME = re.compile("report_uninitialized|global_step/add$")
_MOVING = re.compile(
    "(Variable|VarHandleOp|ReadVariableOp|IsVariableInitialized|VarIsInitializedOp|Assign|AssignVariableOp"
    "|Const|Placeholder(WithDefault)?|Identity|IdentityN|NoOp|Fill|ZerosLike|Concat|Pack|ExpandDims|Reshape"
    "|Shape|StridedSlice|Cast|(Ref)?Switch|Merge|If|Parameter)(V2)?$"
)
_WRITING = re.compile("Apply|Assign|Scatter")
_GRADIENT = re.compile(r"(^|/)gradients(_\d+)?/")


def _parts(key: Any, value: Any, graph: Any) -> list[tuple[Any, Any]]:
    if isinstance(key, (list, tuple)):
        return [pair for part in zip(key, value) for pair in _parts(part[0], part[1], graph)]
    if not hasattr(key, "dense_shape"):
        return [(graph.as_graph_element(key), value)]
    tensors = [key.indices, key.values, key.dense_shape]
    values = [value.indices, value.values, value.dense_shape] if hasattr(value, "indices") else value
    return [pair for pair in zip(tensors, values) if pair[0] is not None]


def _elements(fetch: Any, graph: Any) -> list[Any]:
    if hasattr(fetch, "dense_shape"):
        return [fetch.indices, fetch.values]
    return [graph.as_graph_element(fetch)]


def _is_upkeep(op: Any) -> bool:
    is_initializer = op.type in ("Assign", "AssignVariableOp") and op.name == op.inputs[0].op.name + "/Assign"
    return bool(is_initializer or _UPKEEP.match(op.type) or _UPKEEP_NAME.search(op.name))


class Run:
    def __init__(self, graph: Any, fetches: Any, feed_dict: Any) -> None:
        self.graph = graph
        pairs = (pair for key, value in (feed_dict or {}).items() for pair in _parts(key, value, graph))
        self.feeds = collections.OrderedDict(pairs)
        # A MonitoredSession adds the fetches of its hooks, which each side has in its own form.
        fetches = fetches["caller"] if isinstance(fetches, dict) and "caller" in fetches else fetches
        self.fetches = [x for fetch in leaves(fetches) for x in _elements(fetch, graph)]
        self.ops = self._needed(lambda op: _INPUT.match(op.type) and graph.is_fetchable(op))

    def _needed(self, is_last: Any) -> list[Any]:
        """In the order in which they were built."""
        found, pending = set(), list(self.fetches)
        while pending:
            item = pending.pop()
            op = item.op if hasattr(item, "value_index") else item
            if item not in self.feeds and op not in found:
                found.add(op)
                if not is_last(op):
                    pending += [*op.inputs, *op.control_inputs]
                    pending += [inner for region in getattr(op, "regions", ()) for inner in region.ops]
        return sorted(found, key=lambda op: op._id)

    def computes(self) -> bool:
        """Whether it does more than initialise, restore, save, fill queues and copy values."""
        ops = self._needed(_is_upkeep)
        return not (self.saves_or_restores() or all(_is_upkeep(op) or _MOVING.match(op.type) for op in ops))

    def saves_or_restores(self) -> bool:
        return any(op.type.startswith(("Save", "Restore")) for op in self.ops)

    def trains(self) -> bool:
        has_gradient = any(_GRADIENT.search(op.name) for op in self.ops)
        return has_gradient and any(_WRITING.search(op.type) for op in self.ops)

    def inputs(self) -> dict[str, list[Any]]:
        """By type, the ops that draw or read, and whose results can be fed."""
        found = collections.defaultdict(list)
        for op in self.ops:
            if _INPUT.match(op.type) and self.graph.is_fetchable(op) and op.outputs:
                found[re.sub(r"V\d$", "", op.type)].append(op)
        return found

    def hidden_draws(self) -> list[Any]:
        """The random ops in conds and loops, which cannot be fed."""
        inner = [op for op in self.ops if _INPUT.match(op.type) and not self.graph.is_fetchable(op)]
        return [op for op in inner if "PyFunc" not in op.type]

    def computable(self) -> set[Any]:
        """The ops that could be fetched too. A cond may take a placeholder that the run does not need."""
        unfed: set[Any] = set()
        for op in self.ops:
            if op.type == "Placeholder" or any(x.op in unfed and x not in self.feeds for x in op.inputs):
                unfed.add(op)
        return set(self.ops) - unfed
