"""Saved reports to read, and readers for what comes out."""

import json
import re
from xml.etree import ElementTree

# What LAVA's dispatcher watches for, anywhere in a board's output.
LAVA_SIGNAL = re.compile(r"<LAVA_SIGNAL_(\S+) ([^>]+)>")


def result(id, verdict="pass", backend="CpuAcc", **extra):
    """A result with just the fields that every report has."""
    names = {"id": id, "suite": "suite", "name": id, "operator": "ADD", "backend": backend}
    return names | {"verdict": verdict, "detail": "", "lowerings": []} | extra


def report(results, **environment):
    return {"format": 1, "environment": environment, "results": list(results)}


def save(path, results, **environment):
    path.write_text(json.dumps(report(results, **environment)), "utf-8")
    return path


def lava_results(output):
    """Each test case's result, by its name. Any other signal, or a name used twice, is an error."""
    results = {}
    for kind, parameters in LAVA_SIGNAL.findall(output):
        assert kind == "TESTCASE"
        fields = dict(parameter.split("=") for parameter in parameters.split())
        assert list(fields) == ["TEST_CASE_ID", "RESULT"]
        assert re.fullmatch(r"[-_a-zA-Z0-9.]+", fields["TEST_CASE_ID"])
        assert fields["TEST_CASE_ID"] not in results
        results[fields["TEST_CASE_ID"]] = fields["RESULT"]
    assert output.count("<LAVA_") == len(results)
    return results


def junit_outcomes(path):
    """The element inside each test case, or "pass", by its class and name."""
    cases = list(ElementTree.parse(path).iter("testcase"))
    outcomes = {(c.get("classname"), c.get("name")): c[0].tag if len(c) else "pass" for c in cases}
    assert len(outcomes) == len(cases)
    return outcomes
