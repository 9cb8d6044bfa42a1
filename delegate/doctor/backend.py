"""One backend, on a tiny model: it must load, take the node and get the answer right."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from delegate.backends import choice as backends
from delegate.backends.choice import BackendSpec
from delegate.check import native_log
from delegate.doctor import abi
from delegate.doctor.check import Check
from delegate.doctor.diagnosis import Diagnosis
from delegate.errors import InputError
from delegate.results.result import Result, Verdict

if TYPE_CHECKING:
    from delegate.engine.run.job import Job
    from delegate.engine.run.runner import Runner

_ARMNN_LACKS_IT = "No known backend"
_OPENCL_HIDDEN = "OpenCL was hidden"
_HOW_TO_GET = {
    "CpuRef": "use an Arm NN built with ARMNNREF=1 (Debian: libarmnn-cpuref-backend33)",
    "CpuAcc": "use an Arm CPU and an Arm NN built with ARMCOMPUTENEON=1 (Debian: "
    "libarmnn-cpuacc-backend33); on x86, docker/cross-test --arch arm64",
    "GpuAcc": "use an OpenCL GPU and an Arm NN built with ARMCOMPUTECL=1 (Debian: "
    "libarmnn-gpuacc-backend33); on x86, docker/cross-test --arch arm64",
}
_HOW_TO_GET_OTHERS = (
    "use the Arm NN of the backend's vendor; if the backend is a library of its own, give "
    "--delegate-options dynamic-backends-path:FOLDER"
)


def check_backend(runner: "Runner", backend: BackendSpec, diagnosis: Diagnosis) -> Check:
    name, warnings = backend.name, runner.environment.warnings
    warnings.clear()
    declined: list[Result] = []
    try:
        runner.load([name])
        for what, job in _tiny_jobs():  # noqa: B007
            [result] = runner.results(name, [job])
            if result.verdict is not Verdict.FALLBACK:
                break
            declined.append(result)
        else:
            detail = f"an ADD was not delegated, in float32, int8 or uint8: {declined[0].detail}"
            remedy = "see --delegate-options; `delegate-check sweep` shows what the backend takes"
            return Check(name, "failed", detail, remedy)
    except InputError as error:
        cause = str(error).removeprefix(f"cannot load {name}")
        cause = cause.removeprefix(f" from {backend.library}").removeprefix(": ")
        return _does_not_load(backend, cause, diagnosis)
    if result.verdict is not Verdict.PASS:
        return _fails(backend, f"{result.verdict} on {what}: {result.detail}", result, diagnosis)
    how = "ran on TFLite's own kernel" if name == backends.BUILTIN else "was delegated"
    detail = f"{what} {how}, and is right" + "; it declines float32" * bool(declined)
    if name == backends.WEBGPU:
        detail += f"\non {runner.environment.gpu}"
    if any(_OPENCL_HIDDEN in warning for warning in warnings):
        detail += ", but only with OpenCL hidden: the delegate does not load otherwise"
        return Check(name, "warning", detail, "see OpenCL above; delegate-check hides it by itself")
    if warnings:
        remedy = "the answer stands, but expect the same in your own program"
        if backend.armnn_backends and not backends.is_armnn(backend.library or ""):
            remedy = "give --backend external"
        lines = [detail, *(warning.removeprefix(f"{name}: ") for warning in warnings)]
        return Check(name, "warning", "\n".join(lines).replace(" | ", "\n"), remedy)
    return Check(name, "ok", detail)


def _tiny_jobs() -> Iterator[tuple[str, "Job"]]:
    """Many NPUs take only one quantised type."""
    from delegate.case import Case, Quantisation
    from delegate.engine.run.job import Job, given
    from delegate.engine.run.warm_up import smallest_job
    from delegate.sources.builtin.shorthand import tensor

    yield "a float32 ADD", smallest_job()
    for article, element in (("an", "int8"), ("a", "uint8")):
        first, second, total = (
            tensor((1, 2, 2, 1), values, element, Quantisation(0.5, 0))
            for values in ([10, 20, 30, 40], [5, 0, 50, 70], [15, 20, 80, 110])
        )
        case = Case("ADD", [first, second], [total])
        yield f"{article} {element} ADD", Job("doctor/add", "doctor", "add", "ADD", given(case))


def _fails(backend: BackendSpec, detail: str, result: Result, diagnosis: Diagnosis) -> Check:
    remedy = "report it to the makers; `delegate-check --save-failures DIR` writes reproducers"
    if "cpu" in diagnosis.environment.emulated:
        remedy = f"the emulator may be at fault: try real hardware; if it fails there, {remedy}"
    if backend.library and result.verdict is Verdict.CRASH and result.stage == "prepare":
        detail += f"\n{abi.explain_crash(diagnosis.find('TFLite'))}"
        remedy = f"{abi.REMEDY}\nif they do match, {remedy}"
    return Check(backend.name, "failed", detail, remedy)


def _does_not_load(backend: BackendSpec, cause: str, diagnosis: Diagnosis) -> Check:
    name, members = backend.name, backend.armnn_backends
    if name == backends.WEBGPU:
        problem, _, need = cause.partition("it needs ")
        remedy = f"it needs {need}" if need else "mend or remove the Vulkan driver"
        return Check(name, "failed", native_log.essence(problem).rstrip(":"), remedy)
    if _ARMNN_LACKS_IT in cause and members:
        lacking = next((member for member in members if cause.startswith(member)), members[0])
        detail = f"this Arm NN does not offer it: {native_log.essence(cause)}"
        return Check(name, "absent", detail, _HOW_TO_GET.get(lacking, _HOW_TO_GET_OTHERS))
    remedy = "check --delegate-options, and that the delegate was built for this runtime's version"
    opencl = diagnosis.find("OpenCL")
    if "GpuAcc" in members and opencl and opencl.status in ("warning", "failed"):
        remedy = "see OpenCL above"
    return Check(name, "failed", f"it does not load: {native_log.essence(cause)}", remedy)
