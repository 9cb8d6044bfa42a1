"""docker/cross-test, against a mock engine that records how it is called."""

import csv
import os
import pty
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

# Keeps its state in files beside itself, named after the engine that it plays.
MOCK_ENGINE = r"""#!/bin/sh
case $1 in
info) cat "$0.info" ;;
image) cat "$0.label" ;;
build)
    echo build >>"$0.builds"
    echo "the build's log"
    for argument; do case $argument in --label=*) label=${argument##*=} ;; esac; done
    [ -z "$BUILD_FAILS" ] && echo "$label" >"$0.label" ;;
run)
    printf '%s\0' "${0##*/}" "$@" >"${0%/*}/run"
    exit "${RUN_STATUS:-0}" ;;
esac
"""


@dataclass
class Call:
    status: int
    stdout: str
    stderr: str
    run: list

    def values(self, option):
        return [word.partition("=")[2] for word in self.run if word.startswith(f"{option}=")]

    @property
    def environment(self):
        return dict(setting.split("=", 1) for setting in self.values("--env"))

    @property
    def mounts(self):
        """Each mount's other fields, by its target."""
        rows = csv.reader(self.values("--mount"))
        return {Path(row[2].removeprefix("target=")): [row[1], *row[3:]] for row in rows}

    @property
    def command(self):
        return self.run[[w.startswith("localhost/") for w in self.run].index(True) + 1 :]


class Host:
    """A copy of the script in a small checkout, a working folder, and the mock engines."""

    def __init__(self, root):
        self.root, self.bin, self.checkout = root, root / "bin", root / "checkout"
        self.working = root / "my work" / 'a,b:"c"'
        for folder in (
            self.bin,
            self.working,
            self.checkout / "docker",
            self.checkout / "delegate",
        ):
            folder.mkdir(parents=True)
        for name in (".dockerignore", "docker/Dockerfile", "docker/cross-test"):
            shutil.copy(CHECKOUT / name, self.checkout / name)
        (self.bin / "cat").symlink_to(shutil.which("cat"))
        self.install("docker", "x86_64 [name=seccomp]")

    def install(self, engine, info):
        (self.bin / engine).write_text(MOCK_ENGINE)
        (self.bin / engine).chmod(0o755)
        (self.bin / f"{engine}.info").write_text(info)

    def builds(self):
        return (self.bin / "docker.builds").read_text().count("build")

    def __call__(self, *arguments, cwd=None, streams=None, **environment):
        record = self.bin / "run"
        record.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-S", self.checkout / "docker/cross-test", *map(str, arguments)],
            cwd=cwd or self.working,
            env={"PATH": str(self.bin), "HOME": str(self.root / "home"), **environment},
            text=True,
            **(streams or {"capture_output": True}),
        )
        run = record.read_text().split("\0")[:-1] if record.exists() else []
        return Call(done.returncode, done.stdout, done.stderr, run)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path.resolve())


def test_arguments_and_status_pass_through(host):
    arguments = ["--arch", "-tc=*a b*", "", "$HOME;'", "--", "x" * 5000]
    call = host("--", *arguments, RUN_STATUS="7")
    assert (call.status, call.command) == (7, ["delegate-check", *arguments])
    assert call.values("--workdir") == [str(host.working)]
    assert call.mounts == {host.working: [f"source={host.working}"]}
    assert call.stdout == ""
    assert "the build's log" in call.stderr


def test_exec_runs_any_command(host):
    assert host("--exec", "--", "python", "x.py").command == ["python", "x.py"]


def test_without_arguments_runs_the_armnn_tests_read_only(host):
    (host.root / "shared").mkdir()
    call = host(DELEGATE_CHECK_SHARED="../../shared")
    command = "python -m pytest -n auto -m armnn tests/armnn -p no:cacheprovider"
    assert " ".join(call.command) == command
    assert call.values("--workdir") == [str(host.checkout)]
    assert call.mounts == {
        p: [f"source={p}", "readonly"] for p in (host.checkout, host.root / "shared")
    }
    assert call.environment["DELEGATE_CHECK_SHARED"] == str(host.root / "shared")
    assert call.environment["DELEGATE_CHECK_REQUIRE_ARMNN"] == "1"


def test_paths_outside_the_working_folder_are_mounted(host):
    for name in ("cases", "reports", "linked"):
        (host.root / name).mkdir()
    (host.root / "cases/add.jsonc").touch()
    (host.working / "link").symlink_to(host.root / "linked")
    call = host("--", "../../cases/add.jsonc", "link", f"--json={host.root}/reports/new/r.json")
    assert set(call.mounts) == {
        host.working,
        *(host.root / n for n in ("cases", "reports", "linked")),
    }


def test_system_paths_stay_the_images_own(host):
    call = host(
        "--", "--delegate", "/usr/local/lib/libx.so", "--json=/dev/stdout", "/usr", "/none/x"
    )
    assert list(call.mounts) == [host.working]


def test_builds_only_when_a_source_changes(host):
    source = host.checkout / "delegate/case.py"
    source.write_text("one")
    host()
    (host.checkout / "notes.txt").write_text("not a source")
    (host.checkout / "delegate/__pycache__").mkdir()
    (host.checkout / "delegate/__pycache__/case.pyc").write_text("nor this")
    host()
    assert host.builds() == 1
    source.write_text("two")
    host()
    assert host.builds() == 2


@pytest.mark.parametrize(
    ("machine", "options", "cpu", "gpu"),
    [
        ("x86_64", [], None, False),
        ("x86_64", ["--arch", "arm64"], "QEMU user mode, cortex-a76, on x86_64", True),
        ("aarch64", [], None, True),
        ("aarch64", ["--no-software-opencl"], None, False),
        ("aarch64", ["--arch=amd64"], "x86_64 emulated on aarch64", False),
    ],
)
def test_says_what_is_emulated(host, machine, options, cpu, gpu):
    host.install("docker", f"{machine} []")
    call = host(*options, "--", "run")
    assert call.environment.get("DELEGATE_CHECK_EMULATED_CPU") == cpu
    assert ("DELEGATE_CHECK_EMULATED_GPU" in call.environment) == gpu
    assert ("OPENCL_LAYERS" in call.environment) == gpu
    assert (host.root / "home/.cache/delegate-check/opencl").is_dir() == gpu


def test_pocl_has_an_image_of_its_own_and_is_named(host):
    call = host("--arch", "arm64", "--pocl", "--", "run")
    assert "localhost/delegate-check:arm64-pocl" in call.run
    assert call.environment["DELEGATE_CHECK_EMULATED_GPU"] == "software OpenCL: PoCL"
    refused = host("--pocl", "--", "run")
    assert (refused.status, refused.run) == (2, [])
    assert "needs --arch arm64" in refused.stderr


def test_engine_arguments_come_last_so_that_they_win(host):
    call = host("--engine-arg=--device=/dev/mali0", "--engine-arg=--env=HOME=/a b", "--", "run")
    assert call.run[-5:-3] == ["--device=/dev/mali0", "--env=HOME=/a b"]


@pytest.mark.parametrize(
    ("docker_info", "engine", "users"),
    [
        ("x86_64 [name=seccomp]", "docker", [f"{os.getuid()}:{os.getgid()}"]),
        ("x86_64 [name=seccomp name=rootless]", "docker", []),
        (" []", "podman", []),
    ],
)
def test_uses_an_engine_that_works_as_the_caller(host, docker_info, engine, users):
    host.install("docker", docker_info)
    host.install("podman", "amd64")
    call = host("--", "run")
    assert (call.run[0], call.values("--user")) == (engine, users)


def test_asks_for_a_terminal_only_when_there_is_one(host):
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    try:
        assert "--tty" in host(streams=terminal).run
        assert "--tty" not in host(streams={**terminal, "stdout": subprocess.PIPE}).run
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--arch", "riscv"], {}, "invalid choice"),
        (["--backend", "CpuRef"], {}, "go after --"),
        (["--", "run"], {"cwd": "/"}, "run from another folder"),
        ([], {"DELEGATE_CHECK_SHARED": "missing"}, "not a folder: missing"),
        ([], {"BUILD_FAILS": "1"}, "did not build"),
        ([], {"PATH": "/none"}, "needs a working Docker or Podman"),
    ],
)
def test_refuses_with_a_reason(host, arguments, settings, message):
    call = host(*arguments, **settings)
    assert (call.status, call.run) == (2, [])
    assert message in call.stderr
    assert "Traceback" not in call.stderr


def test_cpu_is_emulated_described_and_recorded(host):
    call = host("--cpu", "Cortex-A53", "--", "run")
    assert call.values("--platform") == ["linux/arm64"]
    assert call.environment["QEMU_CPU"] == "cortex-a53"
    assert call.environment["DELEGATE_CHECK_EMULATED_CPU"].split(", ")[1] == "cortex-a53"
    cpuinfo = Path(call.mounts[Path("/proc/cpuinfo")][0].removeprefix("source="))
    assert "CPU part\t: 0xd03\n" in cpuinfo.read_text()


@pytest.mark.parametrize(
    ("engine", "arguments", "run_status", "message"),
    [
        ("x86_64", ["--cpu", "pentium"], "0", "invalid choice"),
        ("x86_64", ["--cpu", "max", "--arch", "amd64"], "0", "--cpu is for QEMU"),
        ("aarch64", ["--cpu", "max"], "0", "--cpu is for QEMU"),
        ("x86_64", ["--cpu", "cortex-a710"], "1", "QEMU does not start as cortex-a710"),
    ],
)
def test_cpu_that_cannot_be_emulated_is_refused(host, engine, arguments, run_status, message):
    host.install("docker", f"{engine} []")
    call = host(*arguments, "--", "run", RUN_STATUS=run_status)
    assert call.status == 2
    assert message in call.stderr
