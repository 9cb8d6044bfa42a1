"""The checks of a library, on libraries that are compiled to be broken."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import time

import pytest

from delegate.doctor.check import NoAnswer, ask
from delegate.doctor.library import check_armnn, check_library, describe_release
from tests.doctor.support import compile_library, visit

# The checks fork, which is safe in the command: it has no threads yet, unlike pytest-xdist.
pytestmark = [
    pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
ENTRY_POINTS = "void tflite_plugin_create_delegate() {} void tflite_plugin_destroy_delegate() {}"
CALLER = f"void f(void); void g() {{ f(); }} {ENTRY_POINTS}"


def failure(library, timeout=30):
    *passed, last = check_library(str(library), timeout, named=True)
    assert all(check.status == "ok" for check in passed)
    assert last.status == "failed"
    assert last.remedy
    return last


def with_dependency(folder, *flags):
    """A delegate in a folder below its libarmnn, as Arm's archives have them."""
    armnn = compile_library(
        folder / "libarmnn.so.34.0", "void f() {}", "-Wl,-soname,libarmnn.so.34", *flags
    )
    return compile_library(folder / "delegate/libdelegate.so", CALLER, armnn), armnn


def test_sound_library(faulty_library):
    checks = check_library(str(faulty_library), 30, named=True)
    assert [check.status for check in checks] == ["ok"] * 3
    assert check_armnn(str(faulty_library), 30) == (None, "")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is not an ELF library (0 bytes)"),
        (lambda data: b"libarmnnDelegate.so.29.1", "is not an ELF library (24 bytes)"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data[: len(data) // 3], "cut short"),
        (lambda data: data[:16] + b"\x01\x00" + data[18:], "is not a shared library"),
        (lambda data: data[:18] + b"\xf3\x00" + data[20:], "is for EM_RISCV"),
        (lambda data: data.replace(b"libc.so.6\0", b"libc.so\0\0\0"), "Android or musl"),
    ],
)
def test_damaged_file(tmp_path, faulty_library, damage, cause):
    library = tmp_path / "libdamaged.so"
    library.write_bytes(damage(faulty_library.read_bytes()))
    assert cause in failure(library).detail


def test_wrong_elf_class(tmp_path):
    try:
        library = compile_library(tmp_path / "lib32.so", ENTRY_POINTS, "-m32", "-nostdlib")
    except subprocess.CalledProcessError:
        pytest.skip("needs a compiler that takes -m32")
    assert "ELF 32-bit, and this Python is for x86_64, ELF 64-bit" in failure(library).detail


def test_paths_that_lead_to_no_file(tmp_path):
    (tmp_path / "link.so").symlink_to("gone.so.1")
    assert "is a link to gone.so.1" in failure(tmp_path / "link.so").detail
    assert "does not exist" in failure(tmp_path / "gone.so").detail
    assert "is not a file" in failure(tmp_path).detail
    assert "not on the loader's path" in failure("libno-such-delegate.so").detail


def test_library_that_is_no_delegate():
    name = ctypes.util.find_library("m")
    checks = check_library(name, 30, named=True)
    assert checks[0].detail.startswith("/")
    assert (checks[-1].name, checks[-1].status) == ("entry points", "failed")
    assert "lacks tflite_plugin_create_delegate" in checks[-1].detail


def test_following_the_remedy_for_a_missing_link_works(tmp_path):
    library, _ = with_dependency(tmp_path / "Arm NN's")
    check = failure(library)
    assert check.detail.startswith("libarmnn.so.34 is missing, though there is")
    doctor = f'{check.remedy} && "$0" -m delegate doctor --backend builtin --delegate "$1"'
    done = subprocess.run(
        ["sh", "-c", doctor, sys.executable, library], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "ABI 34.0, release 24.11" in done.stdout


def test_dependency_nearby_or_of_another_version_or_gone(tmp_path):
    library, armnn = with_dependency(tmp_path)
    armnn = armnn.rename(tmp_path / "libarmnn.so.34")
    assert failure(library).remedy == f"export LD_LIBRARY_PATH={tmp_path}"
    armnn = armnn.rename(tmp_path / "libarmnn.so.32")
    assert "built against libarmnn.so.32" in failure(library).remedy
    armnn.unlink()
    assert failure(library).detail.startswith("libarmnn.so.34 is missing")


def test_bare_name_whose_dependency_is_too_old(cli, tmp_path):
    script = tmp_path / "versions"
    script.write_text("V_1.10 { f; };")
    library, armnn = with_dependency(tmp_path, f"-Wl,--version-script={script}")
    script.write_text("V_1.9 { f; };")
    old = compile_library(armnn.with_suffix(""), "void f() {}", f"-Wl,--version-script={script}")
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{library.parent}"}
    found = visit(cli("doctor", "--delegate", library.name, "--json", env=env))
    assert found.status == 2
    assert found["dependencies"]["detail"] == f"{old} is too old: it lacks V_1.10"


def test_undefined_symbol(tmp_path):
    library = compile_library(tmp_path / "libundefined.so", CALLER)
    assert "undefined symbol: f" in failure(library).detail


def test_library_that_crashes_while_loading(tmp_path):
    source = """#include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) void start() { fputs("last words", stderr); abort(); }"""
    check = failure(compile_library(tmp_path / "libcrash.so", source))
    assert "died with SIGABRT" in check.detail
    assert "last words" in check.detail


def test_hung_question_is_ended(tmp_path):
    def hang():
        (tmp_path / "pid").write_text(str(os.getpid()))
        time.sleep(600)

    with pytest.raises(NoAnswer, match="no answer in 1 s"):
        ask(1, hang)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("abi", "release"),
    [
        ("33.0.0", "release 23.08"),
        ("33", "release 23.08"),
        ("33.1.0", "a release after 23.08 and before 24.11"),
        ("22.0", "a release before 21.11"),
        ("100.0.0", "a release after 24.11"),
    ],
)
def test_release_is_never_guessed(abi, release):
    assert describe_release(abi) == release
