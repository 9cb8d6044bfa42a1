"""The unit that sources hand to the runner: a test's names, and a way to make it."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from delegate.backends.bench import Bench
from delegate.case import Case
from delegate.check import verdict
from delegate.check.decide.test import decide
from delegate.check.scenario import Scenario
from delegate.check.test import Test
from delegate.check.verdict import Outcome
from delegate.engine.evidence.gathering import Gathering
from delegate.engine.make import make
from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.results import reasons
from delegate.results.result import FAILURES, Result, Verdict

if TYPE_CHECKING:
    from delegate.engine.run.backend_runner import BackendRunner


@dataclass(frozen=True)
class Job:
    """It is pickled to a worker, which makes the test itself, so that all of it scales with -j."""

    id: str
    suite: str
    name: str
    operator: str
    # Makes the test, or a case for it. Raises Unsupported.
    recipe: Callable[[], Case | Test]
    # The arguments that reach this test from the command line, with --id added.
    origin: tuple[str, ...] = ()
    # One of many alike, whose expected values come from the tool itself.
    generated: bool = False
    # One of Arm's doctest cases: its name holds a backend, and it checks plain TFLite too.
    mirrored: bool = False
    node: int | None = None
    # What sets the test apart from its siblings, as names and values.
    axis_values: tuple[tuple[str, object], ...] = ()
    subgraph: int = 0
    # The key of the model's signature that it runs, where there are several.
    signature_key: str = ""
    # Has the last word on the confirmed result, in the main process. It may run more tests.
    review: "Callable[[Result, BackendRunner], Result] | None" = None
    # Users wait for its result, so it runs before the others.
    early: bool = False
    # What the application does with it, if more than a plain run.
    scenario: Scenario | None = None
    # For a scenario: gives the result of the plain run, and another model's job to load beside it.
    plain: "Callable[[BackendRunner], Result] | None" = None
    partner: "Job | None" = None

    def __call__(self, bench: Bench) -> Result:
        return self.begin(bench)()

    def begin(self, bench: Bench) -> Callable[[], Result]:
        """Make the test. A backend that is far away can start on it while others are made."""
        made = None
        try:
            made = self.recipe()
            evidence = Gathering(test := self._test(made), bench)
            if bench.ahead and test.expected is not None and not test.private:
                bench.subject.send(evidence.filled)
        except Unsupported as why:
            return functools.partial(self.result, bench.spec.name, verdict.unsupported(why), made)
        return lambda: self.result(bench.spec.name, decide(evidence), made)

    def test(self) -> Test:
        """Raises Unsupported."""
        return self._test(self.recipe())

    def _test(self, made: Case | Test) -> Test:
        test = make(made, generated=self.generated) if isinstance(made, Case) else made
        return replace(test, against_plain=True) if self.mirrored else test

    def of(self, made: Case | Test) -> "Job":
        """Another test under the same names, as when this one is shrunk."""
        recipe = functools.partial(_given, made)
        return replace(
            self,
            recipe=recipe,
            generated=False,
            mirrored=False,
            signature_key="",
            review=None,
            plain=None,
            partner=None,
        )

    def result(self, backend: str, outcome: Outcome, made: Case | Test | None = None) -> Result:
        names = self.id, self.suite, self.name, self.operator, backend
        fields = outcome._asdict()
        if outcome.notes:
            fields |= {"reason": outcome.reason, "detail": reasons.detail(outcome.notes)}
        if made:
            fields["type"] = _type(made)
            fields["lowerings"] = made.lowerings if isinstance(made, Case) else ()
        if isinstance(made, Test) and made.cases:
            fields["operators"] = tuple(node.operator for node in made.graph.nodes)
            fields["signature"] = "" if outcome.verdict is Verdict.PASS else str(made.cases)
        elif isinstance(made, Test):
            fields["signature"] = self.signature_key or str(made.graph)
        elif made and outcome.verdict is not Verdict.PASS:
            fields["signature"] = str(made)
        if made and outcome.verdict in FAILURES:
            fields |= {"elements": elements(made), "traits": self._axis_values(made)}
        return Result(*names, node=self.node, subgraph=self.subgraph, **fields)

    def _axis_values(self, made: Case | Test) -> dict[str, str]:
        traits = {"type": _type(made), **dict(self.axis_values)}
        if any(0 in shape for shape, _ in _shapes(made)):
            traits["tensor"] = "empty"
        elif any(not shape and not constant for shape, constant in _shapes(made)):
            traits["tensor"] = "scalar"
        return {name: str(value) for name, value in traits.items()}


# Gives the jobs for a backend, in the same order each time.
Source: TypeAlias = Callable[[str], Iterable[Job]]


def _type(made: Case | Test) -> str:
    if isinstance(made, Test):
        tensors = made.graph.tensors
        return next((tensors[number].type for number in (*made.graph.outputs, *tensors)), "")
    entry, operands = registry().get(made.operator), made.operands
    position = entry.data_operand if entry else 0
    return operands[position].type if position < len(operands) else ""


def _shapes(made: Case | Test) -> list[tuple[tuple[int, ...], bool]]:
    """Each tensor's shape, and whether it is a constant."""
    if isinstance(made, Test):
        return [(spec.shape, spec.constant) for spec in made.graph.tensors.values()]
    return [(tensor.data.shape, tensor.constant) for tensor in (*made.operands, *made.outputs)]


def elements(made: Case | Test) -> int:
    return sum(math.prod(shape) for shape, _ in _shapes(made))


def _given(made: Case | Test) -> Case | Test:
    return made


def _refuse(reason: str) -> NoReturn:
    raise Unsupported(reason)


def given(made: Case | Test) -> Callable[[], Case | Test]:
    """The recipe for what is already made."""
    return functools.partial(_given, made)


def refusal(reason: object) -> Callable[[], Case]:
    """The recipe for a case that cannot be made."""
    return functools.partial(_refuse, str(reason))
