"""A program that uses every public name and argument of the release."""

import dataclasses
import importlib.util
import math

import numpy as np
import pytest

import delegate
from delegate import Case, InputError, Quantisation, Result, Tensor, Verdict

RUNTIME = "litert" if importlib.util.find_spec("ai_edge_litert") else "tflite-runtime"


def test_it_defines_builds_and_runs_cases(saved, faulty_library):
    half = Quantisation(scale=0.5, zero_point=1, axis=0)
    assert Quantisation(0.5, 1, 0) == half == (0.5, 1, 0)
    first = Tensor(data=np.int8([1, -9]), quantisation=half, second=np.int8([3, 5]))
    constant = Tensor(np.int8(4), half, constant=True, variable=False)
    assert (first.type, str(first), str(constant)) == ("qint8", "qint8[2]", "const qint8[]")
    [loaded] = [case for case in delegate.load_cases(saved / "cases.json") if case.tolerance]
    assert (loaded.tolerance.absolute, loaded.tolerance.relative, loaded.version) == (1, 0, 2)
    full = Case(
        operator="ADD",
        inputs=[first, constant],
        outputs=[Tensor(np.int8([4, 1]), half, second=np.int8([6, 8]))],
        options={"fused_activation_function": "RELU"},
        name="name",
        suite="suite",
        id="my/id",
        lowerings=("by hand",),
        version=2,
        tolerance=loaded.tolerance,
        options_table="AddOptions",
        unsupported="",
    )
    assert full.operands == [first, constant]
    assert delegate.build_model(case=full)[4:8] == b"TFL3"
    ones = Tensor(np.float32([1, 1, 1]))
    short = Case("ADD", [ones, ones], [Tensor(np.float32([2, 2, 2]))], {})
    results = delegate.run(
        cases=iter([full, short, dataclasses.replace(short, unsupported="why")]),
        backends=["builtin", "external"],
        delegate=faulty_library,
        delegate_options={"fault": "wrong_value", "elements": "3"},
        runtime=RUNTIME,
        workers=2,
        timeout=math.inf,
    )
    assert [(r.id, r.backend, r.verdict) for r in results] == [
        ("my/id", "builtin", Verdict.PASS),
        ("add/case", "builtin", Verdict.PASS),
        ("add/case.2", "builtin", Verdict.UNSUPPORTED),
        ("my/id", "external", Verdict.PASS),
        ("add/case", "external", Verdict.WRONG),
        ("add/case.2", "external", Verdict.UNSUPPORTED),
    ]
    named, wrong = results[0], results[4]
    assert (named.suite, named.name, named.operator) == ("suite", "name", "ADD")
    assert (named.lowerings, named.type, results[2].detail) == (("by hand",), "qint8", "why")
    assert (wrong.signature, wrong.elements) == ("ADD(float32[3], float32[3]) -> float32[3]", 9)
    seen = wrong.difference
    assert (seen.output, seen.index, seen.differing, seen.shape) == (0, (2,), 1, (3,))
    assert (seen.window_start, seen.window_differs) == (0, (False, False, True))
    assert (seen.window_expected[2], seen.window_actual[2]) == (seen.expected, seen.actual)


def test_it_loads_cases(saved):
    cases = delegate.load_cases(str(saved / "cases.json"), saved / "case.jsonc")
    assert [case.operator for case in cases] == ["ADD", "ADD", "TILE", "ADD", "Frobnicate", "ADD"]
    with pytest.raises(InputError):
        delegate.build_model(cases[4])
    with pytest.raises(InputError):
        delegate.load_cases(saved / "absent.json")
    built_in = {case.id: case for case in delegate.load_cases()}
    assert sum(id.startswith("requested/") for id in built_in) == 24
    tile = built_in["armnn/Tile_Float32"]
    assert (tile.suite, tile.name, tile.outputs[0].data.shape) == ("armnn", "Tile_Float32", (4, 6))


def test_it_makes_and_reads_results():
    fields = {"id": "i", "suite": "s", "name": "n", "operator": "ADD", "backend": "builtin"}
    fields |= {"verdict": Verdict.CRASH, "detail": "d", "lowerings": ("l",), "type": "t", "node": 3}
    fields |= {"log": "l", "command": "c", "signature": "g", "deviation": None, "board": "b"}
    fields |= {"symptom": "y", "stage": "invoke", "signal": "SIGSEGV", "difference": None}
    fields |= {"elements": 4, "traits": {"rank": "1"}}
    result = Result(*fields.values())
    assert result == Result(**fields)
    assert {name: getattr(result, name) for name in fields} == fields
    words = ["pass", "fallback", "wrong", "error", "crash", "timeout", "flaky", "unsupported"]
    for word in (*words, "skipped"):
        assert Verdict(word) is Verdict[word.upper()]
        assert Verdict(word) == word == str(Verdict(word))
    assert [word for word in words if Verdict(word).fails()] == words[2:7]
    assert Verdict.FALLBACK.fails(require_delegation=True)
