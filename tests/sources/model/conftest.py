import contextlib

import numpy as np
import pytest

from delegate.backends import choice as backends
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.sources.model import model_file
from delegate.sources.model.bundles import ModelFile
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_file import Model
from tests.sources.model import nets
from tests.sources.model.planting import Bench


@pytest.fixture
def keypoints(tmp_path):
    return nets.keypoints().save(tmp_path / "keypoints.tflite")


@pytest.fixture(scope="session")
def runner():
    choice = backends.choose(("builtin", "XNNPACK"), None, {})
    with Runner(fork_server(None, model_file.__name__), choice, workers=1, timeout=60) as runner:
        runner.load(("builtin", "XNNPACK"))
        yield runner


@pytest.fixture(scope="session")
def embedded(runner):
    return {name: runner.on(name) for name in ("builtin", "XNNPACK")}


@pytest.fixture(scope="session")
def npu(npu_library):
    """The arguments that choose a delegate for compiled models."""
    arguments = ["--backend", "external", "--delegate", npu_library, "--delegate-options"]
    return lambda fault="none": [*arguments, f"fault:{fault}"]


@pytest.fixture
def jobs_of(runner):
    with contextlib.ExitStack() as resources:

        def plain_jobs(path, *inputs):
            jobs = Model(ModelFile(path, path), Feeding(inputs), resources).jobs(runner, resources)
            return [job for job in jobs if not job.scenario]

        yield plain_jobs


@pytest.fixture
def check(embedded, jobs_of):
    """A model's results, with the whole model's last. It spares a test the command's start-up."""
    return lambda path, *inputs, backend="builtin": embedded[backend].judge(jobs_of(path, *inputs))


@pytest.fixture(scope="session")
def bench(faulty_library):
    with contextlib.closing(Bench(faulty_library)) as bench:
        yield bench


@pytest.fixture
def jobs(bench, tmp_path):
    """The jobs of a net, for the bench."""

    def of(net, *inputs, outputs=None):
        for number, values in enumerate(inputs):
            np.save(tmp_path / f"{number}.npy", values)
        paths = [tmp_path / f"{number}.npy" for number in range(len(inputs))]
        return bench.jobs(net.save(tmp_path / "m.tflite", outputs), *paths)

    return of
