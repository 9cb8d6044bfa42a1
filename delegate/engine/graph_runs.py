"""The runs of one graph that a verdict needs, in a worker."""

import functools
from collections.abc import Callable

from delegate.case import Array
from delegate.check.allowance import Measure, measure
from delegate.check.compare import fill_for
from delegate.check.open_answers import excused
from delegate.graph import writer
from delegate.graph.graph import Graph
from delegate.runtime import graphs
from delegate.runtime.backends import BUILTIN
from delegate.runtime.graphs import GraphExecution, Kernels, Request
from delegate.runtime.session import Session


class Runs:
    """Each is made when first asked for, and all get the same inputs."""

    def __init__(self, graph: Graph, session: Session) -> None:
        self.graph = graph
        self.session = session
        self._request = Request(
            graph.file or writer.write(graph),
            dict(zip(graph.positions(graph.inputs), graph.feeds(), strict=True)),
            graph.positions(graph.outputs),
            resized=graph.resized,
        )

    @functools.cached_property
    def on_reference_kernels(self) -> GraphExecution:
        graph = self.graph
        if graph.answered:
            return GraphExecution(outputs=[[graph.tensors[n].value() for n in graph.outputs]])
        return graphs.run(self.session, self._request, Kernels.REFERENCE)

    @functools.cached_property
    def optimised(self) -> GraphExecution:
        return graphs.run(self.session, self._request, Kernels.OPTIMISED)

    @property
    def reference(self) -> GraphExecution:
        """TFLite's list of reference kernels lacks some operators, versions and types."""
        return self.on_reference_kernels if self.on_reference_kernels.outputs else self.optimised

    @functools.cached_property
    def actual(self) -> GraphExecution:
        if self.session.backend.name == BUILTIN:
            return self.optimised
        fills = map(fill_for, self.reference.outputs[0])
        request = self._request._replace(fills=dict(zip(self._request.outputs, fills, strict=True)))
        with_plan = len(self.graph.nodes) > 1
        return graphs.run(self.session, request, Kernels.BACKEND, with_plan=with_plan)

    def compared(self) -> tuple[list[Measure], list[Array]]:
        """The backend's distances from the reference, and the outputs that they were taken on."""
        expected = self.reference.outputs[0]
        actual = excused(self.graph, expected, self.actual.outputs[0])
        optimised = actual
        if self.optimised is not self.actual:
            optimised = excused(self.graph, expected, self.optimised.outputs[0])
        return measure(self.graph, expected, optimised, actual), actual

    def capture(self, keep: Callable[[int, Array], None]) -> tuple[GraphExecution, Kernels]:
        """Run as `reference` does, and hand over each output by its number in the graph."""
        numbers = list(self.graph.tensors)
        for kernels in (Kernels.REFERENCE, Kernels.OPTIMISED):
            execution = graphs.run(
                self.session, self._request, kernels, keep=lambda i, value: keep(numbers[i], value)
            )
            if execution.failed_at is None:
                break
        return execution, kernels
