"""A worker that runs nothing itself, and has copies of itself run the tasks.

A copy inherits its tasks and its trace, so it touches fewer pages than a worker that the host sets
up. A sweep may need thousands: two for each crash.
"""

import ctypes
import itertools
import os
import select
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from delegate.runtime.model_run import ModelRun
from delegate.runtime.session import Session
from delegate.workers import spool
from delegate.workers.forking import end, run_to_exit
from delegate.workers.template import exit_as_a_program
from delegate.workers.trace import Death, Stage, describe_exit

Group: TypeAlias = Sequence[Callable[[Session], Any]]

# os.fork() also mends Python's locks and runs every module's hooks, a tenth of a copy's cost.
# A worker that is copied has one thread, so there is nothing to mend.
_c_fork = ctypes.PyDLL(None, use_errno=True).fork
_PIPE_BYTES = 2**16


def in_copies(
    groups: Sequence[Group], timeout: float, session: Session
) -> tuple[list[Any], list[Death]]:
    """An answer or a Death for each task, and the deaths at exit. No copy serves two groups."""
    answers, deaths_at_exit = [], []
    for tasks in groups:
        while tasks:
            # Only the first: each interpreter that waits makes the fork dearer.
            if isinstance(tasks[0], ModelRun):
                session.build_ahead(tasks[0].model)
            done, ending = _in_one_copy(tasks, timeout, session)
            if len(done) < len(tasks):
                done.append(ending)
            elif ending.signal != describe_exit(0):
                deaths_at_exit.append(ending)
            answers += done
            tasks = tasks[len(done) :]
    return answers, deaths_at_exit


def _in_one_copy(tasks: Group, timeout: float, session: Session) -> tuple[list[Any], Death]:
    session.trace.enter(Stage.CHECK)
    ours, theirs = os.pipe()
    pid = _c_fork()
    if not pid:
        run_to_exit(_perform, tasks, session, theirs)
    os.close(theirs)
    if pid < 0:
        raise OSError(ctypes.get_errno(), "cannot fork")
    written = bytearray()
    # The time limit starts again with each answer.
    while (in_time := select.select([ours], [], [], timeout)[0]) and (
        more := os.read(ours, _PIPE_BYTES)
    ):
        written += more
    # A copy never closes its pipe, so at the pipe's end it is all but gone.
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) if in_time else end(pid, 0)
    os.close(ours)
    answers = spool.read(written) if written else []
    return answers, session.trace.death("" if code is None else describe_exit(code))


def _perform(tasks: Group, session: Session, pipe: int) -> None:
    first = tasks[0](session)  # Most copies die here, so nothing is set up beforehand.
    with open(pipe, "wb", closefd=False) as file:
        spool.write(itertools.chain([first], (task(session) for task in tasks[1:])), file)
    session.trace.enter(Stage.EXIT)
    session.close()
    exit_as_a_program()
