"""One backend, on a tiny model: it must load, take the node and get the answer right."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from delegate.backends import choice as backends
from delegate.backends.spec import BackendSpec
from delegate.check import native_log
from delegate.doctor import abi
from delegate.doctor.check import Check
from delegate.doctor.diagnosis import Diagnosis
from delegate.errors import LoadError
from delegate.results.reasons import Reason
from delegate.results.result import Result, Verdict

if TYPE_CHECKING:
    from delegate.engine.run.job import Job
    from delegate.engine.run.runner import Runner


def check_backend(runner: "Runner", backend: BackendSpec, diagnosis: Diagnosis) -> Check:
    name, warnings = backend.name, runner.environment.warnings
    warnings.clear()
    runner.environment.emulated |= diagnosis.environment.emulated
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
        endings = [each for each in runner.endings() if each.backend == name]
    except LoadError as error:
        return _does_not_load(backend, error, diagnosis)
    if result.reason is Reason.ONLY_COMPILED:
        return Check(name, "ok", f"{what} compiles; only a --delegate runs it")
    if result.verdict is not Verdict.PASS:
        return _fails(backend, f"{result.verdict} on {what}: {result.detail}", result, diagnosis)
    how = "ran on TFLite's own kernel" if backend.is_plain else "was delegated"
    detail = f"{what} {how}, and is right" + "; it declines float32" * bool(declined)
    if backend.on_gpu and not backend.library:
        detail += f"\non {runner.environment.gpu}"
    if name in runner.without_opencl:
        detail += ", but only with OpenCL hidden: the delegate does not load otherwise"
        return Check(name, "warning", detail, "see OpenCL above; delegate-check hides it by itself")
    if endings:
        return _fails(backend, f"{detail}\n{endings[0].detail}", endings[0], diagnosis)
    if warnings:
        remedy = "the answer stands, but expect the same in your own program"
        if backends.is_for_another_library(backend):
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


def _does_not_load(backend: BackendSpec, error: LoadError, diagnosis: Diagnosis) -> Check:
    name, cause = backend.name, native_log.essence(error.cause)
    if error.absent:
        return Check(name, "absent", f"it is not offered here: {cause}", error.remedy)
    remedy = "check --delegate-options, and that the delegate was built for this runtime's version"
    driver = backend.on_gpu and diagnosis.find("OpenCL" if backend.library else "Vulkan")
    if driver and not (backend.library or error.whole_library) and driver.status != "absent":
        remedy = "the Vulkan driver above may be too old for LiteRT: upgrade it, as to Mesa 25"
    elif error.remedy:
        remedy = error.remedy
    elif driver and backend.library and driver.status in ("warning", "failed"):
        remedy = "see OpenCL above"
    return Check(name, "failed", f"it does not load: {cause}", remedy)
