"""What the benchmarks run in a process of its own. Each prints its figure last."""

import contextlib
import ctypes
import itertools
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from delegate.backends import choice as backends
from delegate.backends import runtimes
from delegate.cli import check
from delegate.cli.options import Options, started
from delegate.engine.evidence.requests import request_for
from delegate.reports import terminal
from delegate.reports.outputs import Outputs
from delegate.sources.generated import sweep
from delegate.workers.worker import TASKS_PER_PROCESS

_PR_SET_CHILD_SUBREAPER = 36


def passing(backend, ids_file, report):
    """The sweep's own pipeline, with its JSON report, on the cases that pass."""
    ids = set(Path(ids_file).read_text().split())
    operators = sweep.operators_named({case_id.split("/")[1] for case_id in ids})
    choice = backends.choose([backend], None, {})
    options = Options(choice, None, workers=1, timeout=60, outputs=Outputs(json=Path(report)))

    def source(_):
        return itertools.islice((job for job in sweep.jobs(operators) if job.id in ids), len(ids))

    with started(options, sweep.__name__) as server, check.checking(options, server) as run:
        check.run_jobs(options, source, *run)
    check.finish(options, run[1], lambda: terminal.show(run[1], grouped=True))


def floor(backend, ids_file):
    """Construct, allocate, feed and invoke prebuilt models, with one delegate and no checks."""
    tflite, _ = runtimes.load(runtimes.choose(None))
    [chosen] = backends.choose([backend], None, {}).backends
    resolver = tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    ids, seconds = Path(ids_file).read_text().split(), 0.0
    # A process for each share, as in the tool, since Arm NN keeps every network that it loads.
    for start in range(0, len(ids), TASKS_PER_PROCESS):
        jobs = map(sweep.job_for, ids[start : start + TASKS_PER_PROCESS])
        requests = (request_for(job.test().graph) for job in jobs)
        models = [(request.steps[0].model, request.invokes[0].inputs) for request in requests]
        read, write = os.pipe()
        if not os.fork():
            delegates = (
                [tflite.load_delegate(chosen.library, chosen.options)] if chosen.library else []
            )
            begun = time.perf_counter()
            for model, inputs in models:
                interpreter = tflite.Interpreter(
                    model_content=model,
                    experimental_delegates=delegates,
                    experimental_op_resolver_type=resolver,
                )
                interpreter.allocate_tensors()
                for index, data in inputs.items():
                    if data.size:
                        interpreter.set_tensor(index, data)
                interpreter.invoke()
            os.write(write, str(time.perf_counter() - begun).encode())
            os._exit(0)
        os.close(write)
        seconds += float(os.read(read, 64))
        os.close(read)
        os.wait()
    print(seconds / len(ids))


def peak(*command):
    """The largest resident set, in MB, of the command and of everything that it started."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode not in (0, 1):
        sys.exit("the sweep did not finish")
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)


if __name__ == "__main__":
    subjects = {subject.__name__: subject for subject in (passing, floor, peak)}
    subjects[sys.argv[1]](*sys.argv[2:])
