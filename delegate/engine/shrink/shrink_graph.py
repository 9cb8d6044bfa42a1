"""Finding the fewest nodes that show a failure, and smaller versions of a graph of cases."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from delegate.engine.shrink import shrink_case
from delegate.graph.case_graph import CaseGraph, Step
from delegate.graph.graph import Node
from delegate.operators import registry

# Leaving out one node at a time takes a run for each.
_MOST_TO_THIN = 32

Nodes = Sequence[Node]


def fewest(nodes: Nodes, fails: Callable[[Nodes], bool]) -> Nodes:
    """Of nodes that fail together, the fewest found that still do."""
    while len(shorter := _trimmed(_trimmed(nodes, fails), fails, from_start=True)) < len(nodes):
        nodes = shorter
    # Later nodes can hide a fault and show it again, which misleads a bisection.
    for size in range(1, min(len(nodes), 3)):
        windows = (nodes[start : start + size] for start in range(len(nodes) - size + 1))
        if window := next(filter(fails, windows), None):
            return window
    # Nodes of other branches may lie between those that matter.
    for node in nodes[1:-1] if len(nodes) <= _MOST_TO_THIN else ():
        if fails(rest := [other for other in nodes if other is not node]):
            nodes = rest
    return nodes


def _trimmed(nodes: Nodes, fails: Callable[[Nodes], bool], *, from_start: bool = False) -> Nodes:
    def kept(count: int) -> Nodes:
        return nodes[-count:] if from_start else nodes[:count]

    passing, failing = 0, len(nodes)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if fails(kept(middle)) else (middle, failing)
    return kept(failing)


def fewer_steps(cases: CaseGraph) -> Iterator[CaseGraph]:
    """Each node alone comes first, since a fault of one explains any graph that holds it."""
    steps = cases.steps
    if len(steps) == 1:
        return
    yield from (cases.of([step]) for step in steps)
    for first, second in itertools.combinations(steps, 2) if len(steps) > 2 else ():
        if set(first.outputs).intersection(second.inputs):
            yield cases.of([first, second])
    for gone in steps:
        rest = [step for step in steps if step is not gone]
        yield replace(cases, outputs=[*cases.outputs, *gone.inputs]).of(rest)
        # Or those that read it read its own data.
        data = gone.inputs[registry()[gone.case.operator].data_operand]
        if gone.operands[data].type == gone.case.outputs[0].type:
            yield cases.of([_rewired(step, gone, data) for step in rest])


def _rewired(step: Step, gone: Step, name: str) -> Step:
    inputs = tuple(name if own in gone.outputs else own for own in step.inputs)
    return step._replace(inputs=inputs).given({name: gone.operands[name]})


def drafts(cases: CaseGraph) -> Iterator[CaseGraph]:
    """The same nodes with less to them. What they make still has to be computed anew."""
    inputs, unused = cases.inputs, cases.unused
    if any(tensor.second is not None for tensor in inputs.values()):
        yield cases.given({name: replace(tensor, second=None) for name, tensor in inputs.items()})
    for extra in (name for name in cases.outputs if name not in unused):
        yield replace(cases, outputs=[name for name in cases.outputs if name != extra])
    for operands in shrink_case.smaller_together(list(inputs.values())):
        yield cases.given(dict(zip(inputs, operands, strict=True)))
    for index, step in enumerate(cases.steps):
        for case in shrink_case.drafts(step.case):
            # A draft may omit operands, or leave the last ones off.
            names = tuple(name * bool(t) for name, t in zip(step.inputs, case.inputs, strict=False))
            other = Step(case, names, step.outputs)
            if step.operands.keys() - other.operands.keys() - inputs.keys():
                continue  # The nodes stay joined.
            own = {name: tensor for name, tensor in other.operands.items() if name in inputs}
            yield cases.of([*cases.steps[:index], other, *cases.steps[index + 1 :]]).given(own)
