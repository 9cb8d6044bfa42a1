"""What tests share, besides fixtures."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from delegate.backends import board
from delegate.check import tolerance, verdict
from delegate.engine.make import make

ROOT = Path(__file__).parent.parent
FIRST_FOUR = "ADD,SUB,TILE,GATHER_ND"


class Run(NamedTuple):
    status: int
    out: str
    err: str
    report: dict | None

    @property
    def with_scenarios(self):
        assert self.report, self.err
        return self.report["results"]

    @property
    def results(self):
        """Without the scenarios of a whole model, unless they fail."""
        failures = ("wrong", "error", "crash", "timeout", "flaky")
        return [
            result
            for result in self.with_scenarios
            if not result["name"].startswith("whole model")
            or "scenario" not in result
            or result["verdict"] in failures
        ]

    def verdicts(self, **where):
        """How many results have each verdict, among those with these field values."""
        return Counter(
            result["verdict"]
            for result in self.results
            if all(result[field] == value for field, value in where.items())
        )


def compiled_delegate(name, folder):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = folder / f"lib{name.removesuffix('_delegate')}.so"
    flags = ["-shared", "-fPIC", "-pthread", "-O1", "-Wall", f"-I{Path(board.__file__).parent}"]
    source = ROOT / f"tests/faulty_delegate/{name}.c"
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    # A reproducer knows only the library's name, and leaves it to the loader to find it.
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])
    )
    return library


def tolerance_of(case):
    return tolerance.bound_of_case(case).tolerance


def first_mismatch(case, invokes):
    """What the judge finds in these outputs of each invoke, against the case's own."""
    test = make(case, generated=True)
    return verdict.first_mismatch(test.graph, test.expected[: len(invokes)], invokes)


def entry(values, type="float32", **extra):
    """A case file's tensor, from nested lists."""
    array = np.array(values, object)
    return {"data": array.ravel().tolist(), "dims": list(array.shape), "type": type, **extra}


def suite(operator, inputs, outputs, name="case", **extra):
    """A case file's suite of one case."""
    case = {"name": name, "inputs": inputs, "outputs": outputs}
    return {"name": f"{operator} suite", "operator": operator, "cases": [case], **extra}


def addition(size=2, name="case"):
    """A right ADD whose output has `size` elements."""
    ones = entry([1] * size)
    return suite("Add", [ones, ones], [entry([2] * size)], name)


def write_cases(path, *suites):
    path.write_text(json.dumps(suites), "utf-8")
    return path
