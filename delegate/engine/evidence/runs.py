"""The runs of one test that its verdict needs, in a worker."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from delegate.backends.bench import Bench
from delegate.backends.execution import Execution
from delegate.backends.interface import Backend, Keep
from delegate.backends.request import Request
from delegate.case import Array
from delegate.check import defined, verdict
from delegate.check.compare import fill_for
from delegate.check.test import Expected, Test
from delegate.engine.evidence.requests import request_for
from delegate.errors import Unsupported
from delegate.graph.from_case import case_of
from delegate.graph.graph import Graph
from delegate.operators import registry
from delegate.results.reasons import Note, Reason
from delegate.workers.trace import Stage


class Runs:
    """Each is made when first asked for, and all get the same inputs."""

    def __init__(self, test: Test, bench: Bench) -> None:
        self.test = test
        self.bench = bench
        self.backend = bench.spec
        self.remark: Note | None = None

    @functools.cached_property
    def request(self) -> Request:
        """Raises Unsupported."""
        return request_for(self.test.graph, as_shipped=self.test.as_shipped)

    def run(self, backend: Backend, request: Request) -> Execution:
        execution, graph = backend.run(request).unless_crashed(), self.test.graph
        if not self.test.case and defined.counted(graph):
            execution.outputs = [
                defined.cleared(graph, graph.outputs, outputs, invoke)
                for invoke, outputs in enumerate(execution.outputs)
            ]
        return execution

    @functools.cached_property
    def expected(self) -> Sequence[Expected]:
        """Raises Unsupported if TFLite alone cannot run it."""
        if self.test.expected is not None:
            return self.test.expected
        graph, outputs = self.test.graph, self.on_reference_kernels()
        if self.plain.failed_at is not None:
            raise Unsupported(*verdict.rejected(self.plain).notes)
        if not outputs:  # That list of kernels lacks some operators, versions and types.
            outputs, self.remark = self.plain.outputs, Reason.NO_REFERENCE_KERNEL.note()
        pairs = zip(outputs, self.plain.outputs, strict=True)
        by_kernels = [Expected(wanted, optimised=other) for wanted, other in pairs]
        if not (ours := by_numpy(graph, by_kernels)):
            return by_kernels
        is_off = verdict.first_mismatch(graph, ours, outputs)
        self.remark = Reason.REFERENCE_KERNEL_IS_OFF.note() if is_off else None
        return ours

    def on_reference_kernels(self) -> list[list[Array]]:
        graph = self.test.graph
        if graph.answered:
            specs = [graph.tensors[number] for number in graph.outputs]
            return [[spec.value(invoke) for spec in specs] for invoke in range(graph.invokes)]
        execution = self.run(self.bench.reference, self.request)
        return execution.outputs if execution.failed_at is None else []

    @functools.cached_property
    def plain(self) -> Execution:
        return self.run(self.bench.plain, self.request)

    @functools.cached_property
    def actual(self) -> Execution:
        if self.bench.subject is self.bench.plain and self.test.expected is None:
            return self.plain
        return self.run(self.bench.subject, self.filled)

    @functools.cached_property
    def filled(self) -> Request:
        """The backend's request: its outputs are first filled with what is far from right."""
        graph, invokes = self.test.graph, []
        pairs = zip(self.request.invokes, self.expected, strict=True)
        for number, (invoke, expected) in enumerate(pairs):
            # A case's own expected values may not even have the right shape.
            declared = (graph.tensors[n].value(number) for n in graph.outputs)
            fills = map(fill_for, declared if self.test.case else expected.outputs)
            invokes.append(invoke._replace(fills=dict(zip(invoke.outputs, fills, strict=True))))
        return self.request.invoking(invokes)

    def control(self) -> Execution | None:
        """The run without the delegate that `judge` needs, if it needs one."""
        failed_at = self.actual.failed_at
        if failed_at in (Stage.COMPILE, Stage.PREPARE) and not self.actual.in_tflite:
            return self.run(self.bench.control, self.request.invoking([]))
        return self._on_control if self.test.against_plain and failed_at is None else None

    @functools.cached_property
    def _on_control(self) -> Execution:
        return self.run(self.bench.control, self.request)

    def capture(self, keep: Keep) -> tuple[Execution, bool]:
        """Run on TFLite's own kernels, and hand over each output by its number in the graph.

        Also says whether the reference kernels could run it.
        """
        numbers = list(self.test.graph.tensors)
        for kernels in (self.bench.reference, self.bench.plain):
            execution = kernels.run(self.request, lambda i, value: keep(numbers[i], value))
            if execution.failed_at is None:
                break
        return execution, kernels is self.bench.reference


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
