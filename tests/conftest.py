import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from delegate.backends import runtimes
from tests.board.boards import Board, wait_until
from tests.support import ROOT, Run, compiled_delegate

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Left out, not skipped: a skip is a failure where Arm NN is required."""
    here = {
        "accelerated": platform.machine() == "aarch64",
        "x86": platform.machine() == "x86_64",
        "litert": "litert" in runtimes.installed(),
    }

    def applies(item):
        return all(here.get(marker.name, True) for marker in item.iter_markers())

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where Arm NN is meant to be, a test that skips has shown nothing."""
    report = yield
    required = os.environ.get("DELEGATE_CHECK_REQUIRE_ARMNN") and item.get_closest_marker("armnn")
    if required and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"skipped where Arm NN is required: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _armnn_only_where_marked(request, monkeypatch):
    if not request.node.get_closest_marker("armnn"):
        monkeypatch.delenv("ARMNN_DELEGATE", raising=False)
    elif not os.environ.get("ARMNN_DELEGATE"):
        pytest.skip("needs Arm NN's delegate: set ARMNN_DELEGATE, or use docker/cross-test")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's case files and models."""
    if not os.environ.get("DELEGATE_CHECK_SHARED"):
        pytest.skip("needs other people's test data: set DELEGATE_CHECK_SHARED")
    return Path(os.environ["DELEGATE_CHECK_SHARED"])


@pytest.fixture(scope="session")
def converted():
    """The folder that tests/language/convert.py has written."""
    if not os.environ.get("DELEGATE_CHECK_CONVERTED"):
        pytest.skip("needs the models of tests/language/convert.py: set DELEGATE_CHECK_CONVERTED")
    return Path(os.environ["DELEGATE_CHECK_CONVERTED"])


@pytest.fixture(scope="session")
def faulty_library(tmp_path_factory):
    return compiled_delegate("faulty_delegate", tmp_path_factory.mktemp("faulty"))


@pytest.fixture
def faulty(faulty_library):
    """The arguments that choose the fault-injecting delegate, with these options."""

    def arguments(fault="none", **options):
        text = ";".join(f"{key}:{value}" for key, value in {"fault": fault, **options}.items())
        return ["--backend", "external", "--delegate", faulty_library, "--delegate-options", text]

    return arguments


@pytest.fixture(scope="session")
def life_library(tmp_path_factory):
    return compiled_delegate("life", tmp_path_factory.mktemp("life"))


@pytest.fixture(scope="session")
def npu_library(tmp_path_factory):
    return compiled_delegate("npu", tmp_path_factory.mktemp("npu"))


@pytest.fixture
def new_board(tmp_path):
    """Starts a board of this architecture, which must be clean when the test ends."""
    if not (roots := os.environ.get("DELEGATE_CHECK_BOARDS")):
        pytest.skip("needs the boards of .ci/make-boards: set DELEGATE_CHECK_BOARDS")
    started = []

    def start(architecture="amd64", kind=Board, **more):
        folder = tmp_path / f"board{len(started)}"
        started.append(kind(Path(roots, architecture), folder, **more).start())
        return started[-1]

    yield start
    try:
        wait_until(lambda: all(board.is_clean() for board in started), 5)
    finally:
        for board in started:
            board.stop()


@pytest.fixture
def cli(tmp_path):
    """Runs the command in `tmp_path`. With `report`, its JSON report is read too."""

    def run(*arguments, report=False, env=None, timeout=600):
        path = tmp_path / "cli-report.json"
        path.unlink(missing_ok=True)
        words = [*arguments, *(["--json", path] if report else [])]
        done = subprocess.run(
            [sys.executable, "-m", "delegate", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])} | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        document = json.loads(path.read_text("utf-8")) if path.exists() else None
        return Run(done.returncode, done.stdout, done.stderr, document)

    return run
