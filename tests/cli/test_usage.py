import ctypes.util

import numpy as np
import pytest

from delegate import build_model, load_cases
from tests.support import addition, write_cases


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["-tc=nothing"], "select no case"),
        (["--backend", "Quantum"], "unknown backend 'Quantum'"),
        (["--backend", "xnpack"], "did you mean 'XNNPACK'?"),
        (["--backend", "cpuref"], "; give --delegate LIB"),
        (["modle", "net.tflite"], "did you mean 'model'?"),
        (["net.tflite"], "use `delegate-check model`"),
        (["--delegate", "absent.so"], "absent.so: cannot open"),
        (["--delegate", "cases.json"], "cases.json: "),
        (["--delegate", ctypes.util.find_library("m")], "no TFLite external delegate"),
        (["--delegate-options", "colour"], "not of the form key:value"),
        (["--backend", "CpuRef", "--delegate-options", "backends:GpuAcc"], "disagree"),
        (["cases.json", "-sc=CpuAcc"], "which is absent"),
        (["--shard", "0/3"], "I from 1 to N"),
        (["--timeout", "nan"], "above 0"),
        (["absent.json"], "absent.json: cannot read it"),
        (["--json", "cases.json/report.json"], "cannot write it"),
        (["--json", "."], "it is a folder"),
        (["--baseline", "absent.txt"], "absent.txt: cannot read it"),
        (["sweep", "--operator", "NOPE"], "unknown operator"),
    ],
    ids=str,
)
def test_bad_usage_gets_one_message_and_exit_2(cli, tmp_path, arguments, message):
    write_cases(tmp_path / "cases.json", addition())
    run = cli(*arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert len(run.err.splitlines()) == 1


def test_a_library_that_is_not_arm_nn_runs_as_external(cli, faulty_library):
    run = cli("--delegate", faulty_library, "-tc=Tile_Float32*", report=True)
    assert [result["backend"] for result in run.results] == ["builtin", "XNNPACK", "external"]


def test_a_delegates_own_complaint_about_its_options_is_shown(cli, faulty):
    run = cli(*faulty(colour="red"))
    assert run.status == 2
    assert "colour" in run.err


def test_build_writes_each_model_with_its_inputs_and_expected_outputs(cli, tmp_path):
    assert cli("build", "-o", "models", "--id", "requested/*,armnn/Tile*,armnn/BATCH_*").status == 0
    assert len(list((tmp_path / "models").iterdir())) == 27
    folder = tmp_path / "models/armnn-Tile_Float32"
    [case] = [case for case in load_cases() if case.id == "armnn/Tile_Float32"]
    assert sorted(file.name for file in folder.iterdir()) == [
        "expected_0.npy",
        "input_0.npy",
        "model.tflite",
    ]
    assert (folder / "model.tflite").read_bytes() == build_model(case)
    tiled = np.tile(np.load(folder / "input_0.npy"), (2, 2))
    np.testing.assert_array_equal(np.load(folder / "expected_0.npy"), tiled)


def test_build_stays_inside_its_folder_whatever_the_names(cli, tmp_path):
    names = ["../../escape", "a/b", "a-b", "x" * 1000, "nul\0"]
    cases = write_cases(tmp_path / "cases.json", *(addition(name=name) for name in names))
    assert cli("build", cases, "-o", "models").status == 0
    assert len(list(tmp_path.rglob("model.tflite"))) == len(names)
    assert len(list(tmp_path.glob("models/*/model.tflite"))) == len(names)
