"""Making a failing test smaller for as long as it fails in the same way: nodes, shapes, values."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from delegate.case import Case
from delegate.check import obstacles
from delegate.check.test import Test
from delegate.engine import shrink_case, shrink_graph
from delegate.engine.backend_runner import BackendRunner
from delegate.engine.compiled import CompiledTest
from delegate.engine.job import Job, elements
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, ranges
from delegate.operators import registry
from delegate.result import Result, Verdict
from delegate.results.findings import cause

MOST_ATTEMPTS = 400


def shrink(
    job: Job, failure: Result, runner: BackendRunner, control: BackendRunner | None, seconds: float
) -> tuple[Job, Result]:
    """The smallest test found within the effort allowed, and its confirmed result.

    `control` runs TFLite's own kernels. A smaller case counts only if they pass it, or it could
    drift to values on which the reference is no judge.
    """
    test, search = job.test(), _Search(failure, runner)
    if failure.verdict is Verdict.FLAKY:
        return job, failure
    if test.case:
        smaller = search.smallest_case(job, test.case, control, time.monotonic() + seconds)
    else:
        smaller = search.fewest_nodes(job, test)
    if smaller:
        [confirmed] = runner.judge([smaller])
        if search.is_alike(confirmed, strictly=bool(test.case)):
            return smaller, confirmed
    return job, failure


class _Search:
    def __init__(self, failure: Result, runner: BackendRunner) -> None:
        self._failure = failure
        self._runner = runner

    def is_alike(self, result: Result, *, strictly: bool) -> bool:
        """One fault looks different after fewer nodes, so only a case must keep its symptom."""
        failure = self._failure
        same_cause = cause(result) == cause(failure) if strictly else result.stage == failure.stage
        return result.verdict is failure.verdict and same_cause

    def fewest_nodes(self, job: Job, test: Test) -> Job | None:
        """None if there is just one, or the failure does not survive being cut out of its file."""
        if job.node is not None or isinstance(test, CompiledTest):
            return None
        pieces = (self._fewest_of(graph, job, test) for graph in test.graph.reached())
        return next(filter(None, pieces), None)

    def _fewest_of(self, graph: Graph, job: Job, test: Test) -> Job | None:
        tried: dict[tuple[int, ...], bool] = {}

        def job_for(nodes: Sequence[Node]) -> Job:
            operators = ", ".join(node.label for node in nodes) if len(nodes) <= 4 else ""
            name = f"{ranges((node.number for node in nodes), graph.number)} {operators}".strip()
            piece = replace(test, graph=graph.piece(nodes), expected=None, samples=())
            return replace(job.of(piece), name=name)

        def fails(nodes: Sequence[Node]) -> bool:
            key = tuple(node.number for node in nodes)
            if nodes and key not in tried:
                tried[key] = self.is_alike(self._runner.attempt(job_for(nodes)), strictly=False)
            return tried.get(key, False)

        usable = [node for node in graph.nodes if not obstacles.of_node(graph, node)]
        return job_for(shrink_graph.fewest(usable, fails)) if fails(usable) else None

    def smallest_case(
        self, job: Job, case: Case, control: BackendRunner | None, deadline: float
    ) -> Job | None:
        if case.operator not in registry() or self._failure.verdict is Verdict.TIMEOUT:
            return None
        if control and control.attempt(job.of(case)).verdict is not Verdict.PASS:
            control = None  # TFLite lacks this type or shape, so it has no say.
        best, tried, candidates = None, {_identity(case)}, _candidates(case)
        while len(tried) <= MOST_ATTEMPTS and time.monotonic() < deadline:
            if (candidate := next(candidates, None)) is None:
                break
            if (identity := _identity(candidate)) in tried:
                continue
            tried.add(identity)
            smaller = job.of(candidate)
            if self.is_alike(self._runner.attempt(smaller), strictly=True) and (
                control is None or control.attempt(smaller).verdict is Verdict.PASS
            ):
                best, candidates = smaller, _candidates(candidate)
        return best


def _candidates(case: Case) -> Iterator[Case]:
    entry = registry()[case.operator]
    was_empty = _has_empty(case)
    for draft in shrink_case.drafts(case):
        try:
            candidate = replace(draft, outputs=entry.answers(draft))
        except Unsupported:
            continue
        if elements(candidate) <= elements(case) and _has_empty(candidate) == was_empty:
            yield candidate


def _has_empty(case: Case) -> bool:
    return any(tensor.data.size == 0 for tensor in (*case.operands, *case.outputs))


def _identity(case: Case) -> int:
    data = [(tensor.data.tobytes(), tensor.second is None) for tensor in case.operands]
    return hash((str(case), *data))
