import tempfile
from pathlib import Path

import pytest

from delegate.engine.runner import Runner
from delegate.engine.start import fork_server
from delegate.graph import reader
from delegate.runtime import backends
from delegate.sources import model_file
from delegate.sources.model_inputs import with_inputs
from delegate.sources.model_values import observe
from tests.model_command import nets


@pytest.fixture
def keypoints(tmp_path):
    return nets.keypoints().save(tmp_path / "keypoints.tflite")


@pytest.fixture(scope="session")
def embedded():
    choice = backends.choose(backends.EMBEDDED, None, {})
    with Runner(fork_server(None, model_file.__name__), choice, workers=1, timeout=60) as runner:
        runner.load(backends.EMBEDDED)
        yield {name: runner.on(name) for name in backends.EMBEDDED}


@pytest.fixture
def jobs_of(embedded, tmp_path):
    def jobs(path, *inputs):
        graph = with_inputs(reader.read(path), inputs)
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        return model_file.jobs(observe(graph, embedded["builtin"], folder), path, inputs)

    return jobs


@pytest.fixture
def check(embedded, jobs_of):
    """A model's results, with the whole model's last. It spares a test the command's start-up."""
    return lambda path, *inputs, backend="builtin": embedded[backend].judge(jobs_of(path, *inputs))
