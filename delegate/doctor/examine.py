"""`doctor`. It imports NumPy only after another process has shown that this is safe."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from delegate import files
from delegate.check import native_log
from delegate.doctor import diagnosis as report
from delegate.doctor import machine
from delegate.doctor.check import Check
from delegate.doctor.diagnosis import Diagnosis
from delegate.doctor.library import check_armnn, check_library
from delegate.doctor.opencl import check_opencl
from delegate.doctor.runtime import check_numpy, check_runtime
from delegate.engine.start import fork_server
from delegate.errors import ExitCode, InputError
from delegate.result import Verdict
from delegate.runtime import backends
from delegate.runtime.backends import Backend, Choice
from delegate.runtime.environment import this_machine

if TYPE_CHECKING:
    from delegate.engine.runner import Runner

_STDOUT = Path("-")
# No question takes this long, and the system's timers refuse much longer waits.
_LONGEST_WAIT = 86400.0
_ARMNN_LACKS_IT = "No known backend"
_OPENCL_HIDDEN = "OpenCL was hidden"
_HOW_TO_GET = {
    "CpuRef": "use an Arm NN built with ARMNNREF=1 (Debian: libarmnn-cpuref-backend33)",
    "CpuAcc": "use an Arm CPU and an Arm NN built with ARMCOMPUTENEON=1 (Debian: "
    "libarmnn-cpuacc-backend33); on x86, docker/cross-test --arch arm64",
    "GpuAcc": "use an OpenCL GPU and an Arm NN built with ARMCOMPUTECL=1 (Debian: "
    "libarmnn-gpuacc-backend33); on x86, docker/cross-test --arch arm64",
}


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
        ours = "backends" if backend.name in backends.ARMNN else None
        facts.options |= {key: value for key, value in backend.options.items() if key != ours}
    if emulation := machine.cpu_emulation():
        facts.emulated.setdefault("cpu", emulation)

    check, facts.numpy = check_numpy(timeout)
    diagnosis.add(check, ExitCode.BAD_INPUT)
    check, facts.runtime, facts.runtime_version = check_runtime(runtime, facts.numpy, timeout)
    diagnosis.add(check, ExitCode.BAD_INPUT)

    named = choice.named or choice.library_named
    has_library = library is not None and _examine_library(diagnosis, library, timeout, named)
    check, software_gpu = check_opencl(timeout)
    diagnosis.add(check)
    if software_gpu:
        facts.emulated.setdefault("gpu", f"software OpenCL: {software_gpu}")

    usable = [b for b in choice.backends if facts.runtime and (has_library or not b.library)]
    if usable:
        _examine_backends(diagnosis, choice, usable, timeout)
    for backend in choice.backends:
        if backend not in usable:
            lacking = "a delegate that loads" if facts.runtime else "a runtime that works"
            diagnosis.add(Check(backend.name, "unchecked", f"it needs {lacking}"))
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
    return True


def _examine_backends(
    diagnosis: Diagnosis, choice: Choice, usable: list[Backend], timeout: float
) -> None:
    facts = diagnosis.environment
    with contextlib.closing(fork_server(facts.runtime)) as server:
        try:
            server.greeting()  # It imports all that is imported below.
        except InputError as error:
            remedy = "install delegate-check again, with its dependencies"
            diagnosis.add(Check("workers", "failed", str(error), remedy), ExitCode.BAD_INPUT)
            return
        from delegate.engine.runner import Runner

        # As if named, so that a backend which does not load says why.
        with Runner(server, replace(choice, named=True), workers=1, timeout=timeout) as runner:
            checks = [_check_backend(runner, backend, diagnosis) for backend in usable]
    facts.backends = runner.environment.backends
    delegate_loads = any(b.library and b.name in facts.backends for b in usable)
    for backend, check in zip(usable, checks, strict=True):
        is_asked_for = bool(backend.library) and choice.library_named
        if backend.name in facts.backends:
            matters = choice.named or is_asked_for or backend.name == backends.BUILTIN
            diagnosis.add(check, ExitCode.FAILED if matters else ExitCode.OK)
            continue
        facts.absent[backend.name] = check.detail
        if choice.named or (is_asked_for and not delegate_loads):
            diagnosis.add(replace(check, status="failed"), ExitCode.BAD_INPUT)
        else:
            diagnosis.add(check)


def _check_backend(runner: "Runner", backend: Backend, diagnosis: Diagnosis) -> Check:
    from delegate.engine.warm_up import smallest_job

    name, warnings = backend.name, runner.environment.warnings
    warnings.clear()
    try:
        runner.load([name])
        [result] = runner.results(name, [smallest_job()])
    except InputError as error:
        cause = str(error).removeprefix(f"cannot load {name} from {backend.library}: ")
        return _does_not_load(name, cause, diagnosis)
    if result.verdict is Verdict.FALLBACK:
        remedy = "see --delegate-options; `delegate-check sweep` shows what the backend does take"
        return Check(name, "failed", f"a float32 ADD was not delegated: {result.detail}", remedy)
    if result.verdict is not Verdict.PASS:
        detail = f"{result.verdict} on a float32 ADD: {result.detail}"
        remedy = "report it to the makers; `delegate-check --save-failures DIR` writes reproducers"
        if "cpu" in diagnosis.environment.emulated:
            remedy = f"the emulator may be at fault: try real hardware; if it fails there, {remedy}"
        return Check(name, "failed", detail, remedy)
    how = "ran on TFLite's own kernel" if name == backends.BUILTIN else "was delegated"
    detail = f"a float32 ADD {how}, and is right"
    if any(_OPENCL_HIDDEN in warning for warning in warnings):
        detail += ", but only with OpenCL hidden: the delegate does not load otherwise"
        return Check(name, "warning", detail, "see OpenCL above; delegate-check hides it by itself")
    if warnings:
        remedy = "the answer stands, but expect the same in your own program"
        if name in backends.ARMNN and not backends.is_armnn(backend.library or ""):
            remedy = "give --backend external"
        lines = [detail, *(warning.removeprefix(f"{name}: ") for warning in warnings)]
        return Check(name, "warning", "\n".join(lines).replace(" | ", "\n"), remedy)
    return Check(name, "ok", detail)


def _does_not_load(name: str, cause: str, diagnosis: Diagnosis) -> Check:
    opencl = next(check for check in diagnosis.checks if check.name == "OpenCL")
    if _ARMNN_LACKS_IT in cause and name in _HOW_TO_GET:
        detail = f"this Arm NN does not offer it: {native_log.essence(cause)}"
        return Check(name, "absent", detail, _HOW_TO_GET[name])
    remedy = "check --delegate-options, and that the delegate was built for this runtime's version"
    if name == "GpuAcc" and opencl.status in ("warning", "failed"):
        remedy = "see OpenCL above"
    return Check(name, "failed", f"it does not load: {native_log.essence(cause)}", remedy)
