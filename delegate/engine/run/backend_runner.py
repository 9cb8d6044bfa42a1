"""Running jobs on one backend's workers, and making sure of the failures."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from delegate.backends.bench import Bench
from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.check import verdict
from delegate.check.decide import settle
from delegate.check.test import Test
from delegate.engine.run.job import Job, given
from delegate.engine.run.warm_up import smallest_job
from delegate.errors import BackendHangs, InputError, InternalError, LoadError
from delegate.results.reasons import Reason
from delegate.results.result import FAILURES, Result, Verdict
from delegate.workers.trace import Crash, Stage
from delegate.workers.worker import Answer, Worker

# A sweep fails in thousands. After this many of a kind have failed again alone, the rest are
# run again in a second worker, and alone only if that disagrees.
_ALONE_PER_SYMPTOM = 3
_TIMEOUTS_BETWEEN_CHECKS = 3

Task: TypeAlias = Callable[[Bench], Result]
TaskFor: TypeAlias = Callable[[Job], Task]


def cannot_load(backend: BackendSpec, error: LoadError) -> LoadError:
    source = f" from {backend.library}" if backend.library else ""
    cause = error.cause.removeprefix(f"{backend.library}: ")
    message = f"cannot load {backend.name}{source}: {cause}"
    return LoadError(
        message,
        cause=cause,
        remedy=error.remedy,
        absent=error.absent,
        whole_library=error.whole_library,
    )


class BackendRunner:
    """For one thread. Its workers start on first use. Close it when done."""

    def __init__(
        self,
        backend: BackendSpec,
        new_worker: Callable[[BackendSpec], Worker[Bench]],
        environment: Environment,
    ) -> None:
        self.backend = backend
        self.environment = environment
        self.main = new_worker(backend)
        self.second = new_worker(backend)
        self._fresh = new_worker(backend)
        self._control = new_worker(backend.control)
        # How many failures have failed again alone, by operator and symptom.
        self._confirmed: Counter[tuple[str, str]] = Counter()
        self._timeouts = 0

    def perform(self, task: Callable[[Bench], Answer]) -> Answer | Crash:
        """Run any task, once."""
        [answer] = self._answers(self.main, [task])
        return answer

    def attempt(self, job: Job) -> Result:
        """A job's first result, which nothing has confirmed."""
        return self._result(job, self.perform(replace(job, review=None)))

    def judge(self, jobs: Sequence[Job]) -> list[Result]:
        """The confirmed results, in the jobs' order."""
        return [result for _, result in sorted(self.results(jobs), key=lambda pair: pair[0])]

    def results(
        self, jobs: Sequence[Job], task_for: TaskFor = lambda job: job
    ) -> Iterator[tuple[int, Result]]:
        """Each job's place and final result, as soon as it is known."""
        tasks = [task_for(replace(job, review=None) if job.review else job) for job in jobs]
        unreviewed = []
        try:
            for n, result in self._confirmed_results(jobs, tasks):
                if review := jobs[n].review:
                    unreviewed.append((n, review, result))  # The workers are still busy.
                else:
                    yield n, result
        except InputError:
            yield from ((n, result) for n, _, result in unreviewed if result.verdict in FAILURES)
            raise
        for n, review, result in unreviewed:
            yield n, review(result, self)

    def _confirmed_results(
        self, jobs: Sequence[Job], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        unconfirmed: dict[int, Result] = {}

        def confirm(n: int) -> tuple[int, Result]:
            result = self._confirm(jobs[n], tasks[n], unconfirmed[n])
            del unconfirmed[n]
            return n, result

        # The sweep's operators take turns, but one's cases in a row find its code in the cache.
        order = sorted(range(len(jobs)), key=lambda n: jobs[n].operator * jobs[n].generated)
        answers = self._answers(self.main, [tasks[n] for n in order])
        try:
            for n, answer in zip(order, answers, strict=True):
                if (result := self._result(jobs[n], answer)).verdict not in FAILURES:
                    yield n, result
                    continue
                unconfirmed[n] = result
                if isinstance(answer, Crash):  # Its worker is gone, so nothing else is running.
                    yield confirm(n)
                if result.verdict is Verdict.TIMEOUT:
                    self._stop_if_everything_hangs()
            for n in list(unconfirmed):
                if not self._is_familiar(jobs[n], unconfirmed[n]):
                    yield confirm(n)
            again = list(self._answers(self.second, [tasks[n] for n in unconfirmed]))
            for n, answer in zip(list(unconfirmed), again, strict=True):
                agrees = isinstance(answer, Result) and answer.verdict is unconfirmed[n].verdict
                yield (n, unconfirmed.pop(n)) if agrees else confirm(n)
        except LoadError:
            for n, result in unconfirmed.items():
                yield n, settle.unconfirmed(result)
            raise

    def _stop_if_everything_hangs(self) -> None:
        self._timeouts += 1
        if self._timeouts % _TIMEOUTS_BETWEEN_CHECKS:
            return
        with contextlib.closing(self._fresh):
            [answer] = self._answers(self._fresh, [smallest_job()])
        if isinstance(answer, Crash) and not answer.signal:
            raise BackendHangs(
                f"stopped early: {self.backend.name} hangs on every case, even on a float32 ADD "
                "of four elements; reset the device or, if it is only slow, raise --timeout"
            )

    def _is_familiar(self, job: Job, failure: Result) -> bool:
        return (
            job.generated and self._confirmed[job.operator, failure.symptom] >= _ALONE_PER_SYMPTOM
        )

    def _confirm(self, job: Job, task: Task, first: Result) -> Result:
        """Run a failure again, alone in a fresh worker."""
        with contextlib.closing(self._fresh):
            [again] = self._answers(self._fresh, [task])
        if isinstance(again, Crash) and _is_ours(again):
            raise InternalError(f"{job.id}: in delegate-check's own code, the process {again}")
        if (alone := settle.confirmed(first, self._result(job, again))).verdict is Verdict.FLAKY:
            return alone
        self._confirmed[job.operator, first.symptom] += 1
        return self._blame(job, again) if isinstance(again, Crash) else alone

    def _blame(self, job: Job, crash: Crash) -> Result:
        if crash.signal and (result := self._without_looking_inside(job, crash)):
            return result
        control = None
        if crash.stage is Stage.PREPARE and not crash.in_tflite:  # TFLite's own runs then too.
            [answer] = self._control.perform([replace(job, review=None)])
            control = answer if isinstance(answer, Crash) else None
        outcome = verdict.blamed(crash, on_builtin=self.backend.is_plain, control=control)
        return self._crash_result(job, crash, outcome)

    def _without_looking_inside(self, job: Job, crash: Crash) -> Result | None:
        """A user's model is not to blame for a crash that needs its inner tensors as outputs."""
        test = None if crash.stage in (Stage.LOAD, Stage.MAKE) else job.recipe()
        if not isinstance(test, Test) or not test.private or test.graph.is_one_node:
            return None
        remark = Reason.DIED_WHEN_EXPOSED.note(*verdict.crashed(replace(crash, log="")).notes)
        parts = [p._replace(test=replace(p.test, check_intermediates=False)) for p in test.parts]
        closed = replace(test, check_intermediates=False, remark=remark, parts=parts)
        with contextlib.closing(self._fresh):
            [answer] = self._answers(self._fresh, [replace(job, recipe=given(closed), review=None)])
        return answer if isinstance(answer, Result) else None

    def _result(self, job: Job, answer: Result | Crash) -> Result:
        if isinstance(answer, Result):
            return answer
        return self._crash_result(job, answer, verdict.crashed(answer))

    def _crash_result(self, job: Job, crash: Crash, outcome: verdict.Outcome) -> Result:
        made = None if crash.stage in (Stage.LOAD, Stage.MAKE) else job.recipe()
        return job.result(self.backend.name, outcome, made)

    def _answers(
        self, worker: Worker[Bench], tasks: Sequence[Callable[[Bench], Answer]]
    ) -> Iterator[Answer | Crash]:
        try:
            yield from worker.perform(tasks)
        except LoadError as error:
            raise cannot_load(self.backend, error) from None

    def close(self) -> None:
        for worker in (self.main, self.second, self._control):
            worker.close()


def _is_ours(crash: Crash) -> bool:
    """No delegate had seen the test, or the kernel ended our own code for want of memory."""
    if crash.stage is Stage.MAKE:
        return bool(crash.signal)
    return crash.stage is Stage.CHECK and crash.signal == "SIGKILL"
