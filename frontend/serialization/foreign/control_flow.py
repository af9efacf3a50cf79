"""Builds the loops and conds that `frames` finds as regions, and the loops of gradients as replays."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Iterable, Mapping
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.ops.array.shaping import SHAPE_READERS
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.cond import attach_branches, choose
from graphlift.frontend.ops.control.loop_ops import Backward, While
from graphlift.frontend.serialization.assembly import Assembly
from graphlift.frontend.serialization.foreign import frames
from graphlift.frontend.serialization.foreign.frames import Choice, Guards, Item, Ref
from graphlift.frontend.serialization.foreign.tensor_arrays import zero_flow


def _follows_from_shapes(op: Operation) -> bool:
    """Whether an op of a branch is shape arithmetic, which stays static only if it is computed again."""
    if op.type == "Const" or op.type in SHAPE_READERS:
        return True
    folds = op.definition.known is not None or op.type == "IdentityN"
    if not folds or not all(y.dtype.is_integer for y in op.outputs):
        return False
    return all(x.op.region is not op.region or _follows_from_shapes(x.op) for x in op.inputs)


class Structuring(Assembly):
    """An import of nodes among which are TensorFlow's control-flow primitives."""

    def run(self) -> None:
        self._conds: list[Operation] = []
        self._loops: dict[Item, Operation] = {}
        self.finals: dict[Item | None, Tensor] = {}
        self._build_all({item: item.guards for item in self.structure.members})
        for op in self._conds:
            exports = [branch.export for branch in op.regions]
            attach_branches(op)
            for branch, export in zip(op.regions, exports):
                branch.export = export
        self.rename_colocations()

    def _build_all(self, items: Mapping[Item, Guards]) -> None:
        for unit in frames.arrange(items):
            if isinstance(unit, Choice):
                self._cond(unit)
            elif unit.op == frames.LOOP:
                with self.graph.control_dependencies(self.assumptions(unit)):
                    self._loop(unit)
            else:
                self.build(unit)

    def _helper_scope(self, name: str) -> Any:
        return self.graph.name_scope(self.full_name(posixpath.dirname(name) or name) + "/")

    # Conds

    def _escape(self, branch: Region, tensor: Any) -> Tensor:
        """`tensor` for a later cond on the same predicate, which uses it only if `branch` was taken."""
        op, graph = tensor.op, self.graph
        if not _follows_from_shapes(op):
            return branch.export(tensor)
        with graph.building(graph.scopes.region):
            copy = graph.add(op.definition, op.inputs, op.attrs, graph.unique_name(op.type))
        copy.outputs[tensor.value_index].static.known = tensor.static.known
        return copy.outputs[tensor.value_index]

    def _cond(self, choice: Choice) -> None:
        graph, regions = self.graph, []
        indexed = [merge for merge in choice.merges if (merge.name, 1) in self.consumed]
        for outcome in (1, 0):
            regions.append(region := Region(graph, "branch"))
            with graph.building(region):
                self._build_all(choice.branches[outcome])
                for merge in choice.merges:
                    position = self.structure.by_outcome(merge)[outcome]
                    region.results.append(self._result(merge, merge.inputs[position]))
                region.results += [constant(self.structure.by_outcome(x)[outcome]) for x in indexed]
        for merge, first, second in zip(choice.merges, *(region.results for region in regions)):
            if first.dtype.base_dtype is not second.dtype.base_dtype:
                raise ValueError(f"The inputs of '{merge.name}' differ in dtype")
        with self._helper_scope(choice.name):
            outputs = choose(graph.reach(self.value(choice.predicate)[0]), regions)
        self._conds.append(regions[0].owner)  # type: ignore[arg-type]
        for region in regions:
            region.escape = functools.partial(self._escape, region)
        indices = dict(zip(indexed, outputs[len(choice.merges) :]))
        for merge, output in zip(choice.merges, outputs):
            self.publish(merge, [output, indices[merge]] if merge in indices else [output])

    def _result(self, merge: Item, ref: Ref) -> Tensor:
        """An input of a Merge, as a tensor of the region that is being built."""
        value, waits = self.value(ref)
        if not isinstance(value, Tensor) or value.dtype is dtypes.resource:
            raise NotImplementedError(f"'{merge.name}' merges handles, which graphlift cannot import")
        with self._helper_scope(merge.name):
            if merge in self.flows and value.static.shape == ():
                value = cast(value, self.array_of(merge).element_dtype)
            with self.graph.control_dependencies(self.visible(waits)):
                return identity(value) if waits else self.graph.reach(value)

    # Loops

    def _edge(self, merge: Item, kind: str) -> Ref:
        found = [ref for ref in merge.inputs if self.structure.producer(ref).op == kind]
        if len(found) != 1 or len(merge.inputs) != 2:
            raise ValueError(f"'{merge.name}' must merge one Enter and one NextIteration")
        return found[0]

    def _open(self, region: Region, loop: Item, variables: list[Item], initial: list[Tensor]) -> list[Tensor]:
        with self._helper_scope(loop.name):
            for merge, start in zip(variables, initial):
                shapes = self.stated_shapes(merge) or [None]
                self.outputs[merge.name] = [region.add_parameter(Operand(start.dtype.base_dtype, shapes[0]))]
        return [self.outputs[merge.name][0] for merge in variables]

    def _turn(self, items: Iterable[Item], variables: list[Item], parameters: list[Tensor]) -> list[Tensor]:
        self._build_all({item: item.guards for item in items})
        results = [self._result(merge, self._edge(merge, "NextIteration")) for merge in variables]
        for merge, parameter, result in zip(variables, parameters, results):
            if parameter.dtype is not result.dtype.base_dtype:
                raise ValueError(f"The inputs of '{merge.name}' differ in dtype")
        return results

    def _loop(self, loop: Item) -> None:
        producer = self.structure.producer
        merges = [item for item in loop.members if item.op == "Merge"]
        variables = [x for x in merges if any(producer(ref).op == "NextIteration" for ref in x.inputs)]
        conditions = [item for item in loop.members if item.op == "LoopCond"]
        if len(conditions) != 1:
            raise ValueError(f"The loop that '{loop.name}' enters has {len(conditions)} LoopCond nodes")
        # What a loop gives at its end passes through no other ops than copies.
        skipped = set(variables)
        for item in loop.members:
            if item.op == "Identity" and self._variable_left(item.inputs[0]):
                skipped.add(item)
            elif item.op != "Exit" and any(map(self._variable_left, item.inputs)):
                raise NotImplementedError(f"'{item.name}' runs between the last turn of a loop and its Exit")
        items = [item for item in loop.members if item not in skipped]
        initial = [self._result(merge, self._edge(merge, "Enter")) for merge in variables]
        mirrored = {self.structure.pushed(item).frame for item in items if item.op == frames.POP}
        if mirrored:
            outputs = self._replay(loop, mirrored, items, variables, initial, conditions[0])
        else:
            outputs = self._while(loop, items, variables, initial, conditions[0])
        self.finals.update(zip(variables, outputs))

    def _variable_left(self, ref: Ref) -> Item | None:
        """The loop variable of which `ref` is the last value."""
        producer = self.structure.producer
        while producer(ref).op == "Identity":
            ref = producer(ref).inputs[0]
        switch = producer(ref)
        if switch.op == "Switch" and switch.predicate is None and ref[1] == 0:
            return producer(switch.inputs[0])
        return None

    def build(self, item: Item) -> None:
        if item.op != "Exit":
            return super().build(item)
        variable = self._variable_left(item.inputs[0])
        if variable not in self.finals:
            raise ValueError(f"'{item.name}' (Exit) takes no loop variable")
        self.publish(item, [self.finals[variable]])

    def _while(
        self, loop: Item, items: list[Item], variables: list[Item], initial: list[Tensor], condition: Item
    ) -> list[Tensor]:
        graph = self.graph
        tested = set(frames.ordered([condition], lambda item: item.needs))
        stepped = set(frames.ordered([item for item in items if item not in tested], lambda item: item.needs))
        for item in tested & stepped:
            if (known := DEFINITIONS.get(item.op)) and (known.is_random or known.stateful or known.writes):
                raise NotImplementedError(f"Both the condition and the body of a loop use '{item.name}'")
        test, step = Region(graph, "condition"), Region(graph, "loop")
        with self._helper_scope(loop.name):
            turns = [region.add_parameter(Operand(dtypes.int32, ()), "iteration") for region in (test, step)]
        self._open(test, loop, variables, initial)
        with graph.building(test):
            self._build_all({item: item.guards for item in items if item in tested})
            test.results = [self._result(condition, (condition.name, 0))]
        parameters = self._open(step, loop, variables, initial)
        with graph.building(step):
            results = self._turn((item for item in items if item in stepped), variables, parameters)
            with self._helper_scope(loop.name):
                step.results = [turns[1] + 1, *results]
        with self._helper_scope(loop.name):
            initial = [constant(0), *initial]
            captures = list(dict.fromkeys(test.captures() + step.captures()))
            op = While.build(initial, captures, cond=test, body=step, Tout=[x.dtype for x in initial])
        op.definition.reopen(op)  # type: ignore[misc]
        self._loops[loop] = op
        return op.outputs[1:]

    def _counts_turns(self, condition: Item, forward: Any) -> bool:
        """Whether a loop counts down from a result of `forward`, as the loop of its gradient does."""
        producer = self.structure.producer
        test = producer(condition.inputs[0])
        if test.op != "GreaterEqual" or (counter := producer(test.inputs[0])).op != "Merge":
            return False
        start = producer(self.structure.origin(self._edge(counter, "Enter")))
        return start.op == "Exit" and producer(start.inputs[0]).frame is forward

    def _dense_start(self, merge: Item, forward: Item) -> Tensor:
        """Zeros for the gradient of an array, which TensorFlow starts with a scalar."""
        own = [item for item in forward.members if self.flows.get(item) == self.flows[merge]]
        written = [self.finals[item] for item in own if item in self.finals]
        flows = written + [self.value((item.name, 0))[0] for item in own if item.op == "Enter"]
        if not flows:
            raise ValueError(f"'{merge.name}' is the gradient of an array that its loop does not use")
        with self._helper_scope(merge.name):
            return zero_flow(flows[0])

    def _replay(
        self,
        loop: Item,
        mirrored: set[Any],
        items: list[Item],
        variables: list[Item],
        initial: list[Tensor],
        condition: Item,
    ) -> list[Tensor]:
        forward = mirrored.pop()
        if mirrored or forward not in self._loops or not self._counts_turns(condition, forward):
            raise NotImplementedError(f"The loop of '{loop.name}' pops stacks, but is no loop's gradient")
        initial = [
            self._dense_start(merge, forward) if merge in self.flows and start.static.shape == () else start
            for merge, start in zip(variables, initial)
        ]
        op = self._loops[forward]
        backward = Backward(op)
        parameters = self._open(backward.region, loop, variables, initial)
        with self.graph.building(backward.region):
            backward.carries += zip(initial, parameters, self._turn(items, variables, parameters))
        with self._helper_scope(loop.name):
            return backward.close(op.outputs[0])
