"""Which runtime is taken, and how to get one."""

import os
import sys

import pytest

from delegate.backends import runtimes
from delegate.doctor.wheels import Python, steps
from tests.doctor.support import visit
from tests.support import ROOT


@pytest.fixture
def vendors(tmp_path):
    """A tflite_runtime outside this environment. It works with this NumPy, which may be 2."""
    if runtimes.installed() != ["litert"] or runtimes.locate("litert").is_the_systems:
        pytest.skip("needs a virtual environment with LiteRT alone")
    package = tmp_path / "system" / "tflite_runtime"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("__version__ = '2.19.0'")
    (package / "interpreter.py").write_text("from ai_edge_litert.interpreter import *")
    return package, {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path, str(package.parent)])}


def test_doctor_warns_of_a_runtime_that_is_not_the_systems(cli, vendors):
    package, env = vendors
    check = visit(cli("doctor", "--backend", "builtin", "--json", env=env))["runtime"]
    assert check["status"] == "warning"
    assert f"not the system's tflite-runtime in {package}" in check["detail"]
    assert "--runtime tflite-runtime" in check["remedy"]


def test_a_runtime_is_judged_by_trying_it(cli, vendors):
    package, env = vendors
    arguments = ["--backend", "builtin", "--runtime", "tflite-runtime", "--json"]
    found = visit(cli("doctor", *arguments, env=env))
    assert found.statuses("runtime", "builtin") == ["ok", "ok"]
    assert found["runtime"]["detail"].startswith(f"tflite-runtime 2.19.0 in {package}\n")


def test_a_virtual_environment_does_not_hide_the_systems_runtime(vendors, monkeypatch):
    package, _ = vendors
    monkeypatch.setattr("site.getsitepackages", lambda prefixes: [str(package.parent)])
    why, remedy = runtimes.doubt("litert", named=True)
    assert str(package) in why
    assert "tools/install" in remedy
    assert "--runtime" not in remedy


def test_two_runtimes_of_the_system_need_a_choice(vendors, monkeypatch):
    monkeypatch.syspath_prepend(vendors[0].parent)
    monkeypatch.setattr(sys, "base_prefix", sys.prefix)
    assert "--runtime tflite-runtime" in runtimes.doubt("litert", named=False)[1]
    assert runtimes.doubt("litert", named=True) is None


@pytest.mark.parametrize(
    ("python", "named", "step", "uses_pip"),
    [
        (Python((3, 13), "aarch64", 64, True), None, "pip install ai-edge-litert", True),
        (Python((3, 11), "aarch64", 64, True), "tflite-runtime", "'numpy<2'", True),
        (Python((3, 12), "aarch64", 64, True), "tflite-runtime", "use Python 3.11", False),
        (Python((3, 11), "aarch64", 32, True), None, "32-bit system with a 64-bit kernel", False),
        (Python((3, 11), "armv7l", 32, True), None, "python3-numpy", False),
        (Python((3, 11), "armv7l", 32, True), "litert", "no wheel for 32-bit Arm", False),
        (Python((3, 12), "aarch64", 32, True), None, "Python 3.11 or a 64-bit system", False),
        (Python((3, 12), "aarch64", 64, False), None, "your vendor's", False),
    ],
)
def test_pip_is_advised_only_where_it_has_a_wheel(python, named, step, uses_pip):
    assert step in steps(python, named)
    assert ("pip install" in steps(python, named)) == uses_pip


def test_every_report_says_which_runtime_was_taken(cli, vendors, tmp_path):
    package, env = vendors
    arguments = ["--backend", "builtin", "--id", "armnn/ADD_FP32", "--junit", "a.xml"]
    run = cli(*arguments, env=env, report=True)
    facts, taken = run.report["environment"], runtimes.locate("litert").folder
    assert facts["runtime_path"] == str(taken)
    assert facts["other_runtimes"] == [f"tflite-runtime in {package}"]
    for text in (run.out, (tmp_path / "a.xml").read_text()):
        assert f"the runtime is litert in {taken}, not the system" in text
