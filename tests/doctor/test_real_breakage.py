"""Real packages and Arm NN's real delegate. .ci/doctor-on-real-breakage provides them."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from tests.doctor.support import visit
from tests.support import ROOT, Run


def provided(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs ${variable}: see .ci/doctor-on-real-breakage")
    return Path(os.environ[variable])


def built_delegate(arch):
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86 host")
    return provided("DELEGATE_CHECK_BUILT_DELEGATES") / arch / "libarmnnDelegate.so"


@pytest.mark.parametrize("by_search", [False, True])
def test_arm64_library_on_x86(cli, by_search):
    library = built_delegate("arm64")
    name = library.name if by_search else library
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    found = visit(cli("doctor", "--delegate", name, "--json", env=env))
    assert found.status == 2
    assert f"{library} is for aarch64, ELF 64-bit" in found["delegate"]["detail"]
    assert "x86_64" in found["delegate"]["remedy"]
    assert found.statuses("builtin", "CpuRef") == ["ok", "unchecked"]


def test_missing_libarmnn_and_old_c_library_are_both_named(cli):
    library = built_delegate("amd64")
    glibc = platform.libc_ver()[1]
    if int(glibc.split(".")[1]) >= 38:
        pytest.skip("needs a host older than the image, such as Debian 12")
    found = visit(cli("doctor", "--delegate", library, "--json"))
    assert found.status == 2
    causes = found["dependencies"]["detail"].splitlines()
    assert "libarmnn.so.33 is missing" in causes
    assert f"the C library, glibc {glibc}, is too old: it lacks GLIBC_2.38" in causes


def test_tflite_runtime_with_numpy_2():
    python = provided("DELEGATE_CHECK_NUMPY2_PYTHON")
    done = subprocess.run(
        [python, "-m", "delegate", "doctor", "--json"], cwd=ROOT, capture_output=True, text=True
    )
    found = visit(Run(done.returncode, done.stdout, done.stderr, None))
    assert (found.status, done.stderr) == (2, "")
    assert found["numpy"]["detail"].startswith("2.")
    assert "tflite-runtime does not load: it needs NumPy 1" in found["runtime"]["detail"]
    assert found["runtime"]["remedy"] == f"{python} -m pip install 'numpy<2'"
    assert found.statuses("runtime", "builtin") == ["failed", "unchecked"]
