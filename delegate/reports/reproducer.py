"""What a vendor needs in order to see a fault without this tool."""

import dataclasses
import json
from importlib import resources
from pathlib import Path

import numpy as np

from delegate.check.compare import allowed_error
from delegate.check.test import Test
from delegate.check.tolerance import bound_of
from delegate.engine.runs import is_answered_early
from delegate.files import naming
from delegate.reports import case_folder
from delegate.result import Result
from delegate.runtime.backends import WEBGPU, Backend
from delegate.runtime.environment import Environment


def write(
    folder: Path,
    test: Test,
    result: Result,
    backend: Backend,
    facts: Environment,
    *,
    case_text: str = "",
    real_data: bool = False,
) -> None:
    """The script is the same for every fault. All that varies is data, and comes from `test`."""
    case_folder.write(folder, test)
    fault = {
        "tool": facts.tool,
        "case": str(test.case or test.graph),
        "data": "real" if real_data else "synthetic",
        "runtime": facts.runtime,
        "backend": backend.name,
        "verdict": result.verdict,
        "detail": result.detail,
        "log": result.log,
        "delegate": backend.library,
        "options": dict(backend.options),
        "prefixes": [case_folder.prefix(n) for n in range(len(test.expected or ()))],
        "answered_early": is_answered_early(test.graph),
    }
    if test.private:  # A warning may quote what a delegate printed about the real model.
        facts = dataclasses.replace(facts, warnings=[])
    texts = {
        "case.jsonc": case_text,
        "fault.json": json.dumps(fault, indent=2) + "\n",
        "environment.json": json.dumps(dataclasses.asdict(facts), indent=2) + "\n",
        "reproduce.py": (resources.files(__package__) / "assets/reproduce.py").read_text("utf-8"),
    }
    if backend.name == WEBGPU:
        helper = resources.files("delegate.runtime") / "webgpu_interpreter.py"
        texts[helper.name] = helper.read_text("utf-8")
    with naming(folder, "write"):
        _write_tolerances(folder, test)
        for name, text in texts.items():
            if text:
                (folder / name).write_text(text, "utf-8")


def _write_tolerances(folder: Path, test: Test) -> None:
    """An output that must be right bit for bit gets no file."""
    for invoke, expected in enumerate(test.expected or ()):
        for number, wanted in enumerate(expected.outputs):
            tolerance, unspecified = bound_of(test.graph, expected, number)
            if tolerance is not None:
                allowed = allowed_error(wanted, tolerance)
                if unspecified is not None:
                    allowed = np.where(unspecified, np.inf, allowed)
                np.save(folder / f"{case_folder.prefix(invoke)}tolerance_{number}.npy", allowed)
