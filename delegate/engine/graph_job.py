"""The job for a node, a run of nodes or the whole of a user's model."""

import math
from dataclasses import KW_ONLY, dataclass, replace

from delegate.case import Case
from delegate.engine.graph_trial import Trial, try_graph
from delegate.engine.job import Errand, Job
from delegate.engine.trial import Outcome
from delegate.graph.graph import Graph
from delegate.result import FAILURES, Result, Verdict
from delegate.runtime.session import Session


@dataclass(frozen=True)
class GraphJob(Job):
    """It holds a graph and no case: where each tensor's data is stored, and not the data."""

    _: KW_ONLY
    graph: Graph
    # Why it cannot be run, if it cannot.
    obstacle: str = ""
    remark: str = ""

    def __call__(self, session: Session) -> Result:
        return self.result_of(session.backend.name, self.trial(session))

    def errand(self, backend: str) -> Errand:
        return self.whole()

    def trial(self, session: Session) -> Trial:
        if self.obstacle:
            return Trial(Outcome(Verdict.UNSUPPORTED, self.obstacle))
        return try_graph(self.graph, session)

    def result_of(self, backend: str, trial: Trial) -> Result:
        result = self.result(backend, trial.outcome)
        if trial.measure is None:
            return result
        remark = "" if result.verdict is Verdict.FALLBACK else self.remark
        detail = "; ".join(filter(None, [result.detail, remark]))
        return replace(result, detail=detail, deviation=trial.measure.deviation)

    def result(self, backend: str, outcome: Outcome, case: Case | None = None) -> Result:
        tensors = self.graph.tensors
        if outcome.verdict is Verdict.TIMEOUT:
            outcome = outcome._replace(
                detail=f"{outcome.detail}; if it is only slow, raise --timeout"
            )
        typical = [tensors[number].type for number in (*self.graph.outputs, *tensors)]
        result = replace(
            super().result(backend, outcome),
            type=next(iter(typical), ""),
            signature=str(self.graph),
        )
        if outcome.verdict not in FAILURES:
            return result
        elements = sum(math.prod(edge.shape) for edge in tensors.values())
        return replace(result, elements=elements, traits={"type": result.type})
