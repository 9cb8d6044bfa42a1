"""Making a test of joined cases. Each node's reference gets what those before it gave."""

from dataclasses import replace

from delegate.case import Tensor
from delegate.check.test import Expected, Test
from delegate.engine.make import make
from delegate.errors import Unsupported, require
from delegate.graph.case_graph import CaseGraph, Step, joined
from delegate.operators import registry


def answered(cases: CaseGraph) -> CaseGraph:
    """With all that the steps make computed anew from the inputs. Raises Unsupported."""
    steps: list[Step] = []
    made: dict[str, Tensor] = {}
    for step in cases.steps:
        case = step.given(made).case
        if case.operator not in registry():
            raise Unsupported(f"no reference for {case.operator}, which a graph needs")
        outputs = registry()[case.operator].answers(case)
        require(len(outputs) == len(step.outputs), f"{case.operator} has {len(outputs)} outputs")
        steps.append(step._replace(case=replace(case, outputs=outputs)))
        made |= steps[-1].results
    return replace(cases, steps=steps)


def make_graph(cases: CaseGraph) -> Test:
    """The expected values are those that the steps hold. Raises Unsupported."""
    graph = joined(cases, [make(step.case, generated=True).graph for step in cases.steps])
    expected = [
        Expected([graph.tensors[number].value(invoke) for number in graph.outputs])
        for invoke in range(graph.invokes)
    ]
    return Test(graph, expected, cases=cases)
