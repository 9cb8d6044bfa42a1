"""What a vendor needs in order to see a fault without this tool."""

import dataclasses
import json
import os
from importlib import resources
from pathlib import Path

import numpy as np

from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.check.compare import allowed_error
from delegate.check.scenario import Scenario
from delegate.check.test import Test
from delegate.check.tolerance import bound_of
from delegate.engine.evidence.requests import is_answered_early
from delegate.files import naming
from delegate.reports import anonymous, case_folder, issue
from delegate.results.result import Result


def write(
    folder: Path,
    test: Test,
    result: Result,
    backend: BackendSpec,
    facts: Environment,
    *,
    case_text: str = "",
    real_data: bool = False,
    no_control: str = "",
    scenario: Scenario | None = None,
) -> None:
    """The script is the same for every fault. All that varies is data, and comes from `test`.

    `no_control` is why plain TFLite cannot be run beside the backend.
    """
    if backend.is_plain:
        no_control = "the fault is in TFLite's own kernels"
    if backend.compiles:
        test = dataclasses.replace(test, graph=test.graph.static())
    case_folder.write(folder, test)
    if scenario and scenario.threads:
        backend = backend.with_threads(scenario.threads)
    played = _played(scenario, test, backend) if scenario and not scenario.threads else None
    result = dataclasses.replace(
        result,
        detail=anonymous.text(result.detail, facts),
        log=anonymous.text(result.log, facts),
        command=anonymous.text(result.command, facts),
    )
    backend = dataclasses.replace(
        backend,
        library=backend.library and os.path.basename(backend.library),
        options={key: anonymous.text(value, facts) for key, value in backend.options.items()},
    )
    facts = anonymous.environment(facts)
    fault = {
        "tool": facts.tool,
        "case": str(test.case or test.cases or test.graph),
        "place": issue.place(test),
        "data": "real" if real_data else "synthetic",
        "runtime": facts.runtime,
        "backend": backend.name,
        "verdict": result.verdict,
        "detail": result.detail,
        "known": result.known,
        "no_control": no_control,
        "log": result.log,
        "delegate": backend.library,
        "options": backend.options_for_reproducer,
        "compile": [anonymous.text(word, facts) for word in backend.compile_command],
        "interpreter": Path(backend.for_reproducer).stem,
        "prefixes": [case_folder.prefix(n) for n in range(len(test.expected or ()))],
        "threads": backend.threads,
        "scenario": played,
        "as_shipped": test.as_shipped,
        "answered_early": is_answered_early(test.graph),
    }
    texts = {
        "ISSUE.md": issue.render(
            test, result, backend, facts, no_control=no_control, real_data=real_data
        ),
        "case.jsonc": case_text,
        "fault.json": json.dumps(fault, indent=2) + "\n",
        "environment.json": json.dumps(dataclasses.asdict(facts), indent=2) + "\n",
        "reproduce.py": (resources.files(__package__) / "assets/reproduce.py").read_text("utf-8"),
    }
    if played:
        texts["scenarios.py"] = (resources.files(__package__) / "assets/scenarios.py").read_text(
            "utf-8"
        )
    if backend.for_reproducer:
        helper = resources.files("delegate.backends") / backend.for_reproducer
        texts[helper.name] = helper.read_text("utf-8")
    with naming(folder, "write"):
        _write_tolerances(folder, test)
        for name, text in texts.items():
            if text:
                (folder / name).write_text(text, "utf-8")


def _played(scenario: Scenario, test: Test, backend: BackendSpec) -> dict[str, object]:
    """What assets/scenarios.py needs."""
    graph = test.graph
    caching = [backend.caching("CACHE", stores=stores) for stores in (True, False)]
    return {
        "kind": scenario.kind.value,
        "shapes": [scenario.shapes.get(n, graph.tensors[n].shape) for n in graph.inputs],
        "cache_options": [
            {k: v for k, v in each.options.items() if k not in backend.options}
            for each, _ in caching
        ],
        "cache_files": caching[0][1],
    }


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
