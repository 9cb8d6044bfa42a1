"""The reproducer for a piece of a user's model. It has the files and the script of any other."""

import dataclasses
import json
from importlib import resources
from pathlib import Path

from delegate.case import Case, Tensor, Tolerance
from delegate.engine.graph_trial import Trial
from delegate.files import naming
from delegate.graph import writer
from delegate.graph.graph import Graph
from delegate.reports import case_folder
from delegate.result import Result
from delegate.runtime.backends import Backend
from delegate.runtime.environment import Environment


def write(
    folder: Path,
    graph: Graph,
    trial: Trial,
    result: Result,
    backend: Backend,
    facts: Environment,
    *,
    real: bool,
) -> None:
    """All that is written comes from `graph` and from runs of it, never from the user's model."""
    arrays = Case("", [*map(Tensor, graph.feeds())], [*map(Tensor, trial.expected or ())])
    case_folder.write(folder, arrays, writer.write(graph))
    fault: dict[str, object] = {
        "tool": facts.tool,
        "case": str(graph),
        "data": "real" if real else "synthetic",
        "backend": backend.name,
        "verdict": result.verdict,
        "detail": result.detail,
        "log": result.log,
        "delegate": backend.library,
        "options": dict(backend.options),
        "tolerance": (trial.measure.tolerance if trial.measure else Tolerance())._asdict(),
        "unspecified": [],
    }
    # A warning may quote what a delegate printed about the real model.
    environment = dataclasses.asdict(dataclasses.replace(facts, warnings=[]))
    script = resources.files(__package__).joinpath("assets/reproduce.py").read_text("utf-8")
    with naming(folder, "write"):
        (folder / "reproduce.py").write_text(script, "utf-8")
        for name, document in (("fault.json", fault), ("environment.json", environment)):
            (folder / name).write_text(json.dumps(document, indent=2) + "\n", "utf-8")
