"""A worker that runs nothing itself, and has copies of itself run the tasks.

A copy inherits its tasks and its trace, so it touches fewer pages than a worker that the host sets
up. A sweep may need thousands: two for each crash.
"""

import os
import select
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from delegate.execution import spool
from delegate.execution.forking import end, run_to_exit
from delegate.execution.session import Session
from delegate.execution.template import exit_as_a_program
from delegate.execution.trace import Death, Stage, describe_exit

Group: TypeAlias = Sequence[Callable[[Session], Any]]

_PIPE_BYTES = 2**16


def in_copies(
    groups: Sequence[Group], timeout: float, session: Session
) -> tuple[list[Any], list[Death]]:
    """An answer or a Death for each task, and the deaths at exit. No copy serves two groups."""
    answers, deaths_at_exit = [], []
    for tasks in groups:
        while tasks:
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
    pid = os.fork()
    if not pid:
        run_to_exit(_perform, tasks, session, theirs)
    os.close(theirs)
    written = bytearray()
    # The time limit starts again with each answer.
    while (in_time := select.select([ours], [], [], timeout)[0]) and (
        more := os.read(ours, _PIPE_BYTES)
    ):
        written += more
    code = end(pid, timeout if in_time else 0)
    os.close(ours)
    return spool.read(written), session.trace.death("" if code is None else describe_exit(code))


def _perform(tasks: Group, session: Session, pipe: int) -> None:
    with open(pipe, "wb", closefd=False) as file:
        spool.write((task(session) for task in tasks), file)
    session.trace.enter(Stage.EXIT)
    session.close()
    exit_as_a_program()
