import json
import os
import shutil
import sys

import pytest

from delegate.backends import runtimes
from tests.doctor.support import compile_library, visit
from tests.support import ROOT


def shadowing(tmp_path, package, source):
    """An environment in which importing `package` runs `source`."""
    (tmp_path / "shadow" / package).mkdir(parents=True)
    (tmp_path / "shadow" / package / "__init__.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path / "shadow"), str(ROOT), *sys.path])}


def test_text_and_json_file_of_a_working_delegate(cli, faulty):
    run = cli("doctor", *faulty(), report=True)
    assert run.status == 0
    assert "a float32 ADD was delegated, and is right" in run.out
    assert run.out.endswith("OK: working backends: external\n")
    assert run.report["environment"]["options"] == {"fault": "none"}
    assert {check["name"]: check["status"] for check in run.report["checks"]}["external"] == "ok"


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("decline", 1, "was not delegated"),
        ("wrong_value", 1, "wrong on a float32 ADD"),
        ("crash_invoke", 1, "SIGSEGV at invoke"),
        ("crash_prepare", 1, "probably an ABI mismatch"),
        ("crash_load", 2, "SIGSEGV at load"),
        ("crash_exit", 1, "SIGABRT at exit"),
    ],
)
def test_faulty_backend(cli, faulty, fault, status, cause):
    found = visit(cli("doctor", *faulty(fault), "--json"))
    assert found.status == status
    assert found["external"]["status"] == "failed"
    assert cause in found["external"]["detail"]


@pytest.mark.parametrize(("code", "taken"), [(9, "an int8"), (3, "a uint8")])
def test_a_delegate_that_takes_one_quantised_type_is_healthy(cli, faulty, code, taken):
    found = visit(cli("doctor", *faulty("decline", but_type=code), "--json"))
    assert (found.status, found["external"]["status"]) == (0, "ok")
    assert found["external"]["detail"].startswith(f"{taken} ADD was delegated, and is right")


@pytest.mark.parametrize(("fault", "status"), [("decline", 1), ("crash_load", 2)])
def test_delegate_named_without_a_backend(cli, faulty_library, fault, status):
    env = {"ARMNN_DELEGATE": str(faulty_library)}
    found = visit(cli("doctor", "--delegate-options", f"fault:{fault}", "--json", env=env))
    assert found.status == status
    assert found.statuses("builtin", "external") == ["ok", "failed"]


@pytest.mark.parametrize(("arguments", "status"), [([], 0), (["--backend", "CpuRef"], 2)])
def test_broken_library_counts_only_if_something_was_named(cli, tmp_path, arguments, status):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libarmnnDelegate.so").write_text("no library" * 20)
    found = visit(cli("doctor", *arguments, "--json", env={"LD_LIBRARY_PATH": f"{tmp_path}/lib"}))
    assert found.status == status
    assert found.statuses("delegate", "CpuRef") == ["failed", "unchecked"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ImportError('libopenblas.so.0 is missing')", "libopenblas.so.0 is missing"),
        ("import signal; signal.raise_signal(signal.SIGILL)", "died with SIGILL"),
    ],
)
def test_broken_numpy_leaves_the_other_checks(cli, tmp_path, faulty, source, cause):
    found = visit(cli("doctor", *faulty(), "--json", env=shadowing(tmp_path, "numpy", source)))
    assert found.status == 2
    assert cause in found["numpy"]["detail"]
    assert found.statuses("runtime", "entry points", "external") == ["unchecked", "ok", "unchecked"]


def test_runtime_that_kills_its_process(cli, tmp_path):
    runtime = runtimes.choose(None)
    package = runtimes.RUNTIMES[runtime][1].partition(".")[0]
    env = shadowing(tmp_path, package, "import os; os.abort()")
    found = visit(cli("doctor", "--runtime", runtime, "--json", env=env))
    assert found.status == 2
    assert f"{runtime} does not load: the process died with SIGABRT" in found["runtime"]["detail"]


def test_broken_default_runtime_gives_way_to_one_that_works(cli, tmp_path):
    others = [name for name in runtimes.installed() if name != "litert"]
    if not others:
        pytest.skip("needs a runtime other than LiteRT")
    env = shadowing(tmp_path, "ai_edge_litert", "raise ImportError('broken')")
    found = visit(cli("doctor", "--backend", "builtin", "--json", env=env))
    assert (found.status, found.statuses("runtime", "builtin")) == (0, ["warning", "ok"])
    assert f"give --runtime {others[0]}" in found["runtime"]["remedy"]


def test_missing_dependency_of_the_tool(cli, tmp_path):
    env = shadowing(tmp_path, "statistics", "raise ImportError('no statistics')")
    found = visit(cli("doctor", "--json", env=env))
    assert found.status == 2
    assert "no statistics" in found["workers"]["detail"]


def test_runtime_that_is_not_installed(cli):
    absent = next(name for name in runtimes.RUNTIMES if name not in runtimes.installed())
    found = visit(cli("doctor", "--runtime", absent, "--json"))
    assert found.status == 2
    how, other = found["runtime"]["remedy"].rsplit("\n", 1)
    assert absent in how
    assert other == f"or give --runtime {runtimes.choose(None)}"


def driver(*gpus_of_platforms):
    """An OpenCL driver with one device on each platform."""
    return f"""#include <string.h>
    static long gpus[] = {{{", ".join(map(str, gpus_of_platforms))}}};
    int clGetPlatformIDs(unsigned room, void **out, unsigned *count) {{
        for (*count = 0; *count < sizeof gpus / sizeof *gpus; ++*count) out[*count] = gpus + *count;
        return 0;
    }}
    int clGetDeviceIDs(long *gpu, long long kind, unsigned room, void **out, unsigned *n) {{
        *out = gpu, *n = 1;
        return kind == 4 && !*gpu ? -1 : 0;
    }}
    int clGetPlatformInfo(void *p, int key, size_t room, char *out) {{ return !strcpy(out, "P"); }}
    int clGetDeviceInfo(void *p, int key, size_t room, char *out) {{ return !strcpy(out, "D"); }}
    """


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        (driver(1), "ok", "D (GPU, driver D)"),
        (driver(0, 1), "warning", "the first platform has no GPU"),
        ("void clGetPlatformIDs() { __builtin_abort(); }", "failed", "died with SIGABRT"),
    ],
    ids=["gpu", "gpu-second", "crash"],
)
def test_opencl_driver_is_reported_and_stops_nothing(cli, tmp_path, source, status, cause):
    compile_library(tmp_path / "libOpenCL.so", source)
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    found = visit(cli("doctor", "--backend", "builtin", "--json", env=env))
    assert (found.status, found.statuses("OpenCL", "builtin")) == (0, [status, "ok"])
    assert cause in found["OpenCL"]["detail"]
    assert "gpu" not in found.document["environment"]["emulated"]


def test_names_stay_text(cli, tmp_path):
    name = "./\x1b[2Jlib\r\udcff.so"
    run = cli("doctor", "--backend", "external", "--delegate", name, "--json", "out.json")
    assert run.status == 2
    assert "\\x1b[2Jlib\\r\\udcff.so does not exist" in run.out
    assert json.loads((tmp_path / "out.json").read_text())["environment"]["delegate"].endswith(
        name[1:]
    )


def test_unwritable_json_is_refused(cli, tmp_path):
    run = cli("doctor", "--json", tmp_path)
    assert (run.status, run.out) == (2, "")
    assert "it is a folder" in run.err


def test_what_ssh_says_is_not_taken_for_a_remedy(cli, tmp_path):
    said = "Your account has expired; please contact your system administrator"
    (ssh := tmp_path / "ssh").write_text(f"#!/bin/sh\necho '{said}' >&2\nexit 255\n")
    ssh.chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    check = visit(cli("doctor", "--board", "ssh://board", "--json", env=path))["board"]
    assert said in check["detail"]
    assert "ssh or adb" in check["remedy"]
