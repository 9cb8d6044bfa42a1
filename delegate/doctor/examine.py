"""`doctor`. It imports NumPy only after another process has shown that this is safe."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

from delegate import files
from delegate.backends.choice import Choice
from delegate.backends.environment import this_machine
from delegate.backends.spec import BackendSpec
from delegate.doctor import abi, machine
from delegate.doctor import diagnosis as report
from delegate.doctor.backend import check_backend
from delegate.doctor.check import Check
from delegate.doctor.diagnosis import Diagnosis
from delegate.doctor.library import check_armnn, check_library
from delegate.doctor.opencl import check_opencl
from delegate.doctor.runtime import check_numpy, check_runtime
from delegate.doctor.vulkan import check_vulkan
from delegate.engine.run.start import fork_server
from delegate.errors import ExitCode, InputError

_STDOUT = Path("-")
# No question takes this long, and the system's timers refuse much longer waits.
_LONGEST_WAIT = 86400.0
_REINSTALL = "install delegate-check again, with its dependencies"
_FOR_A_BOARD = "see that ssh or adb gives you a shell there, and check the --board options"


def doctor(
    choice: Choice, library: str | None, runtime: str | None, timeout: float, json: Path | None
) -> int:
    if json and json != _STDOUT:
        files.check_writable(json)
    diagnosis = examine(choice, library, runtime, min(timeout, _LONGEST_WAIT))
    if json == _STDOUT:
        sys.stdout.write(report.as_json(diagnosis))
        return diagnosis.exit_status
    if json:
        with files.replacing(json) as file:
            file.write(report.as_json(diagnosis))
    report.show(diagnosis)
    return diagnosis.exit_status


def examine(choice: Choice, library: str | None, runtime: str | None, timeout: float) -> Diagnosis:
    facts = this_machine()
    diagnosis = Diagnosis(facts, machine.c_library(), machine.variables())
    facts.named = [backend.name for backend in choice.backends if choice.named]
    for backend in choice.backends:
        facts.options |= backend.given_options
    if emulation := machine.cpu_emulation():
        facts.emulated.setdefault("cpu", emulation)

    check, facts.numpy = check_numpy(timeout)
    diagnosis.add(check, ExitCode.BAD_INPUT)
    check, facts.runtime, facts.runtime_version = check_runtime(runtime, facts.numpy, timeout)
    diagnosis.add(check, ExitCode.BAD_INPUT)
    if facts.runtime:
        facts.note_runtime(facts.runtime)

    if choice.board:
        if facts.runtime:
            _examine_backends(diagnosis, choice, list(choice.backends), timeout)
        return diagnosis
    named = choice.named or choice.library_named
    has_library = library is not None and _examine_library(diagnosis, library, timeout, named)
    check, software_gpu = check_opencl(timeout)
    diagnosis.add(check)
    if software_gpu:
        facts.emulated.setdefault("gpu", f"software OpenCL: {software_gpu}")
    diagnosis.add(check_vulkan(timeout))

    usable = [b for b in choice.backends if facts.runtime and (has_library or not b.library)]
    if usable:
        _examine_backends(diagnosis, choice, usable, timeout)
    for backend in choice.backends:
        if backend not in usable:
            lacking = "a delegate that loads" if facts.runtime else "a runtime that works"
            diagnosis.add(Check(backend.name, "unchecked", f"it needs {lacking}"))
    if unused := choice.unused_options({b.name for b in choice.backends} - {*facts.backends}):
        diagnosis.add(Check("options", "warning", unused, "name the backend that they are for"))
    return diagnosis


def _examine_library(diagnosis: Diagnosis, library: str, timeout: float, named: bool) -> bool:
    diagnosis.environment.delegate = library
    checks = check_library(library, timeout, named=named)
    for check in checks:
        diagnosis.add(check, ExitCode.BAD_INPUT if named else ExitCode.OK)
    if checks[-1].status != "ok":
        return False
    version, file_name = check_armnn(library, timeout)
    if version:
        diagnosis.add(version)
        diagnosis.environment.armnn = file_name or None
    facts = diagnosis.environment
    if facts.runtime and (
        release := abi.check_release(library, facts.runtime, facts.runtime_version, timeout)
    ):
        diagnosis.add(release)
    return True


def _examine_backends(
    diagnosis: Diagnosis, choice: Choice, usable: list[BackendSpec], timeout: float
) -> None:
    facts = diagnosis.environment
    with contextlib.closing(fork_server(facts.runtime)) as server:
        try:
            server.greeting()  # It imports all that is imported below.
        except InputError as error:
            diagnosis.add(Check("workers", "failed", str(error), _REINSTALL), ExitCode.BAD_INPUT)
            return
        from delegate.engine.run.runner import Runner

        # As if named, so that a backend which does not load says why.
        as_named = replace(choice, named=True, options={})
        with Runner(server, as_named, workers=1, timeout=timeout) as runner:
            try:
                runner.load([])
                checks = [check_backend(runner, backend, diagnosis) for backend in usable]
            except InputError as error:
                name, usual = ("board", _FOR_A_BOARD) if choice.board else ("workers", _REINSTALL)
                check = Check(name, "failed", error.problem, error.remedy or usual)
                diagnosis.add(check, ExitCode.BAD_INPUT)
                return
    if choice.board:
        diagnosis.environment = facts = replace(runner.environment, named=facts.named, warnings=[])
        diagnosis.c_library = "as the board has it"
        found = f"{facts.runtime_path}, version {facts.runtime_version}"
        diagnosis.add(Check("board", "ok", f"{choice.board.url} runs the agent, with {found}"))
    facts.backends = runner.environment.backends
    facts.armnn_release = runner.environment.armnn_release
    facts.compute_library = runner.environment.compute_library
    facts.gpu, facts.emulated = runner.environment.gpu, facts.emulated | runner.environment.emulated
    delegate_loads = any(b.library and b.name in facts.backends for b in usable)
    for backend, check in zip(usable, checks, strict=True):
        is_asked_for = bool(backend.library) and choice.library_named
        if backend.name in facts.backends:
            matters = choice.named or is_asked_for or backend.is_plain
            diagnosis.add(check, ExitCode.FAILED if matters else ExitCode.OK)
            continue
        facts.absent[backend.name] = check.detail
        if choice.named or (is_asked_for and not delegate_loads):
            diagnosis.add(replace(check, status="failed"), ExitCode.BAD_INPUT)
        else:
            diagnosis.add(check)
