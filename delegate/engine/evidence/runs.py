"""The runs of one test that its verdict needs, in a worker."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from delegate.backends.choice import BUILTIN
from delegate.backends.execution import Execution, Invoke, Kernels, Request
from delegate.backends.local.session import Session
from delegate.case import Array
from delegate.check import verdict
from delegate.check.compare import fill_for
from delegate.check.test import Expected, Test
from delegate.errors import Unsupported
from delegate.graph import writer
from delegate.graph.from_case import case_of
from delegate.graph.graph import Graph
from delegate.operators import READ_ONLY_SHAPES, registry
from delegate.workers.trace import Stage

_NO_REFERENCE = "TFLite's reference kernels reject it, so its optimised kernels are the judge"
KERNEL_IS_OFF = "TFLite's reference kernel is itself wrong here, by our NumPy reference"


def request_for(graph: Graph) -> Request:
    """Raises Unsupported."""
    inputs = graph.positions(graph.inputs)
    return Request(
        graph.file or writer.write(graph),
        [Invoke(dict(zip(inputs, graph.feeds(n), strict=True))) for n in range(graph.invokes)],
        graph.positions(graph.outputs),
        {number: graph.tensors[number].shape for number in graph.resized},
        answered_early=is_answered_early(graph),
        with_plan=not graph.is_one_node or bool(graph.subgraphs),
        subgraph=graph.number if graph.file else 0,
        subgraphs=_node_outputs(graph),
        first_is_pinned=graph.first_is_pinned and bool(graph.file),
    )


def _node_outputs(graph: Graph) -> dict[int, list[tuple[int, ...]]]:
    """Of the subgraphs after the first, by the tensors' places in its flatbuffer."""
    found = {}
    for number, each in enumerate(graph.subgraphs, 1):
        places = {-1: -1} | {tensor: place for place, tensor in enumerate(each.tensors)}
        if not each.is_pinned:
            found[number] = [tuple(places[n] for n in node.outputs) for node in each.nodes]
    return found


def is_answered_early(graph: Graph) -> bool:
    """Whether TFLite's own kernels may compute an output while they prepare."""
    if not graph.is_one_node:
        return True
    return not graph.inputs or graph.nodes[0].operator in READ_ONLY_SHAPES


class Runs:
    """Each is made when first asked for, and all get the same inputs."""

    def __init__(self, test: Test, session: Session) -> None:
        self.test = test
        self.session = session
        self.remark = ""
        self._request = request_for(test.graph)

    @functools.cached_property
    def expected(self) -> Sequence[Expected]:
        """Raises Unsupported if TFLite alone cannot run it."""
        if self.test.expected is not None:
            return self.test.expected
        graph, outputs = self.test.graph, self.on_reference_kernels()
        if self.plain.failed_at is not None:
            raise Unsupported(verdict.rejected(self.plain).detail)
        if not outputs:  # That list of kernels lacks some operators, versions and types.
            outputs, self.remark = self.plain.outputs, _NO_REFERENCE
        pairs = zip(outputs, self.plain.outputs, strict=True)
        by_kernels = [Expected(wanted, optimised=other) for wanted, other in pairs]
        if not (ours := by_numpy(graph, by_kernels)):
            return by_kernels
        self.remark = KERNEL_IS_OFF if verdict.first_mismatch(graph, ours, outputs) else ""
        return ours

    def on_reference_kernels(self) -> list[list[Array]]:
        graph = self.test.graph
        if graph.answered:
            specs = [graph.tensors[number] for number in graph.outputs]
            return [[spec.value(invoke) for spec in specs] for invoke in range(graph.invokes)]
        execution = self.session.run(self._request, Kernels.REFERENCE)
        return execution.outputs if execution.failed_at is None else []

    @functools.cached_property
    def plain(self) -> Execution:
        return self.session.run(self._request, Kernels.PLAIN)

    @functools.cached_property
    def actual(self) -> Execution:
        request, graph = self._request, self.test.graph
        if self.session.backend.name == BUILTIN and self.test.expected is None:
            return self.plain
        invokes = []
        for number, (invoke, expected) in enumerate(
            zip(request.invokes, self.expected, strict=True)
        ):
            # A case's own expected values may not even have the right shape.
            declared = (graph.tensors[n].value(number) for n in graph.outputs)
            fills = map(fill_for, declared if self.test.case else expected.outputs)
            invokes.append(Invoke(invoke.inputs, dict(zip(request.outputs, fills, strict=True))))
        return self.session.run(request._replace(invokes=invokes))

    def control(self) -> Execution | None:
        """The run without the delegate that `judge` needs, if it needs one."""
        if self.actual.failed_at is Stage.PREPARE and not self.actual.in_tflite:
            return self.session.run(self._request._replace(invokes=()), Kernels.PLAIN)
        return self.plain if self.test.against_plain and self.actual.failed_at is None else None

    def capture(self, keep: Callable[[int, Array], None]) -> tuple[Execution, Kernels]:
        """Run on TFLite's own kernels, and hand over each output by its number in the graph."""
        numbers = list(self.test.graph.tensors)
        for kernels in (Kernels.REFERENCE, Kernels.PLAIN):
            execution = self.session.run(self._request, kernels, lambda i, v: keep(numbers[i], v))
            if execution.failed_at is None:
                break
        return execution, kernels


def by_numpy(graph: Graph, by_kernels: Sequence[Expected]) -> list[Expected] | None:
    """A node is judged as a case of it would be, if its operator's entry covers this form."""
    entry, found = registry().get(graph.nodes[0].operator), []
    with contextlib.suppress(Unsupported):
        for invoke, expected in enumerate(by_kernels):
            if not entry or not (case := case_of(graph, invoke, expected.outputs)):
                return None
            answers = entry.answers(case)
            if list(map(str, answers)) != list(map(str, case.outputs)):
                return None
            outputs = [tensor.data for tensor in answers]
            found.append(Expected(outputs, replace(case, outputs=answers), expected.optimised))
        return found
    return None
