"""What a vendor needs in order to see a fault without this tool."""

import dataclasses
import json
from importlib import resources
from pathlib import Path

import numpy as np

from delegate.case import Case
from delegate.engine.plan import accuracy_of, plan, tolerance_of
from delegate.files import naming
from delegate.reports import case_folder
from delegate.result import Result
from delegate.runtime.backends import Backend
from delegate.runtime.environment import Environment


def write(
    folder: Path, case: Case, case_text: str, result: Result, backend: Backend, facts: Environment
) -> None:
    """The script is the same for every fault. All that varies is data, in `fault.json`."""
    planned = plan(case)
    case_folder.write(folder, planned.declared if planned.rounded else case, planned.model)
    tolerance = tolerance_of(case)
    unspecified = accuracy_of(case).unspecified(case)
    fault = {
        "tool": facts.tool,
        "case": str(case),
        "backend": backend.name,
        "verdict": result.verdict,
        "detail": result.detail,
        "log": result.log,
        "delegate": backend.library,
        "options": dict(backend.options),
        "tolerance": tolerance and tolerance._asdict(),
        "unspecified": [] if unspecified is None else np.flatnonzero(unspecified).tolist(),
    }
    script = resources.files(__package__).joinpath("assets/reproduce.py").read_text("utf-8")
    with naming(folder, "write"):
        for name, text in (
            ("case.jsonc", case_text),
            ("fault.json", json.dumps(fault, indent=2) + "\n"),
            ("environment.json", json.dumps(dataclasses.asdict(facts), indent=2) + "\n"),
            ("reproduce.py", script),
        ):
            (folder / name).write_text(text, "utf-8")
