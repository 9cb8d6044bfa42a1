"""The values that a model's subgraphs really get from the nodes that call them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from delegate.case import Array
from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Reason
from delegate.sources.model.model_values import Observed, Observer

# The values of one call. A resource or a string has none.
Arguments: TypeAlias = Sequence[Array | None]

# A loop's state often starts from zeros, which would hide most faults.
_ITERATIONS = 2


def observe_called(
    observer: Observer, caller: Graph, found: dict[int, Observed], model: Graph
) -> None:
    """Add to `found` all that `caller` reaches. A subgraph gets the values of its first caller."""
    for node in caller.nodes:
        new = [each for each in model.called_by([node]) if each.number not in found]
        if not new:
            continue
        for number, observed in _called(observer, caller, node, model):
            if observed.graph.number not in found:
                found[number] = observed
                observe_called(observer, observed.graph, found, model)


def _called(
    observer: Observer, caller: Graph, node: Node, model: Graph
) -> Iterator[tuple[int, Observed]]:
    calls = _values(caller, node.inputs)
    subgraphs = {each.number: each for each in model.called_by([node])}

    def observed(number: int, given: Sequence[Arguments]) -> Observed:
        return _observed(observer, subgraphs[number], given, model)

    given: Mapping[int, Sequence[Arguments]] = dict.fromkeys(subgraphs, ())
    if len(subgraphs) < len(set(node.calls)):
        pass  # A subgraph that is not there, which TFLite will reject.
    elif node.operator in ("WHILE", "STABLEHLO_WHILE"):
        condition, body = (node.options.get(f"{k}_subgraph_index", 0) for k in ("cond", "body"))
        tested: list[Arguments] = []
        taken: list[Arguments] = []
        for _ in range(_ITERATIONS):
            tested += calls
            answers = _returned(observed(condition, calls), len(calls))
            calls = [call for call, answer in zip(calls, answers, strict=False) if _is_true(answer)]
            if not calls:
                break
            taken += calls
            calls = _returned(observed(body, calls), len(calls))
        given = {condition: tested, body: taken}
    elif node.operator == "IF":
        then, otherwise = (node.options.get(f"{k}_subgraph_index", 0) for k in ("then", "else"))
        given = {
            number: [
                call[1:] for call in calls if number == (then if _is_true(call) else otherwise)
            ]
            for number in (then, otherwise)
        }
    elif node.operator in ("STABLEHLO_COMPOSITE", "CALL_ONCE"):
        given = dict.fromkeys(subgraphs, calls)
    return ((number, observed(number, its_calls)) for number, its_calls in given.items())


def _values(graph: Graph, numbers: Sequence[int]) -> list[Arguments]:
    specs = [graph.tensors.get(number) for number in numbers]
    return [
        [s.value(n) if s and s.values and s.dtype is not None else None for s in specs]
        for n in range(graph.invokes)
    ]


def _returned(observed: Observed, count: int) -> list[Arguments]:
    return _values(observed.graph, observed.graph.returns)[:count]


def _is_true(values: Arguments) -> bool:
    """Without a value to say otherwise, the subgraph may as well have the real arguments."""
    return not values or values[0] is None or bool(values[0].all())


def _observed(
    observer: Observer, subgraph: Graph, calls: Sequence[Arguments], model: Graph
) -> Observed:
    """Each call is an invoke of the subgraph as a model of its own."""

    def shapes(call: Arguments) -> list[object]:
        return [None if value is None else value.shape for value in call]

    calls = [call for call in calls if shapes(call) == shapes(calls[0])]
    has_calls = any(node.calls for node in subgraph.nodes)
    graph = replace(subgraph, file="", subgraphs=model.subgraphs if has_calls else ())
    for number, *values in zip(graph.arguments, *calls, strict=False):
        spec, known = graph.tensors[number], [value for value in values if value is not None]
        if known and number in graph.inputs and known[0].dtype == spec.dtype:
            graph = graph.updated({number: spec.holding(*known)})
    is_fed = any(graph.tensors[number].values for number in graph.inputs)
    observed = observer.observe(graph, 0 if is_fed else len(calls) or 2)
    return replace(observed, remark=None if calls else Reason.NOT_TAKEN.note())
