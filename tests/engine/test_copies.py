"""Copies of a worker: each is fresh, and a death or a hang costs only its own task."""

import ctypes
import functools
import os
import signal
import time

import pytest

from delegate.engine.trial import rehearsal
from delegate.runtime.backends import Backend
from delegate.runtime.model_run import ModelRun
from delegate.workers.crew import Crew, FreshWorkers, Slot
from delegate.workers.host import Host
from delegate.workers.nursery import Nursery
from delegate.workers.trace import Stage

TIMEOUT = 2


def count(session):
    """How many such tasks this process has performed."""
    session.counted = getattr(session, "counted", 0) + 1
    return session.counted


def crash(session):
    session.trace.enter(Stage.INVOKE)
    os.write(2, b"last words")
    signal.raise_signal(signal.SIGSEGV)


def hang(session):
    session.trace.enter(Stage.PREPARE)
    time.sleep(600)


def dawdle(session):
    time.sleep(TIMEOUT * 0.4)


def abort_at_exit(session):
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc.abort, None, None)


def larger_than_a_pipe(session):
    return bytes(2**20)


def parent(session):
    return os.getppid()


def built_ahead(session):
    return len(session._built_ahead)


class Bench:
    def __init__(self, library, runtime):
        backend = Backend("CpuRef", library, {"say": "applied"}, hide_opencl=True)
        self.crew = Crew(runtime, TIMEOUT, 60, rehearsal)
        Slot(self.crew, backend).probe(backend)
        assert self.crew.survives_a_fork(backend)
        self.fresh = FreshWorkers(self.crew, backend)

    def perform(self, groups):
        return self.fresh.perform(groups), self.crew.deaths_at_exit


@pytest.fixture
def perform(faulty_library):
    nursery = Nursery(None, [__name__])
    host = Host(nursery, functools.partial(Bench, str(faulty_library)))
    yield lambda *groups: host.ask(functools.partial(Bench.perform, groups=groups))
    host.close()
    nursery.close()


def test_each_group_starts_fresh(perform):
    assert perform([count, count], [], [count]) == ([1, 2, 1], [])
    assert perform([count, larger_than_a_pipe]) == ([1, bytes(2**20)], [])


def test_a_crash_costs_only_its_own_task(perform):
    (before, death, after, again), at_exit = perform([count, crash, count, crash])
    assert (before, after, at_exit) == (1, 1, [])
    assert (str(death), death.log) == ("died with SIGSEGV at invoke", "last words")
    assert again == death


def test_a_hang_costs_only_its_own_task(perform):
    (before, death, after), _ = perform([count, hang, count])
    assert (before, str(death), after) == (1, "hung at prepare", 1)


def test_the_time_limit_is_for_each_task(perform):
    assert perform([dawdle] * 3) == ([None] * 3, [])


def test_a_death_at_exit_blames_no_task(perform):
    answers, [death] = perform([abort_at_exit, count])
    assert (answers, str(death)) == ([None, 1], "died with SIGABRT at exit")


def test_no_task_is_blamed_when_the_worker_that_is_copied_has_died(perform):
    [original], _ = perform([parent])
    os.kill(original, signal.SIGKILL)
    assert perform([count, count], [count]) == ([1, 2, 1], [])


def test_each_copy_applies_the_delegate_to_an_interpreter_that_was_built_ahead(perform):
    run = rehearsal()
    (first, used, again, other), _ = perform([run, built_ahead, run], [run])
    assert (first.on_backend.delegated, first.on_backend.log) == (True, "applied")
    assert first.on_backend.outputs[0][0].tolist() == [2, 2, 2, 2]
    assert first == again == other
    [waiting], _ = perform([built_ahead])
    assert (used, waiting) == (0, 1)


def test_a_model_that_cannot_be_built_ahead_fails_in_its_copy(perform):
    (broken, sound), _ = perform([ModelRun(b"no flatbuffer at all", [])], [rehearsal()])
    assert broken.on_backend.failed_at is Stage.PREPARE
    assert broken.on_backend.message
    assert (sound.on_backend.failed_at, sound.on_backend.log) == (None, "applied")
