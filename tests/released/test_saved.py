"""What the release stored opens whole, and means what it meant."""

import json
import sys

import pytest

from delegate import load_cases
from delegate.cli import main

# Each saved run: its command, and the fault that the fake delegate was given.
RUNS = {
    "run": ("run cases.json --backend builtin", {"fault": "wrong_value", "elements": 3}),
    "sweep": ("sweep --operator ADD,TILE --cases 6", {"fault": "wrong_value", "operator": 0}),
    "model": ("model net.tflite", {"fault": "wrong_value", "operator": 28}),
}
NAMES = ("id", "suite", "name", "operator", "backend", "verdict", "lowerings", "type", "node")


def read(path):
    return json.loads(path.read_text("utf-8"))


def as_much_as(old, new):
    """`new`, without the fields that `old` lacks: formats may grow."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_much_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_much_as, old, new))
    return new


@pytest.fixture
def report(saved, monkeypatch):
    """The status of `report`, run in this process."""
    monkeypatch.chdir(saved)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(words):
        monkeypatch.setattr(sys, "argv", ["delegate-check", "report", *words.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code

    return run


@pytest.mark.parametrize("name", [*RUNS, "boards"])
def test_a_report_opens_whole(saved, report, name):
    assert report(f"{name}.json --json again.json --junit a.xml --html a.html --lava") == 1
    old = read(saved / f"{name}.json")
    assert as_much_as(old, read(saved / "again.json")) == old


def test_shards_merge_into_the_whole_run(saved, report):
    assert report("shard-2.json shard-1.json --json again.json --baseline sweep.txt") == 0
    old, merged = read(saved / "sweep.json"), read(saved / "again.json")
    for member in ("environment", "results"):
        assert as_much_as(old[member], merged[member]) == old[member]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_old_results_and_meets_its_old_baseline(saved, cli, faulty, report, name):
    words, fault = RUNS[name]
    run = cli(*words.split(), *faulty(**fault), "--baseline", f"{name}.txt", report=True)
    assert run.status == 0, run.out
    old = read(saved / f"{name}.json")["results"]
    assert [[r.get(key) for key in NAMES] for r in run.results] == [
        [r.get(key) for key in NAMES] for r in old
    ]
    assert report(f"{name}.json --baseline {name}.txt") == 0
    assert report(f"{name}.json --baseline suites.txt") == 1


def test_a_baseline_of_the_built_in_suites_holds_though_they_grow(saved, cli, faulty):
    words = ["--id", "requested/*,armnn/ADD*,armnn/SUB*", "--baseline", "suites.txt"]
    assert cli(*words, *faulty("decline", operator=0)).status == 0
    run = cli(*words, *faulty())
    assert run.status == 1
    assert "12 changes" in run.out


def test_a_reproducers_case_opens_whole(saved):
    [case] = load_cases(saved / "case.jsonc")
    assert (case.id, case.operator) == ("case/sweep_add/sweep_add_broadcast_nnb", "ADD")
    tensors = [(t.type, t.data.tolist()) for t in (*case.inputs, *case.outputs)]
    assert tensors == [("float32", 1), ("float32", 1), ("float32", 2)]


def test_doctors_json_keeps_its_fields(saved, cli):
    run = cli("doctor", "--backend", "builtin", "--json")
    old, new = read(saved / "doctor.json"), json.loads(run.out)
    assert (run.status, new["format"], new["exit_status"]) == (0, 1, 0)
    for before, after in ((old, new), (old["environment"], new["environment"])):
        assert {key: type(after[key]) for key in before} == {k: type(v) for k, v in before.items()}
    checks = {check["name"]: check for check in new["checks"]}
    for check in old["checks"]:
        assert set(check) - set(checks[check["name"]]) == set()
    assert [checks[name]["status"] for name in ("numpy", "runtime", "builtin")] == ["ok"] * 3
