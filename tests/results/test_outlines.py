"""A baseline follows a model through a re-export and a new file name."""

import shutil

import pytest

from tests.sources.model.nets import CODES, Net


def saved(path, *operators):
    net = Net()
    x = net.input([8])
    for operator in operators:
        x = net.node(operator, [x])
    return net.save(path)


@pytest.mark.litert
@pytest.mark.parametrize("name", ["exported.tflite", "release-2.tflite"])
def test_a_harmless_node_more_is_no_change(cli, shared, tmp_path, name):
    flags = ["--backend", "XNNPACK"]
    cli("model", shared / "inputs/exported.tflite", *flags, "--write-baseline", "known.txt")
    shutil.copy(shared / "inputs/exported_again.tflite", tmp_path / name)
    run = cli("model", name, *flags, "--baseline", "known.txt")
    assert (run.status, "0 changes" in run.out) == (0, True)


@pytest.mark.parametrize(
    ("operators", "changed"),
    [
        (("ABS", "TANH", "NEG", "EXP"), []),
        (("NEG", "TANH", "EXP"), []),
        (("TANH", "NEG", "EXP", "NEG"), ["new/3.neg"]),
    ],
)
def test_only_a_new_fallback_is_reported(cli, faulty, tmp_path, operators, changed):
    declining = faulty("decline", operator=CODES["NEG"])
    old = saved(tmp_path / "old.tflite", "TANH", "NEG", "EXP")
    cli("model", old, *declining, "--write-baseline", "known.txt")
    new = saved(tmp_path / "new.tflite", *operators)
    run = cli("model", new, *declining, "--baseline", "known.txt")
    lines = [line.split()[0] for line in run.out.splitlines() if "-> fallback" in line]
    assert (run.status, lines) == (len(changed), changed)
