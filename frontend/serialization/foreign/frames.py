"""Finds the loops and conds that Enter, Exit, Switch and Merge nodes spell out.

A node's frame is the loop that it runs in. Its guards are the outcomes of predicates that it runs under.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphlift.frontend.serialization.attributes import region_tensors

Ref = tuple[str, int]
"""A node's name and one of its outputs; -1 stands for a control input."""

LOOP = "(loop)"
PUSH, POP = "StackPush", "StackPop"
_SPELLINGS = {f"Ref{op}": op for op in ("Switch", "Merge", "Enter", "Exit", "NextIteration")}
_SPELLINGS |= {f"{op}V2": op for op in ("Stack", PUSH, POP)}
STRUCTURAL = {*_SPELLINGS, *_SPELLINGS.values(), "LoopCond"}
_SYNC = re.compile(r"(^|/)[fb]_sync(_\d+)?$")
_PREDICATE_COPY = re.compile(r"(^|/)pred_id(_\d+)?$")


def split(name: str) -> Ref:
    """The node and the output that an input names."""
    if name.startswith("^"):
        return name[1:], -1
    node, colon, index = name.partition(":")
    if colon and not index.isdecimal():
        raise ValueError(f"Cannot convert '{name}' to a tensor name.")
    return node, int(index or 0)


def is_sync(node: Any) -> bool:
    """Whether a node only keeps the pushes or pops of successive turns in order, which tapes do by index."""
    return node.op == "ControlTrigger" and bool(_SYNC.search(node.name))


class Guard(NamedTuple):
    predicate: Ref
    outcome: int


Guards = tuple[Guard, ...]


@dataclass(eq=False)
class Item:
    """A node, or a whole loop as its surroundings see it."""

    name: str
    op: str
    node: Any = None
    inputs: list[Ref] = field(default_factory=list)
    controls: list[Ref] = field(default_factory=list)
    frame: Item | None = None
    needs: dict[Item, None] = field(default_factory=dict)
    """The items of the same frame that must be built first."""
    guards: Guards = ()
    assumes: Guards = ()
    """The guards that no Merge ends. The item is built outside their conds, and fails unless they hold."""
    predicate: Ref | None = None
    """Set on a Switch or a Merge of a cond."""
    members: list[Item] = field(default_factory=list)
    """Of a loop, in an order in which they can be built."""


@dataclass(eq=False)
class Choice:
    """One cond to build. A predicate has several where a cond's gradient follows the cond."""

    predicate: Ref
    merges: list[Item] = field(default_factory=list)
    branches: tuple[dict[Item, Guards], dict[Item, Guards]] = field(default_factory=lambda: ({}, {}))
    """By outcome: the items, with the guards that they have within the branch."""

    @property
    def name(self) -> str:
        return next(iter([*self.merges, *self.branches[0], *self.branches[1]])).name


def ordered(roots: Iterable[Any], sources: Callable[[Any], Iterable[Any]]) -> list[Any]:
    """`roots` and all their sources, each after its own sources and otherwise in the order given."""
    done: dict[Any, None] = {}
    for root in roots:
        path = {} if root in done else {root: iter(sources(root))}
        while path:
            last = next(reversed(path))
            source = next(path[last], None)
            if source is None:
                done[last] = None
                del path[last]
            elif source in path:
                raise ValueError(f"Node '{last.name}' is in a cycle")
            elif source not in done:
                path[source] = iter(sources(source))
    return list(done)


def _joined(sides: Iterable[Guards]) -> Guards:
    return tuple(dict.fromkeys(guard for side in sorted(sides, key=len, reverse=True) for guard in side))


def _outward(item: Item | None) -> list[Item]:
    return [] if item is None else [item, *_outward(item.frame)]


class Structure:
    """The nodes of one graph, by frame. `outside` names the inputs that no node need give."""

    def __init__(self, nodes: Iterable[Any], outside: set[str]) -> None:
        self.items: dict[str, Item] = {}
        nodes = list(nodes)
        syncs = {node.name for node in nodes if is_sync(node)}
        for node in (node for node in nodes if node.name not in syncs):
            if node.name in self.items:
                raise ValueError(f"Node '{node.name}' is not unique")
            item = self.items[node.name] = Item(node.name, _SPELLINGS.get(node.op, node.op), node)
            for ref in map(split, node.input):
                if ref[0] not in syncs:
                    (item.controls if ref[1] < 0 else item.inputs).append(ref)
        sources = {item: self._sources(item, outside) for item in self.items.values()}
        self.members: list[Item] = []
        self.loops: dict[tuple[bytes, Item | None], Item] = {}
        for item in ordered(sources, sources.__getitem__):
            self._place(item, sources[item])
        self.pushes = {self.origin(x.inputs[0]): x for x in self.items.values() if x.op == PUSH}
        for item, own in sources.items():
            for source in [*own, self.pushed(item)] if item.op == POP else own:
                self._connect(source, item)
        for holder in [self, *self.loops.values()]:
            holder.members = ordered(holder.members, lambda item: item.needs)  # type: ignore[attr-defined]
            for item in holder.members if any(x.op == "Switch" for x in holder.members) else ():  # type: ignore[attr-defined]
                item.guards = self._guards(item)

    def _sources(self, item: Item, outside: set[str]) -> list[Item]:
        least = 2 if item.op in ("Switch", PUSH) else int(item.op in STRUCTURAL and item.op != "Stack")
        if len(item.inputs) < least:
            raise ValueError(f"Node '{item.name}' ({item.op}) expected {least} inputs")
        names = [name for name, _ in item.inputs + item.controls] + [
            split(x)[0] for x in region_tensors(item.node)
        ]
        for name in names:
            if name not in self.items and name not in outside:
                raise ValueError(f"Node '{item.name}': Unknown input node '{name}'")
        found = [self.items[name] for name in names if name in self.items]
        return [x for x in found if not (item.op == "Merge" and x.op == "NextIteration")]

    def producer(self, ref: Ref) -> Item:
        """The item that gives a tensor; a blank one if the tensor comes from outside the graph."""
        return self.items.get(ref[0]) or Item(ref[0], "")

    def _place(self, item: Item, sources: list[Item]) -> None:
        frames = {source.frame for source in sources}
        if len(frames) > 1:
            raise ValueError(f"Node '{item.name}' has inputs from different frames")
        item.frame = frames.pop() if frames else None
        if item.op == "Enter":
            key = item.node.attr["frame_name"].s if "frame_name" in item.node.attr else b"", item.frame
            if key not in self.loops:
                self.loops[key] = Item(item.name, LOOP, frame=item.frame)
                (item.frame or self).members.append(self.loops[key])
            item.frame = self.loops[key]
        elif item.op in ("Exit", "NextIteration", "LoopCond"):
            if item.frame is None:
                raise ValueError(f"Node '{item.name}' ({item.op}) is in no loop")
            item.frame = item.frame.frame if item.op == "Exit" else item.frame
        (item.frame or self).members.append(item)

    def origin(self, ref: Ref) -> Ref:
        """The tensor that `ref` is a copy of, in whichever frame."""
        while (item := self.producer(ref)).op in ("Enter", "Switch", "Identity", POP) and item.inputs:
            ref = self.pushed(item).inputs[1] if item.op == POP else item.inputs[0]
        return ref

    def pushed(self, pop: Item) -> Item:
        """The push whose values a pop gives."""
        push = getattr(self, "pushes", {}).get(self.origin(pop.inputs[0]))
        if push is None or push.frame is None or pop.frame is None or push.frame in _outward(pop.frame):
            raise NotImplementedError(f"'{pop.name}' pops a stack, but not for the gradient of a loop")
        return push

    def _connect(self, source: Item, item: Item) -> None:
        if source.frame is not item.frame:
            around = {x.frame: x for x in _outward(source)}
            item = next(x for x in _outward(item) if x.frame in around)
            source = around[item.frame]
        if source is not item and source.op != "LoopCond":
            item.needs[source] = None

    def _guards_of(self, ref: Ref) -> Guards:
        source = self.producer(ref)
        if source.op != "Switch" or source.predicate is None or ref[1] < 0:
            return source.guards
        return *(g for g in source.guards if g.predicate != source.predicate), Guard(source.predicate, ref[1])

    def _guards(self, item: Item) -> Guards:
        if item.op == "Enter":
            return ()
        if item.op == "Exit":
            return self.producer(item.inputs[0]).frame.guards  # type: ignore[union-attr]
        entries = [x for x in item.members if x.op == "Enter"] if item.op == LOOP else [item]
        sides = [self._guards_of(ref) for x in entries for ref in x.inputs + x.controls]
        if item.op == "Switch" and (source := self.producer(item.inputs[1])).op != "LoopCond":
            is_copy = source.op == "Identity" and _PREDICATE_COPY.search(source.name)
            item.predicate = source.inputs[0] if is_copy else item.inputs[1]
        elif item.op == "Merge" and len(item.inputs) == 2:
            for predicate, outcome in reversed(sides[0]):
                if (predicate, 1 - outcome) in sides[1]:
                    item.predicate = predicate
                    return tuple(guard for guard in sides[0] if guard in sides[1])
        return _joined(sides) if any(sides) else ()

    def by_outcome(self, merge: Item) -> list[int]:
        """The positions of the inputs that a cond's Merge gives for a false and for a true predicate."""
        return [1, 0] if (merge.predicate, 1) in self._guards_of(merge.inputs[0]) else [0, 1]


def _choices(items: Mapping[Item, Guards]) -> dict[Item, Choice]:
    """The cond of each item that one needs.

    Merges after equally many others cannot depend on each other, and share a cond. An item goes to the
    earliest cond that needs it.
    """
    depths: dict[Item, int] = {}
    roots: dict[tuple[float, Ref], list[Item]] = {}
    for item, guards in items.items():
        closes = item.op == "Merge" and item.predicate is not None and not guards
        depths[item] = max((depths[x] for x in item.needs if x in depths), default=0) + closes
        if closes or (guards and item.op == PUSH):
            key: Any = (depths[item], item.predicate) if closes else (math.inf, guards[0].predicate)
            roots.setdefault(key, []).append(item)
    owners: dict[Item, Choice] = {}
    for (_, predicate), pending in sorted(roots.items()):
        choice = Choice(predicate, [item for item in pending if item.op == "Merge"])
        owners |= dict.fromkeys(choice.merges, choice)
        pending += [x for merge in choice.merges for x in merge.needs]
        for item in pending:
            if item not in owners and items.get(item) and items[item][0].predicate == predicate:
                owners[item] = choice
                pending += item.needs
    return owners


def arrange(given: Mapping[Item, Guards]) -> list[Item | Choice]:
    """The items of one frame or branch as a sequence to build, with those that have guards put in conds."""
    items = dict(given)
    while True:
        owners = _choices(items)
        strays = [item for item, guards in items.items() if guards and item not in owners]
        if not strays:
            break
        for item in strays:
            item.assumes += items[item][:1]
            items[item] = items[item][1:]
    needs: dict[Any, dict[Any, None]] = {}
    for item, guards in items.items():
        unit = owners.get(item, item)
        sources = (owners.get(x, x) for x in item.needs if x in items)
        needs.setdefault(unit, {}).update(dict.fromkeys(x for x in sources if x is not unit))
        if guards:
            owners[item].branches[guards[0].outcome][item] = guards[1:]
    return ordered(needs, needs.__getitem__)
