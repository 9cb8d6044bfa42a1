"""The unit that sources hand to the runner: a case's names, and a way to make it."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

from delegate.case import Case
from delegate.engine.plan import plan
from delegate.engine.trial import Outcome, invocations, outcome_of
from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.result import FAILURES, Result, Verdict
from delegate.runtime.model_run import Executions, ModelRun
from delegate.runtime.session import Session

# Once, before workers are forked, and not again in each worker that follows a crash.
registry()


@dataclass(frozen=True)
class Job:
    """It is pickled to leave the main process, so that making and judging cases scales with -j."""

    id: str
    suite: str
    name: str
    operator: str
    # Makes the case, or raises Unsupported.
    recipe: Callable[[], Case]
    # The arguments that reach this case from the command line, with --id added.
    origin: tuple[str, ...] = ()
    # The expected values come from the tool itself.
    generated: bool = False
    # One of Arm's doctest cases: its name holds a backend, and it checks plain TFLite too.
    mirrored: bool = False
    node: int | None = None
    # What sets the case apart from its siblings, as names and values.
    traits: tuple[tuple[str, object], ...] = ()

    def __call__(self, session: Session) -> Result:
        backend, case = session.backend.name, None
        try:
            case = self.recipe()
            errand = self._built(backend, case)
        except Unsupported as reason:
            return self.result(backend, Outcome(Verdict.UNSUPPORTED, str(reason)), case)
        return errand.conclude(errand.task(session))

    def errand(self, backend: str) -> "Errand":
        """A generated case is made and judged here, as a new worker would be slow at both.

        Any other is left whole to the worker, since a user's case may exhaust time or memory.
        """
        if self.generated:
            # If making it fails, it fails again in the worker, and there it gets a verdict.
            with contextlib.suppress(Exception):
                return self._built(backend, self.recipe())
        return self.whole()

    def whole(self) -> "Errand":
        return Errand(self, self, lambda result: result, self.case)

    def _built(self, backend: str, case: Case) -> "Errand":
        planned = plan(case, generated=self.generated)

        def conclude(executions: Executions) -> Result:
            outcome = outcome_of(planned.declared if planned.rounded else case, backend, executions)
            if planned.doubt:
                detail = "; ".join(filter(None, [outcome.detail, planned.doubt]))
                outcome = outcome._replace(detail=detail)
            return self.result(backend, outcome, case)

        task = ModelRun(planned.model, invocations(planned.declared), self.mirrored)
        return Errand(self, task, conclude, lambda: case, elements(case))

    def result(self, backend: str, outcome: Outcome, case: Case | None = None) -> Result:
        failed = outcome.verdict in FAILURES
        return Result(
            self.id,
            self.suite,
            self.name,
            self.operator,
            backend,
            outcome.verdict,
            outcome.detail,
            case.lowerings if case else (),
            _type(case) if case else "",
            self.node,
            log=outcome.log,
            signature=str(case) if case and outcome.verdict is not Verdict.PASS else "",
            symptom=outcome.symptom,
            stage=outcome.stage,
            difference=outcome.difference,
            elements=elements(case) if case and failed else 0,
            traits=self._traits(case) if case and failed else {},
        )

    def case(self) -> Case | None:
        """The case, where there is one."""
        try:
            return self.recipe()
        except Unsupported:
            return None

    def _traits(self, case: Case) -> dict[str, str]:
        tensors = [*case.operands, *case.outputs]
        traits = {"type": _type(case), **dict(self.traits)}
        if any(tensor.data.size == 0 for tensor in tensors):
            traits["tensor"] = "empty"
        elif any(tensor.data.ndim == 0 and not tensor.constant for tensor in tensors):
            traits["tensor"] = "scalar"
        return {name: str(value) for name, value in traits.items()}


class Errand(NamedTuple):
    """What a worker is to do for a job, and how its answer becomes the result."""

    job: Job
    task: Callable[[Session], Any]
    conclude: Callable[[Any], Result]
    case: Callable[[], Case | None]
    # How many it holds in memory.
    elements: int = 0


# Gives the jobs for a backend, in the same order each time.
Source: TypeAlias = Callable[[str], Iterable[Job]]


def _type(case: Case) -> str:
    entry, operands = registry().get(case.operator), case.operands
    position = entry.data_operand if entry else 0
    return operands[position].type if position < len(operands) else ""


def elements(case: Case) -> int:
    return sum(tensor.data.size for tensor in (*case.operands, *case.outputs))


def _given(case: Case) -> Case:
    return case


def _refuse(reason: str) -> NoReturn:
    raise Unsupported(reason)


def given(case: Case) -> Callable[[], Case]:
    """The recipe for a case that is already made."""
    return functools.partial(_given, case)


def refusal(reason: object) -> Callable[[], Case]:
    """The recipe for a case that cannot be made."""
    return functools.partial(_refuse, str(reason))
