"""Running jobs on one backend's workers, and making sure of the failures."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from delegate.backends.bench import Bench
from delegate.backends.environment import Environment
from delegate.backends.place import Place
from delegate.backends.spec import BackendSpec
from delegate.check import verdict
from delegate.check.decide import settle
from delegate.check.test import Test
from delegate.engine.run import scenarios
from delegate.engine.run.job import Job, given
from delegate.engine.run.warm_up import smallest_job
from delegate.errors import BackendHangs, InputError, InternalError, LoadError
from delegate.results.reasons import Reason
from delegate.results.result import FAILURES, Result, Verdict
from delegate.workers.trace import Crash, Crashed, Stage
from delegate.workers.worker import Answer, Worker

# A sweep fails in thousands. After this many of a kind have failed again alone, the rest are
# run again in a second worker, and alone only if that disagrees.
_ALONE_PER_SYMPTOM = 3
_TIMEOUTS_BETWEEN_CHECKS = 3
# How often a task that runs alone may lose the board, before that is its result.
_LOSSES = 2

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
        place: Place,
    ) -> None:
        self.backend, self.environment, self.place = backend, environment, place
        self._new_worker = new_worker
        self._on_threads: dict[int, BackendRunner] = {}
        # Wraps each job that is run, also on behalf of another.
        self.task_for: TaskFor = lambda job: job
        self.main = new_worker(backend)
        self.second = new_worker(backend)
        self._fresh = new_worker(backend)
        self._control = new_worker(backend.control)
        # How many failures have failed again alone, by operator and symptom.
        self._confirmed: Counter[tuple[str, str]] = Counter()
        self._timeouts = 0

    def variant(self, backend: BackendSpec) -> "BackendRunner":
        """For this backend with other options. Close it."""
        runner = BackendRunner(backend, self._new_worker, self.environment, self.place)
        runner.task_for = self.task_for
        return runner

    def on_threads(self, count: int) -> "BackendRunner":
        if count not in self._on_threads:
            self._on_threads[count] = self.variant(self.backend.with_threads(count))
        return self._on_threads[count]

    def perform(self, task: Callable[[Bench], Answer]) -> Answer | Crash:
        """Run any task, once."""
        [answer] = self._answers(self.main, [task])
        return answer

    def attempt(self, job: Job) -> Result:
        """A job's first result, which nothing has confirmed."""
        if job.scenario:
            return scenarios.result_of(job, self)
        return self._result(job, self.perform(replace(job, review=None)))

    def judge(self, jobs: Sequence[Job]) -> list[Result]:
        """The confirmed results, in the jobs' order."""
        return [result for _, result in sorted(self.results(jobs), key=lambda pair: pair[0])]

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Result]]:
        """Each job's place and final result, as soon as it is known."""
        places = [n for n, job in enumerate(jobs) if not job.scenario]
        plain = [replace(jobs[n], review=None) if jobs[n].review else jobs[n] for n in places]
        unreviewed = []
        try:
            for n, result in self._confirmed_results(plain, list(map(self.task_for, plain))):
                if review := jobs[places[n]].review:
                    unreviewed.append((places[n], review, result))  # The workers are still busy.
                else:
                    yield places[n], result
        except InputError:
            yield from ((n, result) for n, _, result in unreviewed if result.verdict in FAILURES)
            raise
        for n, review, result in unreviewed:
            yield n, review(result, self)
        yield from (
            (n, scenarios.result_of(job, self)) for n, job in enumerate(jobs) if job.scenario
        )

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
                result = self._result(jobs[n], answer)
                if result.verdict not in FAILURES or result.reason is Reason.TOOK_THE_BOARD_DOWN:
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
            [answer] = self._answers(self._control, [job])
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
            done = 0
            for answer in worker.perform(tasks):
                if isinstance(answer, Crash) and answer.lost:
                    break
                done += 1
                yield answer
            # Then one at a time, so that the next loss is of the task that was running.
            for task in tasks[done:]:
                yield self._despite_losses(worker, task)
        except LoadError as error:
            raise cannot_load(self.backend, error) from None
        except Crashed as lost:
            raise InputError(f"the board's agent keeps ending: {lost.crash.log}") from None

    def _despite_losses(
        self, worker: Worker[Bench], task: Callable[[Bench], Answer]
    ) -> Answer | Crash:
        for _ in range(_LOSSES):
            self.place.recover()
            [answer] = worker.perform([task])
            if not (isinstance(answer, Crash) and answer.lost):
                return answer
        self.place.recover()
        worker.start()  # If even that fails, the task is not to blame.
        return answer

    def close(self) -> None:
        for runner in self._on_threads.values():
            runner.close()
        for worker in (self.main, self.second, self._control):
            worker.close()


def _is_ours(crash: Crash) -> bool:
    """No delegate had seen the test, or the kernel ended our own code for want of memory."""
    if crash.stage is Stage.MAKE:
        return bool(crash.signal)
    return crash.stage is Stage.CHECK and crash.signal == "SIGKILL"
