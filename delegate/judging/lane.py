"""One backend's workers for one of the -j slots: running jobs, and making sure of failures."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from delegate.errors import InputError
from delegate.execution.backends import BUILTIN, Backend
from delegate.execution.session import Session
from delegate.execution.trace import Death, Stage
from delegate.execution.worker import Answer, LoadError, Worker
from delegate.judging import native_log
from delegate.judging.job import Job
from delegate.judging.trial import Outcome
from delegate.result import FAILURES, Result, Verdict

# Arm NN keeps every network that it has loaded, so a worker's memory only grows.
_CASES_PER_WORKER = 5000
# A sweep fails in thousands. After this many of a kind have failed again alone, the rest are
# run again in a second worker, and alone only if that disagrees.
_ALONE_PER_SYMPTOM = 3


class Slot:
    """A worker that is started when needed, and again after it died."""

    def __init__(self, start: Callable[[], Worker], retire: Callable[[Worker], None]) -> None:
        self._start = start
        self._retire = retire
        self._worker: Worker | None = None

    def perform(self, tasks: Sequence[Callable[[Session], Answer]]) -> list[Answer | Death]:
        answers: list[Answer | Death] = []
        while len(answers) < len(tasks):
            if self._worker is None or not self._worker.alive:
                self._worker = self._start()
            done, death = self._worker.perform(tasks[len(answers) :])
            answers += done
            if death and len(answers) < len(tasks):
                answers.append(death)
            if self._worker.performed >= _CASES_PER_WORKER:
                self.close()
        return answers

    def close(self) -> None:
        if self._worker:
            self._retire(self._worker)
            self._worker = None


class Lane:
    def __init__(self, backend: Backend, slot_for: Callable[[Backend], Slot]) -> None:
        self._backend = backend
        self._slot_for = slot_for
        self._main = slot_for(backend)
        self._second = slot_for(backend)
        self._control = slot_for(Backend(BUILTIN))
        self._reproduced: Counter[tuple[str, str]] = Counter()

    def perform(self, task: Callable[[Session], Answer]) -> Answer | Death:
        """Run any task, once."""
        return self._main.perform([task])[0]

    def attempt(self, job: Job) -> Result:
        """A job's first result, which nothing has confirmed."""
        return self._result(job, self.perform(job))

    def judge(self, jobs: Sequence[Job]) -> list[Result]:
        results = []
        for job, answer in zip(jobs, self._main.perform(jobs), strict=True):
            result = self._result(job, answer)
            results.append(self._confirm(job, result) if result.verdict in FAILURES else result)
        return results

    def _confirm(self, job: Job, first: Result) -> Result:
        kind = (first.operator, first.symptom)
        if job.generated and self._reproduced[kind] >= _ALONE_PER_SYMPTOM:
            answer = self._second.perform([job])[0]
            if self._result(job, answer).verdict is first.verdict:
                return self._blame(job, first, answer)
        fresh = self._slot_for(self._backend)
        answer = fresh.perform([job])[0]
        fresh.close()
        alone = self._result(job, answer)
        if alone.verdict is first.verdict:
            self._reproduced[kind] += 1
            return self._blame(job, alone, answer)
        detail = (
            f"first {first.verdict} ({first.detail}), then {alone.verdict} alone in a fresh worker"
        )
        symptom = f"{first.verdict}, then {alone.verdict} alone"
        return replace(first, verdict=Verdict.FLAKY, detail=detail, symptom=symptom)

    def _blame(self, job: Job, result: Result, answer: Result | Death) -> Result:
        """A death that TFLite brings about by itself is not the delegate's."""
        if not isinstance(answer, Death):
            return result
        if self._backend.name == BUILTIN:
            # Its kernels reject some models with a bare abort().
            is_rejection = answer.in_tflite and answer.signal == "SIGABRT"
        elif answer.stage is Stage.PREPARE and not answer.in_tflite:
            control = self._control.perform([job])[0]
            is_rejection = str(control.stage) == str(Stage.PREPARE)
        else:
            is_rejection = answer.in_tflite
        if not is_rejection:
            return result
        detail = f"TFLite itself cannot run it, whatever the delegate: {result.detail}"
        return job.result(result.backend, Outcome(Verdict.UNSUPPORTED, detail), job.case())

    def _result(self, job: Job, answer: Result | Death) -> Result:
        if not isinstance(answer, Death):
            return answer
        last_words = native_log.essence(answer.log)
        outcome = Outcome(
            Verdict.CRASH if answer.signal else Verdict.TIMEOUT,
            f"the process {answer}{': ' * bool(last_words)}{last_words}",
            str(answer),
            str(answer.stage),
            answer.log,
        )
        return replace(job.result(self._backend.name, outcome, job.case()), signal=answer.signal)

    def close(self) -> None:
        for slot in (self._main, self._second, self._control):
            slot.close()


def cannot_load(backend: Backend, error: LoadError) -> InputError:
    source = f" from {backend.library}" if backend.library else ""
    return InputError(f"cannot load {backend.name}{source}: {error}")
