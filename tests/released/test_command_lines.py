"""Every flag and exit status of the release."""

import importlib.util
import json

import numpy as np
import pytest

from tests.reports.samples import junit_outcomes, lava_results

RUNTIME = "litert" if importlib.util.find_spec("ai_edge_litert") else "tflite-runtime"
OUTPUTS = "--junit a.xml --html a.html --lava --write-baseline new.txt --require-delegation"
COMMON = f"{OUTPUTS} --runtime {RUNTIME} --timeout 30.5 --shard 1/1 --save-failures found"
LONG = (
    "--jobs 2 --test-suite * --test-suite-exclude x --test-case * --test-case-exclude {} "
    "--subcase EXT* --subcase-exclude builtin --id *"
)
SHORT = "-j 2 -ts=* -tse=x -tc * -tce {} -sc=ext* -sce builtin --id *"


@pytest.mark.parametrize(
    ("words", "fault", "verdicts"),
    [
        (
            "cases.json " + LONG.format("t*,unknown"),
            {"fault": "decline"},
            {"cases/tflite_s_own/quantised": "fallback"},
        ),
        (
            "sweep --operator ADD --operator tile --cases 3 --seed 5 " + SHORT.format("*=RELU*"),
            {"fault": "raise_invoke", "operator": 0},
            {"sweep/ADD/seed=5": "error", "sweep/TILE/seed=5": "pass"},
        ),
        (
            "model net.tflite --input x.npy --save-real-data " + SHORT.format("*RESHAPE"),
            {"fault": "wrong_value", "operator": 28},
            {"net/0.add": "pass", "net/1.tanh": "wrong", "net/whole": "wrong"},
        ),
    ],
    ids=["run", "sweep", "model"],
)
def test_a_run_with_every_flag(saved, cli, faulty, words, fault, verdicts):
    np.save(saved / "x.npy", np.float32([[0.1, 0.2, 0.3, 0.4]]))
    run = cli(*words.split(), *COMMON.split(), "--backend=builtin", *faulty(**fault), report=True)
    assert run.status == 1
    assert {result["id"]: result["verdict"] for result in run.results} == verdicts
    failed = {id: verdict for id, verdict in verdicts.items() if verdict != "pass"}
    id = list(verdicts)[-1]
    name = "external." + id.replace("/", ".").replace("=", "-")
    assert lava_results(run.out)[name] == ("fail" if id in failed else "pass")
    outcomes = junit_outcomes(saved / "a.xml")
    plain = {pair: kind for pair, kind in outcomes.items() if "/whole/" not in pair[1]}
    passed = [kind == "pass" for (group, _), kind in plain.items() if group != "delegate-check"]
    assert passed == [id not in failed for id in verdicts]
    assert (saved / "a.html").read_text().lower().startswith("<!doctype html>")
    lines = (saved / "new.txt").read_text().split("\n\n")[1].splitlines()
    assert lines == [f"{id},external,{verdict}" for id, verdict in failed.items()]
    scripts = list(saved.glob("found/*/reproduce.py"))
    assert len(scripts) == (fault["fault"] != "decline")


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        ("cases.json -ltc -ts=add*", ["two", "three"]),
        ("run cases.json --list-test-cases -ts=tile*", ["twice"]),
        ("-lts --id armnn/Tile_Float32 --backend XNNPACK", ["TileTests_XNNPACKTests"]),
        ("model net.tflite --list-test-suites", ["net"]),
        ("sweep -c --operator ADD,SUB --cases 50 --shard 2/3", ["17"]),
        ("cases.json --count", ["5"]),
    ],
)
def test_listings(saved, cli, words, lines):
    run = cli(*words.split())
    assert (run.status, run.out.splitlines()) == (0, lines)


@pytest.mark.parametrize(
    ("words", "status", "folders"),
    [
        ("-o out -ts=*suite -tse=add* -tc=t* -tce=x --id=*", 0, ["cases-tile_suite-twice"]),
        ("--output out --test-case unknown", 1, []),
    ],
)
def test_build(saved, cli, words, status, folders):
    assert cli("build", "cases.json", *words.split()).status == status
    assert [path.name for path in (saved / "out").iterdir()] == folders
    for name in folders:
        files = sorted(path.name for path in (saved / "out" / name).iterdir())
        assert files == ["expected_0.npy", "input_0.npy", "model.tflite"]


def test_doctor(cli, faulty, tmp_path):
    words = ["--runtime", RUNTIME, "--timeout", 30, "--json", "a.json"]
    assert cli("doctor", *faulty("wrong_value"), *words).status == 1
    assert json.loads((tmp_path / "a.json").read_text())["exit_status"] == 1


def test_report(saved, cli):
    words = "report run.json --json run.json --baseline run.txt --write-baseline run.txt"
    assert cli(*words.split(), *OUTPUTS.replace("--write-baseline new.txt", "").split()).status == 0
    assert "cases/add_suite/three,external,wrong" in (saved / "run.txt").read_text()
    document = json.loads((saved / "run.json").read_text())
    document["environment"]["interrupted"] = True
    (saved / "run.json").write_text(json.dumps(document))
    assert cli("report", "run.json").status == 130


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("--version", 0),
        ("-h", 0),
        ("sweep --help", 0),
        ("--frobnicate", 2),
        ("report cases.json", 2),
        ("--backend external --delegate ./absent.so", 2),
    ],
)
def test_other_statuses(saved, cli, words, status):
    assert cli(*words.split()).status == status
