"""Where in the original model a failure lies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from delegate.check import extremes, unsupported_reasons
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.shrink.search import shrink
from delegate.graph.graph import Graph, Node
from delegate.graph.patching import Place
from delegate.results.reasons import BEYOND_FLOAT16, Reason
from delegate.results.result import Result


class Site(NamedTuple):
    """One node, or nodes that fail only together."""

    subgraph: int
    nodes: tuple[int, ...]

    @property
    def places(self) -> set[Place]:
        return {(self.subgraph, node) for node in self.nodes}

    def without(self, places: set[Place]) -> "Site":
        return self._replace(nodes=tuple(n for n in self.nodes if (self.subgraph, n) not in places))

    def before(self, origins: Mapping[Place, Place]) -> "Site":
        """The nodes of the original for which these nodes of an edited model stand."""
        places = sorted({origins.get(place, place) for place in self.places})
        return Site(places[0][0], tuple(node for _, node in places))


class Fault(NamedTuple):
    site: Site
    result: Result


def likeness(graph: Graph, nodes: Sequence[Node]) -> tuple[str, ...]:
    return tuple(map(graph.describe, nodes))


def of_nodes(graphs: Mapping[int, Graph], failures: Sequence[Result]) -> list[Fault]:
    """A fault for each, but only one in a subgraph for all that float16 cannot hold."""
    found, beyond = [], defaultdict(list)
    for failure in failures:
        if failure.node is not None and failure.note(*BEYOND_FLOAT16):
            beyond[failure.subgraph].append(failure)
        elif failure.node is not None:
            found.append(Fault(Site(failure.subgraph, (failure.node,)), failure))
    for number, own in beyond.items():
        graph = graphs[number]
        groups = [_sharing_the_value(graph, failure) for failure in own]
        # The layer in which a value grows too large depends on the input, so none is left out.
        for nodes in {likeness(graph, nodes): nodes for nodes in groups}.values():
            groups += _alike(graph, nodes)
        numbers = {node.number for nodes in groups for node in nodes if not node.is_control_flow}
        found.append(Fault(Site(number, tuple(sorted(numbers))), own[0]))
    return found


def _sharing_the_value(graph: Graph, failure: Result) -> list[Node]:
    """A value that float16 cannot hold is lost at every node that makes or takes it."""
    first = failure.node or 0
    nodes = [graph.nodes[first]]
    if failure.note(Reason.ANGLE_BEYOND_FLOAT16):
        angles = set(nodes[0].operands)
        for node in reversed(graph.nodes[:first]):
            if not angles.isdisjoint(node.results):
                nodes.insert(0, node)
                floats = (n for n in node.operands if graph.tensors[n].element == "float32")
                angles |= {n for n in floats if extremes.as_angle(graph.tensors[n])}
        return nodes
    large = {n for n in nodes[0].results if extremes.as_result(graph.tensors[n])}
    for node in graph.nodes[first + 1 :]:
        if not large.isdisjoint(node.operands):
            nodes.append(node)
            large |= {n for n in node.results if extremes.as_result(graph.tensors[n])}
    return nodes


def of_whole(job: Job, failure: Result, runner: BackendRunner) -> list[Fault]:
    """For a model that fails though no node does. Empty if no part fails when it is cut out."""
    narrowed, result = shrink(job, failure, runner, None, 0)
    if result is failure or narrowed.test().graph.file:
        return []
    test = narrowed.test()
    whole = job.test()
    offered = (
        each for own in (whole, *(p.test for p in whole.parts)) for each in own.graph.reached()
    )
    # At the size at which it fails.
    graph = next(
        each
        for each in offered
        if each.number == test.graph.number
        and all(each.tensors[n].shape == spec.shape for n, spec in test.graph.tensors.items())
    )

    # A model's layers repeat, and narrowing down to each would take a round of its own.
    others = (
        Fault(_site(graph, nodes), runner.attempt(job.of(test.of(graph.piece(nodes)))))
        for nodes in _alike(graph, test.graph.nodes)
    )
    first = Fault(_site(graph, test.graph.nodes), result)
    return [first, *(each for each in others if each.result.verdict is result.verdict)]


def unchecked(job: Job, failure: Result) -> list[Fault]:
    """The nodes that cannot be cut out as they are: the suspects when no others fail."""
    for graph in job.test().graph.reached():
        used = {number for node in graph.nodes for number in node.operands}.union(graph.outputs)
        nodes = [
            node
            for node in graph.nodes
            if not node.is_control_flow
            and (
                unsupported_reasons.of_node(graph, node)
                # Cut out, a node always gets an input and an output.
                or all(graph.tensors[number].constant for number in node.operands)
                or used.isdisjoint(node.results)
            )
        ]
        if nodes and not graph.is_pinned:
            return [Fault(_site(graph, nodes), failure)]
    return []


def _site(graph: Graph, nodes: Sequence[Node]) -> Site:
    return Site(graph.number, tuple(node.number for node in nodes))


def _alike(graph: Graph, nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Other nodes of the same forms, at the same distances from each other."""
    steps, wanted = [node.number - nodes[0].number for node in nodes], likeness(graph, nodes)
    taken = {node.number for node in nodes}
    for start in range(len(graph.nodes) - steps[-1]):
        others = [graph.nodes[start + step] for step in steps]
        is_free = not any(
            node.number in taken or unsupported_reasons.of_node(graph, node) for node in others
        )
        if is_free and likeness(graph, others) == wanted:
            taken.update(node.number for node in others)
            yield others
