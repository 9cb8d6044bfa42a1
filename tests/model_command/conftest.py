import contextlib
import tempfile
from pathlib import Path

import pytest

from delegate.engine.runner import Runner
from delegate.graph import reader
from delegate.runtime import backends
from delegate.sources import model_file
from delegate.sources.model_inputs import with_inputs
from delegate.sources.model_values import observe
from delegate.workers.nursery import Nursery
from tests.model_command import nets


@pytest.fixture
def keypoints(tmp_path):
    return nets.keypoints().save(tmp_path / "keypoints.tflite")


@pytest.fixture(scope="session")
def embedded_lanes():
    choice = backends.choose(backends.EMBEDDED, None, {})
    with (
        contextlib.closing(Nursery(None, ["delegate.sources.model_file"])) as nursery,
        Runner(nursery, choice, workers=1, timeout=60) as runner,
    ):
        runner.load(backends.EMBEDDED)
        yield {name: runner.lane(name) for name in backends.EMBEDDED}


@pytest.fixture
def jobs_of(embedded_lanes, tmp_path):
    def jobs(path, *inputs):
        graph = with_inputs(reader.read(path), inputs)
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        return model_file.jobs(observe(graph, embedded_lanes["builtin"], folder), path, inputs)

    return jobs


@pytest.fixture
def check(embedded_lanes, jobs_of):
    """A model's results, with the whole model's last. It spares a test the command's start-up."""
    return lambda path, *inputs, backend="builtin": embedded_lanes[backend].judge(
        jobs_of(path, *inputs)
    )
