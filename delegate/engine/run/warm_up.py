"""What the fork server does once, so that no worker has to."""

import numpy as np

from delegate.backends import runtimes
from delegate.backends.bench import open_bench
from delegate.backends.spec import PLAIN
from delegate.case import Case, Tensor
from delegate.engine.run.job import Job, given
from delegate.errors import InputError
from delegate.workers.trace import Trace, new_files


def smallest_job() -> Job:
    """A float32 ADD, which any backend should get through."""
    values = np.array([[1, 2, 3, 4], [0.5, -4, 8, 16], [1.5, -2, 11, 20]], np.float32)
    first, second, total = map(Tensor, values.reshape(3, 1, 2, 2, 1))
    return Job("doctor/add", "doctor", "add", "ADD", given(Case("ADD", [first, second], [total])))


def warm_up(runtime: str) -> str:
    """Import the runtime and run a job, with no delegate. Gives the runtime's version."""
    try:
        _, version = runtimes.load(runtime)
    except Exception as error:
        raise InputError(f"the runtime {runtime} does not load: {error}") from None
    state, log = new_files()
    with state, log, open_bench(runtime, PLAIN, Trace(state.fileno(), log.fileno())) as bench:
        smallest_job()(bench)
    return version
