"""No output destroys a file, and none is lost because of another."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pytest

from delegate import InputError, shell
from delegate.cli import program, values
from delegate.reports.text import printable
from tests.reports.samples import junit_outcomes, lava_results, result, save
from tests.support import ROOT, addition, write_cases


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--baseline known --json known", "--baseline known and --json known need different"),
        ("--junit known --baseline ./known", "need different files"),
        ("--baseline known --html link", "need different files"),
        ("--baseline known --html hard-link", "need different files"),
        ("--json new --junit new", "--json new and --junit new need different files"),
        ("--json new --write-baseline sub/../new", "need different files"),
        ("--json new --junit new/a.xml", "need different files"),
        ("--json new --save-failures new", "need different files"),
        ("cases.json --json cases.json", "--json cases.json and the input cases.json need"),
        ("--delegate known --json known", "need different files"),
        ("doctor --delegate known --json known", "need different files"),
        ("model m.tflite --input a.npy --html a.npy", "need different files"),
        ("repair m.tflite -o m.tflite", "need different files"),
        ("--journal new --json new", "need different files"),
        ("report a.json --junit a.json", "need different files"),
        ("report a.json --write-baseline a.json", "need different files"),
        ("report a.json --json cases.json", "would overwrite a case file"),
        ("report a.json --json a.npy", "would overwrite"),
        ("report a.json --json program", "would overwrite"),
        ("--json --lava", "--json needs a value, but --lava is a flag"),
        ("--save-failures -tc=x", "--save-failures needs a value"),
        ("-tce --require-delegation", "--test-case-exclude needs a value"),
        ("--backend builtin --delegate --lava", "--delegate needs a value"),
    ],
)
def test_a_slip_that_would_cost_a_file_or_a_flag_is_refused(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("known").write_text("a,builtin,wrong\n")
    os.symlink("known", "link")
    os.link("known", "hard-link")
    np.save("a.npy", np.ones(2))
    shutil.copy("/bin/sh", "program")
    write_cases(Path("cases.json"), addition())
    save(Path("a.json"), [result("a")])
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        program.run(words.split())
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", program._COMMANDS)
def test_no_flag_names_a_file_in_a_way_that_escapes_the_check(name):
    command = __import__(f"delegate.cli.{name}", fromlist=["command"]).command
    for param in command.params:
        assert not isinstance(param.type, (click.Path, click.File)), param.name
        if (param.metavar or "").strip("[]").startswith(("FILE", "DIR", "LIB")):
            assert isinstance(param.type, values.Text), param.name


def test_a_report_and_a_baseline_can_be_brought_up_to_date_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("a.json"), [result("a", "wrong")])
    save(Path("b.json"), [result("b")])
    Path("known").write_text("")
    words = "report a.json b.json --json a.json --baseline known --write-baseline known"
    assert program.run([*words.split(), "--junit", os.devnull, "--html", os.devnull]) == 1
    assert [r["id"] for r in json.loads(Path("a.json").read_text())["results"]] == ["a", "b"]
    assert Path("known").read_text().endswith("\na,CpuAcc,wrong\n")


def test_a_file_in_shared_memory_is_replaced_like_any_other(tmp_path):
    saved = str(save(tmp_path / "a.json", [result("a")]))
    with tempfile.NamedTemporaryFile("r", dir="/dev/shm") as file:
        for _ in range(2):
            assert program.run(["report", saved, "--json", file.name]) == 0
        assert json.loads(Path(file.name).read_text())["format"] == 1


def test_an_output_that_cannot_be_written_does_not_cost_the_others(cli, tmp_path):
    outputs = ["--json", "/dev/full", "--junit", "ok.xml", "--lava", "--write-baseline", "known"]
    run = cli("--backend", "builtin", "--id", "armnn/ADD_FP32", *outputs)
    assert run.status == 2
    assert run.err == "delegate-check: /dev/full: cannot write it: No space left on device\n"
    assert list(junit_outcomes(tmp_path / "ok.xml").values()) == ["pass"]
    assert lava_results(run.out) == {"builtin.armnn.ADD_FP32": "pass"}
    assert "covers builtin" in (tmp_path / "known").read_text()
    assert run.out.endswith("/dev/full could not be written\nFAILED: 1 pass\n")


def test_reproducers_of_an_earlier_run_are_named(cli, faulty, tmp_path):
    def run(name):
        words = ["--id", f"armnn/{name}", *faulty("wrong_value"), "--save-failures", "saved"]
        return cli(*words, report=True).report["environment"]["warnings"]

    assert run("SUB_UINT8") == run("SUB_UINT8") == []
    assert run("SUB_FP32") == [
        "saved also holds reproducers from an earlier run: external-armnn-SUB_UINT8"
    ]
    assert len(list(tmp_path.glob("saved/*/reproduce.py"))) == 2


@pytest.mark.parametrize(
    "name", ["a\nb", "-\x1b[0m%s\\'\"$x", "\udcff\u2028é", "<LAVA_x", "end\n\n"]
)
def test_a_printed_word_means_the_same_to_a_shell(name):
    line = shell.command(["printf", "%s", name])
    assert printable(line) == line
    for program_name in ["bash"] if name.endswith("\n") else ["bash", "sh"]:
        assert subprocess.check_output([program_name, "-c", line]) == os.fsencode(name)


def test_the_command_printed_for_a_file_with_a_newline_in_its_name_runs(cli, faulty, tmp_path):
    cases = write_cases(tmp_path / "two\nlines.json", addition())
    [line] = [x for x in cli(cases, *faulty("wrong_value")).out.splitlines() if x[:4] == "  $ "]
    script = line.replace("$ delegate-check", shell.command([sys.executable, "-m", "delegate"]))
    done = subprocess.run(script, shell=True, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "FAILED: 1 wrong")
