"""Making a failing test smaller for as long as it fails in the same way: nodes, shapes, values."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from delegate.case import Case, Tensor
from delegate.check import unsupported_reasons
from delegate.check.test import Test
from delegate.engine.make_graph import answered, make_graph
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.shrink import shrink_case, shrink_graph
from delegate.errors import Unsupported
from delegate.graph.case_graph import CaseGraph
from delegate.graph.graph import Graph, Node, ranges
from delegate.operators import registry
from delegate.results.findings import known_faults
from delegate.results.findings.grouping import cause
from delegate.results.reasons import Reason
from delegate.results.result import Result, Verdict

MOST_ATTEMPTS = 400
# Each attempt on a hang would take the whole timeout, and a flaky failure misleads any search.
_TRACEABLE = (Verdict.WRONG, Verdict.ERROR, Verdict.CRASH)

Made = TypeVar("Made", Case, CaseGraph)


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
    if (test.parts or test.dataset) and not job.scenario:
        for own in (replace(test, parts=(), dataset=None), *(part.test for part in test.parts)):
            result = runner.attempt(narrowed := job.of(own))
            if search.is_alike(result, strictly=False):
                return shrink(narrowed, result, runner, control, seconds)
        return job, failure
    if test.cases:
        return _shrunk_graph(job, test.cases, failure, runner, control, seconds)
    if test.case:
        case = search.smallest(job, test.case, control, time.monotonic() + seconds)
        smaller = job.of(case) if case else None
    else:
        smaller = search.fewest_nodes(job, test)
    if smaller:
        [confirmed] = runner.judge([smaller])
        if search.is_alike(confirmed, strictly=bool(test.case)):
            return smaller, confirmed
    return job, failure


def naming_culprits(job: Job) -> Job:
    """If this graph fails, its result names the fewest nodes that do, and takes their symptom."""
    return replace(job, review=functools.partial(_with_culprits, job))


def _with_culprits(job: Job, result: Result, runner: BackendRunner) -> Result:
    if not result.operators or result.verdict not in _TRACEABLE or not (cases := job.test().cases):
        return result
    fewest, own = _Search(result, runner).fewest_steps(job, cases)
    known = known_faults.named(own, runner.environment, fewest.operators).known
    return replace(
        result, culprits=fewest.operators, symptom=own.symptom, traits=own.traits, known=known
    )


def _shrunk_graph(
    job: Job,
    cases: CaseGraph,
    failure: Result,
    runner: BackendRunner,
    control: BackendRunner | None,
    seconds: float,
) -> tuple[Job, Result]:
    if not failure.culprits:
        return job, failure
    fewest, own = _Search(failure, runner).fewest_steps(job, cases)
    if len(fewest.steps) == 1:
        return shrink(_job_for(job, fewest), own, runner, control, seconds)
    search = _Search(replace(own, culprits=()), runner)
    smallest = search.smallest(job, fewest, control, time.monotonic() + seconds)
    for found in (smallest, fewest):
        if found and found is not cases:
            [confirmed] = runner.judge([smaller := _job_for(job, found)])
            if search.is_alike(confirmed, strictly=True):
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
        if job.node is not None or test.compiled:
            return None
        offered = (graph for graph in test.graph.reached() if not graph.is_pinned)
        pieces = (self._fewest_of(graph, job, test) for graph in offered)
        return next(filter(None, pieces), None)

    def _fewest_of(self, graph: Graph, job: Job, test: Test) -> Job | None:
        tried: dict[tuple[int, ...], bool] = {}

        def job_for(nodes: Sequence[Node]) -> Job:
            operators = ", ".join(node.label for node in nodes) if len(nodes) <= 4 else ""
            name = f"{ranges((node.number for node in nodes), graph.number)} {operators}".strip()
            piece = test.of(graph.piece(nodes))
            return replace(job.of(piece), name=name)

        def fails(nodes: Sequence[Node]) -> bool:
            key = tuple(node.number for node in nodes)
            if nodes and key not in tried:
                tried[key] = self.is_alike(self._runner.attempt(job_for(nodes)), strictly=False)
            return tried.get(key, False)

        usable = [node for node in graph.nodes if not unsupported_reasons.of_node(graph, node)]
        # Searching a large model takes minutes, and the verdict may have named the node.
        blame = self._failure.note(Reason.NODE_WRONG_ALONE)
        if fails(named := [n for n in usable if blame and n.number == blame.facts["node"]]):
            return job_for(named)
        return job_for(shrink_graph.fewest(usable, fails)) if fails(usable) else None

    def fewest_steps(self, job: Job, cases: CaseGraph) -> tuple[CaseGraph, Result]:
        """Also how those fail. It takes few attempts, so the clock never decides."""
        found = self._smallest(job, cases, _with_fewer_steps, None, math.inf, strictly=False)
        return found or (cases, self._failure)

    def smallest(
        self, job: Job, made: Made, control: BackendRunner | None, deadline: float
    ) -> Made | None:
        """With smaller shapes and plainer values."""
        if self._failure.verdict is Verdict.TIMEOUT:
            return None
        if isinstance(made, Case) and made.operator not in registry():
            return None
        if control and control.attempt(_job_for(job, made)).verdict is not Verdict.PASS:
            control = None  # TFLite lacks this type or shape, so it has no say.
        found = self._smallest(job, made, _smaller, control, deadline, strictly=True)
        return found[0] if found else None

    def _smallest(
        self,
        job: Job,
        start: Made,
        candidates_of: Callable[[Made], Iterator[Made]],
        control: BackendRunner | None,
        deadline: float,
        *,
        strictly: bool,
    ) -> tuple[Made, Result] | None:
        best, tried, candidates = None, {_identity(start)}, candidates_of(start)
        while len(tried) <= MOST_ATTEMPTS and time.monotonic() < deadline:
            if (candidate := next(candidates, None)) is None:
                break
            if (identity := _identity(candidate)) in tried:
                continue
            tried.add(identity)
            result = self._runner.attempt(smaller := _job_for(job, candidate))
            if self.is_alike(result, strictly=strictly) and (
                control is None or control.attempt(smaller).verdict is Verdict.PASS
            ):
                best, candidates = (candidate, result), candidates_of(candidate)
        return best


def _job_for(job: Job, made: Case | CaseGraph) -> Job:
    if isinstance(made, Case):
        return job.of(made)
    return job.of(made.steps[0].alone() if len(made.steps) == 1 else make_graph(made))


def _with_fewer_steps(cases: CaseGraph) -> Iterator[CaseGraph]:
    return _valid(shrink_graph.fewer_steps(cases))


def _smaller(made: Made) -> Iterator[Made]:
    drafts = shrink_case.drafts(made) if isinstance(made, Case) else shrink_graph.drafts(made)
    sizes, scalars = _sizes(made), _scalars(made)
    for candidate in _valid(drafts):
        own = _sizes(candidate)
        if sum(own) <= sum(sizes) and all(own) == all(sizes) and _scalars(candidate) <= scalars:
            yield candidate


def _valid(drafts: Iterator[Made]) -> Iterator[Made]:
    """Those that the references define, with their outputs."""
    for draft in drafts:
        with contextlib.suppress(Unsupported):
            if isinstance(draft, Case):
                yield replace(draft, outputs=registry()[draft.operator].answers(draft))
            elif all(map(_is_plain, (cases := answered(draft)).made.values())):
                yield cases


def _is_plain(tensor: Tensor) -> bool:
    """What a node makes of NaN or of nothing is a matter of its own."""
    return bool(tensor.data.size and np.isfinite(tensor.data).all())


def _sizes(made: Case | CaseGraph) -> list[int]:
    if isinstance(made, Case):
        return [tensor.data.size for tensor in (*made.operands, *made.outputs)]
    return [tensor.data.size for tensor in (made.inputs | made.made).values()]


def _scalars(made: Case | CaseGraph) -> int:
    """Between nodes they are rare, and would make a reader suspect them."""
    return 0 if isinstance(made, Case) else sum(not t.data.ndim for t in made.made.values())


def _identity(made: Case | CaseGraph) -> int:
    operands = made.operands if isinstance(made, Case) else made.inputs.values()
    data = [(tensor.data.tobytes(), tensor.second is None) for tensor in operands]
    return hash((str(made), *data))
