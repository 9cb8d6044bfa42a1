"""The tests of a whole model and of its nodes, from what the reference kernels gave."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from delegate.check import unsupported_reasons, variation
from delegate.check.test import Part, Terms, Test
from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Note, Reason
from delegate.sources.model.model_values import Observed
from delegate.sources.model.trials import Trials


def whole(
    trials: Trials,
    called: Mapping[int, Observed],
    subgraphs: Sequence[Graph],
    reference: Trials | None,
    terms: Terms,
) -> Test:
    """`called` has every subgraph that it reaches. `reference` is the model before compiling."""
    originals = reference.sizes if reference else [None] * len(trials.sizes)
    first, *others = (
        _at_one_size(observed, subgraphs, original)
        for observed, original in zip(trials.sizes, originals, strict=True)
    )
    parts = [*first.parts, *(Part(test, _size(test.graph)) for test in others)]
    for each in first.graph.reached()[1:]:
        if not each.is_pinned and each.number in called:
            own = _at_one_size(called[each.number], subgraphs if _calls(each) else (), None)
            own = replace(own, doubt=None, compiled=False)
            parts += [_part(own)] * (len(each.nodes) > 1 and not own.unsupported_reason)
            parts += own.parts
    return replace(
        first, parts=parts, dataset=trials.dataset, terms=terms._replace(positions=trials.positions)
    )


def _calls(graph: Graph) -> bool:
    return any(node.calls for node in graph.nodes)


def _at_one_size(observed: Observed, subgraphs: Sequence[Graph], original: Observed | None) -> Test:
    graph = replace(_with_answers(observed.graph, observed), subgraphs=subgraphs)
    is_compiled = observed.needs_delegate or bool(original)
    why_not = unsupported_reasons.of_model(graph)
    judged = original or observed
    test = Test(
        graph,
        private=True,
        as_shipped=True,
        samples=observed.samples,
        compiled=is_compiled,
        reference=original.graph if original else None,
        doubt=variation.of_model(judged.graph, judged.flat),
        unsupported_reason=why_not if is_compiled else observed.whole_reason or why_not,
    )
    if test.unsupported_reason or (is_compiled and not original):
        return replace(test, parts=list(_what_can_run(test, observed)))
    return test


def _what_can_run(test: Test, observed: Observed) -> Iterator[Part]:
    graph = test.graph
    nodes = [
        node
        for node in graph.nodes
        if node.number not in observed.node_reasons and not unsupported_reasons.of_node(graph, node)
    ]
    if len(nodes) > 1 and not graph.is_pinned:
        yield _part(test.of(graph.piece(nodes)))


def _part(test: Test) -> Part:
    numbers = [node.number for node in test.graph.nodes]
    return Part(test, Reason.IN_PART.note(nodes=numbers, subgraph=test.graph.number))


def _size(graph: Graph) -> Note:
    return Reason.AT_SIZE.note(shapes=list(map(list, graph.input_shapes())))


def of_node(sizes: Sequence[Observed], node: Node) -> Test:
    first, *others = (_node_at_one_size(observed, node) for observed in sizes)
    parts = [
        Part(replace(test, doubt=None), _size(observed.graph))
        for test, observed in zip(others, sizes[1:], strict=True)
        if test.graph.input_shapes() != first.graph.input_shapes() and not test.unsupported_reason
    ]
    varies = any(not test.doubt for test in others)
    return replace(first, parts=parts, doubt=None if varies else first.doubt)


def _node_at_one_size(observed: Observed, node: Node) -> Test:
    graph = observed.graph
    is_invented = observed.invented.intersection(node.operands)
    return Test(
        _with_answers(graph.cut([node]), observed),
        private=True,
        samples=observed.samples,
        remark=Reason.INVENTED_INPUTS.note() if is_invented else observed.remark,
        doubt=variation.of_node(graph, node, observed.flat),
        unsupported_reason=observed.node_reasons.get(node.number)
        or unsupported_reasons.of_node(graph, node),
    )


def _with_answers(graph: Graph, observed: Observed) -> Graph:
    """Spares the reference kernels a second run, unless state that others share has a part."""
    is_answered = observed.answers.issuperset(graph.outputs)
    return replace(graph, answered=is_answered and not graph.has_state)
