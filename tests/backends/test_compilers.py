"""The backends that compile a model first: TOSA, Vela, a vendor's plug-in, and any command."""

import os
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from delegate.graph import reader
from tests.sources.model.nets import Net, reproduce, scales

VELA = "Ethos-U55-128"
MODELS = ["pretrainedResnet", "pretrainedResnet_quant", "mobilenet_v1_0.25_128_quant"]
POOL = {"stride_w": 1, "stride_h": 1, "filter_width": 2, "filter_height": 2}


def whole(run):
    return next(r for r in run.results if r["id"].endswith("/whole"))


@pytest.mark.npu
@pytest.mark.parametrize(
    ("backend", "case", "verdict"),
    [
        ("TOSA", "MAX_POOL_2D/activation=RELU", "wrong"),
        ("TOSA", "AVERAGE_POOL_2D/activation=RELU", "wrong"),
        ("TOSA", "QUANTIZE/size=4", "wrong"),
        ("TOSA", "FILL/rank=1", "crash"),
        ("NPU", "MIRROR_PAD/mode=SYMMETRIC", "wrong"),
        ("Ethos-U65-256", "SUM/parameters=runtime", "crash"),
    ],
)
def test_a_real_fault_is_known_and_shows_without_the_tool(
    cli, tmp_path, monkeypatch, backend, case, verdict
):
    flags = ["--backend", backend, "--save-failures", "saved"]
    run = cli("sweep", "--id", f"sweep/{case}", *flags, report=True)
    assert [(r["verdict"], bool(r.get("known"))) for r in run.results] == [(verdict, True)]
    [folder] = (tmp_path / "saved").iterdir()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    done = reproduce(folder)
    assert "control: right" in done.stdout
    last = done.stdout.splitlines()[-1]
    assert last == "WRONG" if verdict == "wrong" else done.returncode < 0 or last == "RAISED"


@pytest.mark.npu
@pytest.mark.parametrize("name", MODELS)
def test_real_models_pass_on_tosa(cli, shared, name):
    flags = ["--backend", "TOSA", "--invokes", 1, "--id", "*/whole"]
    run = cli("model", shared / f"models/{name}.tflite", *flags, report=True)
    assert (run.status, whole(run)["verdict"]) == (0, "pass")
    assert "simulation" in run.report["environment"]["emulated"]["npu"]


@pytest.mark.npu
def test_a_dropped_relu_is_repaired_with_no_pin(cli, tmp_path):
    net, options = Net(), POOL | {"padding": "SAME", "fused_activation_function": "RELU"}
    net.node(
        "NEG", [net.node("MAX_POOL_2D", [net.input([1, 6, 6, 4])], None, "Pool2DOptions", options)]
    )
    flags = ["-o", "out.tflite", "--backend", "TOSA"]
    run = cli("repair", net.save(tmp_path / "m.tflite"), *flags, report=True)
    assert [edit["kind"] for edit in run.report["repair"]["edits"]] == ["rewrite"]
    assert (run.status, whole(run)["verdict"]) == (0, "pass")


@pytest.mark.npu
def test_openvino_is_right_on_any_cpu_and_is_called_no_npu(cli, shared, tmp_path):
    model, home = shared / "models/pretrainedResnet.tflite", tmp_path / "home"
    home.mkdir()
    run = cli("model", model, "--backend", "NPU", report=True, env={"HOME": str(home)})
    assert (run.status, whole(run)["verdict"]) == (0, "pass")
    assert "no NPU" in run.report["environment"]["emulated"]["npu"]
    assert not list(home.glob("intel*"))  # Where its telemetry keeps an id.


@pytest.mark.npu
@pytest.mark.parametrize("name", [*MODELS, "split_concat"])
def test_the_placement_is_that_of_velas_own_output(cli, shared, tmp_path, name):
    model = shared / f"models/{name}.tflite"
    vela = [sys.executable, "-m", "ethosu.vela", model, "--accelerator-config", VELA.lower()]
    subprocess.run(vela, cwd=tmp_path, check=True, capture_output=True)
    theirs = reader.read(next(tmp_path.glob("output/*_vela.tflite"))).nodes
    run = cli("model", model, "--backend", VELA, "--invokes", 1, report=True)
    left = Counter(r["operator"] for r in run.results if "node" in r and r["verdict"] == "fallback")
    assert left == Counter(node.operator for node in theirs if not node.custom_name)
    assert (run.status, "pass" in run.verdicts()) == (1, False)


@pytest.mark.npu
def test_vela_gives_estimates_and_no_recommendation(cli, tmp_path):
    net = Net()
    x = net.input([1, 8, 8, 4], "int8", scales=scales(0.1))
    x = net.node("RELU", [net.binary("ADD", x, x)])
    model = net.save(tmp_path / "m.tflite")
    run = cli("profile", model, "--backend", VELA, "--seconds", 0.05, report=True)
    [estimate] = [r["estimate"] for r in run.results if "estimate" in r]
    assert (estimate["cycles"] > 0, f"Ship on {VELA}" in run.out) == (True, False)


@pytest.mark.npu
def test_a_rewrite_moves_a_node_onto_the_npu(cli, tmp_path):
    net = Net()
    x = net.input([2, 4], "int8", scales=scales(0.1))
    x = net.node("PAD", [net.binary("ADD", x, x), net.constant([[0, 0], [0, 1]])], [2, 5])
    x = net.node("GATHER_ND", [x, net.constant([[1], [0]])], [2, 5], "GatherNdOptions", version=3)
    net.binary("ADD", x, x)
    flags = ["-o", "out.tflite", "--backend", "Ethos-U85-256", "--delegate-more"]
    run = cli("repair", net.save(tmp_path / "m.tflite"), *flags, report=True)
    [before], [after] = (run.report["repair"][side] for side in ("before", "after"))
    assert (before["partitions"], after["partitions"]) == (3, 1)
    assert "only compiled" in run.out


@pytest.mark.npu
@pytest.mark.parametrize(
    ("fault", "scale", "verdict"),
    [("copy", 0.2, "pass"), ("copy", 0.3, "wrong"), ("crash", 0.2, "crash")],
)
def test_velas_output_goes_to_the_delegate(cli, npu_library, tmp_path, fault, scale, verdict):
    """x + x at twice the scale has the bytes of x, so a stand-in can get it right."""
    net = Net()
    x = net.input([1, 4, 4, 8], "int8", scales=scales(0.1))
    net.node("ADD", [x, x], None, "AddOptions", like={"scales": scales(scale)}, version=2)
    flags = ["--backend", VELA, "--delegate", npu_library, "--delegate-options", f"fault:{fault}"]
    run = cli("model", net.save(tmp_path / "m.tflite"), *flags, report=True)
    assert run.verdicts() == {verdict: 2}


COMPILER = """
import os, signal, sys, time
from dataclasses import replace
from pathlib import Path
from delegate.graph import reader, writer

mode, source, target = sys.argv[1:]
graph = reader.read(Path(source))
if graph.nodes[0].operator == "MUL":
    if mode == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    time.sleep(60 * (mode == "hang"))
    if mode == "error":
        sys.exit("no tiles left")
    custom = {"operator": "CUSTOM", "custom_name": b"npu", "options_table": None, "options": {}}
    graph = replace(graph, nodes=[replace(graph.nodes[0], **custom)])
Path(target).write_bytes(b"junk" if mode == "junk" else writer.write(graph))
"""


@pytest.mark.parametrize(
    ("mode", "fault", "operator", "verdict"),
    [
        ("right", "none", "MUL", "pass"),
        ("right", "triple", "MUL", "wrong"),
        ("right", "none", "ADD", "fallback"),
        *((mode, "none", "MUL", mode) for mode in ("crash", "error")),
        ("junk", "none", "MUL", "error"),
        ("hang", "none", "MUL", "timeout"),
    ],
)
def test_any_compiler_can_stand_before_a_delegate(
    cli, npu_library, tmp_path, mode, fault, operator, verdict
):
    net = Net()
    net.binary(operator, net.input([4]), net.constant([2], "float32"))
    (tmp_path / "a b.py").write_text(COMPILER)
    command = f"{shlex.join([sys.executable, str(tmp_path / 'a b.py'), mode])} {{input}} {{output}}"
    flags = ["--delegate", npu_library, "--delegate-options", f"fault:{fault}", "--id", "m/0.*"]
    flags += ["--backend", "external", "--timeout", 2 if mode == "hang" else 60]
    run = cli("model", net.save(tmp_path / "m.tflite"), "--compile", command, *flags, report=True)
    [result] = run.results
    assert result["verdict"] == verdict
    assert (result.get("stage") == "compile") == (mode != "right")
