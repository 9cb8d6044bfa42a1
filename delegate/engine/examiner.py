"""Running jobs on one backend's workers, and making sure of the failures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, TypeAlias

from delegate.check import native_log
from delegate.engine.job import Errand, Job
from delegate.engine.trial import Outcome, rehearsal
from delegate.result import FAILURES, Result, Verdict
from delegate.runtime.backends import BUILTIN, Backend
from delegate.runtime.session import Session
from delegate.workers.crew import Answer, Crew, FreshWorkers, Slot
from delegate.workers.template import Loaded
from delegate.workers.trace import Death, Stage

# A sweep fails in thousands. After this many of a kind have failed again alone, the rest are
# run again in a second worker, and alone only if that disagrees.
_ALONE_PER_SYMPTOM = 3
# Bounds the memory of cases that are made before any of them runs.
_ELEMENTS_PER_ROUND = 250_000
_ELEMENTS_OF_A_LARGE_CASE = 100_000

# How many failures have failed again alone, by operator and symptom.
Reproduced: TypeAlias = Counter[tuple[str, str]]


class _Lookalikes:
    """Holds the sweep's jobs that have all the traits of one that was added."""

    def __init__(self) -> None:
        self._traits: dict[str, list[frozenset[tuple[str, object]]]] = defaultdict(list)

    def add(self, job: Job) -> None:
        if job.traits and job not in self:
            self._traits[job.operator].append(frozenset(job.traits))

    def __contains__(self, job: Job) -> bool:
        known = self._traits[job.operator]
        return bool(known) and any(map(frozenset(job.traits).issuperset, known))


class Examiner:
    """It lives in a host, and a `Lane` stands for it in the main process."""

    def __init__(
        self, backend: Backend, timeout: float, load_timeout: float, runtime: ModuleType
    ) -> None:
        self._crew = crew = Crew(runtime, timeout, load_timeout, rehearsal)
        self._backend = backend
        self._main = Slot(crew, backend)
        self._second = Slot(crew, backend)
        self._fresh = FreshWorkers(crew, backend)
        self._control = Slot(crew, Backend(BUILTIN))
        self._reproduced: Reproduced = Counter()
        self._deadly = _Lookalikes()
        self._large = _Lookalikes()

    def apply(
        self, method: Callable[..., Answer], arguments: Sequence[Any]
    ) -> tuple[Answer, list[Death]]:
        """A method's answer, and how the workers that it retired died, if any did."""
        answer = method(self, *arguments)
        deaths, self._crew.deaths_at_exit = self._crew.deaths_at_exit, []
        return answer, deaths

    def probe(self, variant: Backend) -> Loaded:
        return self._main.probe(variant)

    def perform(self, task: Callable[[Session], Answer]) -> Answer | Death:
        return self._main.perform([task])[0]

    def attempt(self, job: Job) -> Result:
        errand = job.errand(self._backend.name)
        return self._result(errand, self.perform(errand.task))

    def judge(self, jobs: Sequence[Job], known: Reproduced) -> tuple[list[Result], Reproduced]:
        """The results, and what they add to the count that all of a backend's lanes keep."""
        self._reproduced = known.copy()
        # The sweep's operators take turns, but one's cases in a row find its code in the cache.
        order = sorted(range(len(jobs)), key=lambda n: jobs[n].operator * jobs[n].generated)
        results = dict(zip(order, self._in_rounds([jobs[n] for n in order]), strict=True))
        return [results[number] for number in range(len(jobs))], self._reproduced - known

    def _in_rounds(self, jobs: Sequence[Job]) -> list[Result]:
        results, errands, elements = [], [], 0
        for job in jobs:
            # A large case is cheaper to make in the worker than to copy there.
            errand = job.whole() if job in self._large else job.errand(self._backend.name)
            if errand.elements > _ELEMENTS_OF_A_LARGE_CASE:
                self._large.add(job)
            errands.append(errand)
            elements += errand.elements
            if elements > _ELEMENTS_PER_ROUND:
                results += self._round(errands)
                errands, elements = [], 0
        return results + self._round(errands)

    def _round(self, errands: Sequence[Errand]) -> list[Result]:
        answers = self._first_answers(errands)
        results = list(map(self._result, errands, answers))

        def confirm_alone(*numbers: int) -> None:
            again = self._fresh.perform([[errands[number].task] for number in numbers])
            for number, answer in zip(numbers, again, strict=True):
                results[number] = self._confirmed(errands[number], results[number], answer)

        deaths, familiar = [], []
        for number, (errand, first) in enumerate(zip(errands, results, strict=True)):
            if first.verdict not in FAILURES:
                continue
            # A death costs a worker wherever it runs, so it may as well run alone.
            if isinstance(answers[number], Death):
                deaths.append(number)
            elif errand.job.generated and self._reproduced[_kind(first)] >= _ALONE_PER_SYMPTOM:
                familiar.append(number)
            else:
                confirm_alone(number)
        confirm_alone(*deaths)
        again = self._second.perform([errands[number].task for number in familiar])
        for number, answer in zip(familiar, again, strict=True):
            if answer == answers[number]:
                continue
            if self._result(errands[number], answer).verdict is not results[number].verdict:
                confirm_alone(number)
        return results

    def _first_answers(self, errands: Sequence[Errand]) -> list[Any]:
        """Those that are likely to kill or bloat a worker run apart from the warm one."""
        apart = [errand.job in self._deadly or errand.job in self._large for errand in errands]
        usual, risky = (
            [errand.task for errand, flag in zip(errands, apart, strict=True) if flag is wanted]
            for wanted in (False, True)
        )
        performed = iter(self._main.perform(usual)), iter(self._fresh.perform([risky]))
        answers = [next(performed[flag]) for flag in apart]
        for errand, answer in zip(errands, answers, strict=True):
            if isinstance(answer, Death):
                self._deadly.add(errand.job)
        return answers

    def _confirmed(self, errand: Errand, first: Result, answer: Any) -> Result:
        """The verdict, given the answer of a second run, alone in a fresh worker."""
        alone = self._result(errand, answer)
        if alone.verdict is first.verdict:
            self._reproduced[_kind(first)] += 1
            return self._blame(errand, alone, answer)
        detail = (
            f"first {first.verdict} ({first.detail}), then {alone.verdict} alone in a fresh worker"
        )
        symptom = f"{first.verdict}, then {alone.verdict} alone"
        return replace(first, verdict=Verdict.FLAKY, detail=detail, symptom=symptom)

    def _blame(self, errand: Errand, result: Result, answer: Any) -> Result:
        """A death that TFLite brings about by itself is not the delegate's."""
        if not isinstance(answer, Death):
            return result
        if self._backend.name == BUILTIN:
            # Its kernels reject some models with a bare abort().
            is_rejection = answer.in_tflite and answer.signal == "SIGABRT"
        elif answer.stage is Stage.PREPARE and not answer.in_tflite:
            [control] = self._control.perform([errand.task])
            is_rejection = self._result(errand, control).stage == str(Stage.PREPARE)
        else:
            is_rejection = answer.in_tflite
        if not is_rejection:
            return result
        detail = f"TFLite itself cannot run it, whatever the delegate: {result.detail}"
        outcome = Outcome(Verdict.UNSUPPORTED, detail)
        return errand.job.result(result.backend, outcome, errand.case())

    def _result(self, errand: Errand, answer: Any) -> Result:
        if not isinstance(answer, Death):
            return errand.conclude(answer)
        last_words = native_log.essence(answer.log)
        outcome = Outcome(
            Verdict.CRASH if answer.signal else Verdict.TIMEOUT,
            f"the process {answer}{': ' * bool(last_words)}{last_words}",
            str(answer),
            str(answer.stage),
            answer.log,
        )
        result = errand.job.result(self._backend.name, outcome, errand.case())
        return replace(result, signal=answer.signal)

    def close(self) -> None:
        for slot in (self._main, self._second, self._fresh, self._control):
            slot.close()
        self._crew.close()


def _kind(failure: Result) -> tuple[str, str]:
    return failure.operator, failure.symptom
