"""Each path to `flaky`, on workers that answer by a script."""

from dataclasses import replace

import pytest

from delegate.backends.environment import Environment
from delegate.backends.place import Place
from delegate.backends.spec import BackendSpec
from delegate.check.verdict import Outcome
from delegate.engine.run.backend_runner import BackendRunner
from delegate.results.result import Verdict
from delegate.sources.generated import sweep
from delegate.workers.trace import Crash, Stage

JOB = next(iter(sweep.jobs(sweep.operators_named(["NEG"]))))


class Scripted:
    """`answer(job's number, how many jobs this process has run before)` is a verdict."""

    def __init__(self, answer):
        self.answer, self.done = answer, 0

    def perform(self, jobs):
        for job in jobs:
            verdict, self.done = self.answer(int(job.name), self.done), self.done + 1
            if verdict == "crash":
                self.close()
                yield Crash(Stage.INVOKE, "SIGSEGV", False, "")
            else:
                yield job.result("fake", Outcome(Verdict(verdict), symptom=verdict))

    def close(self):
        self.done = 0


def verdicts(first, elsewhere, count=6, generated=True):
    """The first worker answers `first` to everything."""
    runner = BackendRunner(
        BackendSpec("fake"), lambda backend: Scripted(elsewhere), Environment(), Place()
    )
    runner.main.answer = lambda number, before: first
    jobs = [replace(JOB, name=str(n), generated=generated) for n in range(count)]
    return [str(result.verdict) for result in runner.judge(jobs)]


@pytest.mark.parametrize("first", ["wrong", "error", "crash"])
@pytest.mark.parametrize("alone", ["pass", "fallback", "wrong", "error", "crash"])
def test_a_failure_stands_only_if_it_is_the_same_alone(first, alone):
    assert verdicts(first, lambda *_: alone, 1) == [first if alone == first else "flaky"]


@pytest.mark.parametrize("otherwise", ["pass", "error", "crash"])
def test_a_familiar_failure_that_the_second_worker_does_not_repeat_is_flaky(otherwise):
    found = verdicts("wrong", lambda number, before: otherwise if number == 4 else "wrong")
    assert found == [*["wrong"] * 4, "flaky", "wrong"]


def test_each_failure_gets_a_process_that_has_run_nothing():
    assert verdicts("wrong", lambda number, before: "wrong" if before else "pass") == ["flaky"] * 6


def test_a_case_from_a_file_always_runs_alone():
    def elsewhere(number, before):
        return "pass" if number == 5 and not before else "wrong"

    assert verdicts("wrong", elsewhere)[5] == "wrong"
    assert verdicts("wrong", elsewhere, generated=False)[5] == "flaky"
