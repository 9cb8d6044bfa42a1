"""Running a model step after step, with some of its outputs fed back to its inputs."""

from collections.abc import Sequence
from dataclasses import replace

from delegate.backends.bench import Bench
from delegate.backends.execution import Execution
from delegate.backends.request import Invoke, Load, Request, Step
from delegate.case import Array
from delegate.check.compare import fill_for
from delegate.check.test import Carry, Dataset
from delegate.engine.evidence.requests import request_for
from delegate.graph.graph import Graph


def request(graph: Graph, carry: Carry, outputs: Sequence[int], count: int) -> Request:
    """The prefill, if there is one, and that many steps. The graph is a file's."""
    own = request_for(graph.at([0]), as_shipped=True).invoking([])
    steps: list[Step] = list(own.steps)
    source = {}
    if prefill := carry.prefill:
        load, allocate, invoke = request_for(prefill).steps
        assert isinstance(load, Load)
        assert isinstance(steps[0], Load)
        assert isinstance(invoke, Invoke)
        steps[0] = steps[0]._replace(signatures={**steps[0].signatures, **load.signatures})
        steps += [allocate, invoke._replace(outputs=())]
        source = {fed: (prefill.number, made) for fed, made in carry.from_prefill.items()}
    for number in range(count):
        inputs = {n: graph.tensors[n].value(number) for n in graph.inputs if n not in source}
        steps.append(Invoke(inputs, outputs, carried=source, subgraph=graph.number))
        source = {fed: (graph.number, made) for fed, made in carry.pairs.items()}
    return own._replace(steps=steps, with_plan=False)


def run(dataset: Dataset, carry: Carry, bench: Bench, *, until: int | None = None) -> Execution:
    """On the backend. With `until`, it ends at that step, and reads all outputs of the last two."""
    graph, count = dataset.graph, dataset.graph.invokes if until is None else until + 1
    if bench.spec.compiles:  # It is given one signature at a time.
        carry = Carry(carry.pairs)
    own = request(graph, carry, dataset.outputs if until is None else (), count)
    fills = {n: fill_for(graph.tensors[n].value()) for n in dataset.outputs}
    first = int(bool(carry.prefill))
    invokes = [*own.invokes[:first], *(step._replace(fills=fills) for step in own.invokes[first:])]
    for place in range(len(invokes))[-2:] if until is not None else ():
        source = carry.prefill if carry.prefill and not place else graph
        invokes[place] = invokes[place]._replace(outputs=source.outputs)
    execution = bench.subject.run(own.invoking(invokes)).unless_crashed()
    del execution.outputs[: first if until is None else 0]
    return execution


def step(dataset: Dataset, carry: Carry, number: int, bench: Bench) -> tuple[Graph, list[Array]]:
    """The graph with what the backend really had at that step, and what it gave."""
    graph = replace(dataset.graph.at([number]), answered=False)
    execution = run(dataset, carry, bench, until=number)
    if execution.failed_at is not None:
        return graph, []
    source = carry.prefill if carry.prefill and not number else graph
    for before in execution.outputs[-2:-1]:
        made = dict(zip(source.outputs, before, strict=True))
        pairs = (carry.pairs if number else carry.from_prefill).items()
        graph = graph.updated({n: graph.tensors[n].holding(made[own]) for n, own in pairs})
    return graph, execution.outputs[-1]
