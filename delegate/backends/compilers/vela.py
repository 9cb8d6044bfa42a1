"""Vela, Arm's compiler for the Ethos-U NPUs. It stays loaded in the worker."""

import csv
import functools
import importlib
import re
from pathlib import Path
from types import ModuleType

from delegate.backends.compilers.compiling import Compiler, Report, own_folder
from delegate.backends.environment import Facts
from delegate.backends.local.model import Rejected
from delegate.backends.runtimes import ONE_ADD
from delegate.backends.spec import BackendSpec
from delegate.errors import LoadError
from delegate.results.result import Estimate
from delegate.workers.trace import printed_by

_REASON = re.compile(r"^Warning \(supported operators\) operator: (\w+),.*\nReason: (.*)", re.M)
_MEMORIES = {
    "sram": "SRAM",
    "dram": "DRAM",
    "on_chip_flash": "on-chip flash",
    "off_chip_flash": "off-chip flash",
}


def compiler(spec: BackendSpec) -> Compiler:
    try:
        vela = importlib.import_module("ethosu.vela.vela")
    except ImportError as error:
        raise LoadError(
            str(error), remedy="pip install 'delegate-check[vela]'", absent=True
        ) from None
    compile = functools.partial(_compile, vela, spec)
    (model := own_folder(spec) / "model.tflite").write_bytes(ONE_ADD)
    try:
        compile(model)
    except Rejected as error:
        raise LoadError(f"Vela refuses its options: {error}") from None
    return Compiler(compile, Facts({"compiler": f"Vela {vela.__version__}"}))


def _compile(vela: ModuleType, spec: BackendSpec, model: Path) -> Report:
    known = {"{input}": str(model), "{folder}": str(model.parent)}
    problems: list[object] = []

    def call() -> None:
        try:
            problems.append(vela.main([known.get(word, word) for word in spec.compile_command[1:]]))
        except (Exception, SystemExit) as error:  # Whatever it raises is the compiler's doing.
            problems.append(error)

    printed = printed_by(call)
    if problem := problems[0]:
        errors = re.findall(r"(?i)\berror: (.*)", printed)
        raise Rejected(str(problem) if isinstance(problem, Exception) else "\n".join(errors))
    reasons = (f"{operator}: {why}" for operator, why in _REASON.findall(printed))
    return Report("\n".join(dict.fromkeys(reasons)), _estimate(model.parent))


def _estimate(folder: Path) -> Estimate | None:
    for summary in folder.glob("*_summary_*.csv"):
        for row in csv.DictReader(summary.read_text().splitlines()):
            used = ((kind, float(row[f"{key}_memory_used"])) for key, kind in _MEMORIES.items())
            return Estimate(
                round(float(row["cycles_total"])),
                float(row["inference_time"]) * 1e3,
                tuple((kind, round(kib * 1024)) for kind, kib in used if kib),
                f"{row['system_config']} at {float(row['core_clock']) / 1e6:,.0f} MHz",
            )
    return None
