"""The command, on models whose slow parts are known. No test depends on how fast a machine is."""

import json
import re

import pytest

from delegate.backends.clocks import Clocks
from delegate.backends.place import Place
from tests.sources.model import nets
from tests.sources.model.nets import CODES, Net

QUICK = ("--seconds", 0.1)


@pytest.fixture
def chain(tmp_path):
    net = Net()
    x = net.input([1, 8])
    for operator in ("ABS", "RELU", "TANH", "NEG", "SQUARE"):
        x = net.node(operator, [x])
    return net.save(tmp_path / "chain.tflite")


def timings(run):
    return {
        (r["backend"], r["timing"]["threads"]): r["timing"]
        for r in run.with_scenarios
        if "timing" in r
    }


def test_the_partition_that_sleeps_is_named_first(cli, faulty, chain, tmp_path):
    delegate = faulty("decline", operator=CODES["TANH"], sleeps=CODES["NEG"])
    run = cli("profile", chain, *delegate, *QUICK, "--explorer", "x.json", "--lava", report=True)
    assert run.status == 0
    own = run.out.partition("Where the time goes on external\n")[2].splitlines()
    assert own[0].endswith("partition of nodes 3-4")
    assert "node 2 TANH, on XNNPACK; it lies between two partitions" in own[4]
    steps = timings(run)["external", 1]["steps"]
    assert [(s["delegated"], s["nodes"]) for s in steps] == [(1, [0, 1]), (0, [2]), (1, [3, 4])]
    assert steps[2]["median_ms"] >= 50
    assert re.match("Ship on (XNNPACK|builtin)", run.out.splitlines()[-1])
    assert re.search(r"=external\.chain\.whole RESULT=\w+ MEASUREMENT=[\d.]+ UNITS=ms>", run.out)

    def colours(name):
        results = json.loads((tmp_path / name).read_text())["main"]["results"]
        return [results[str(node)]["value"] for node in range(5)]

    assert colours("x.json") == ["pass", "pass", "fallback", "pass", "pass"]
    assert colours("x.placement.json")[1:4] == ["partition 1", "TFLite's own kernel", "partition 2"]
    assert min(colours("x.time.json")[3:]) >= 25


def test_a_delegate_that_is_fast_and_wrong_is_not_recommended(cli, faulty, tmp_path):
    net = Net()
    net.convolution(net.input([1, 32, 32, 16]), 16)
    model = net.save(tmp_path / "heavy.tflite")
    run = cli("profile", model, *faulty("write_nothing"), *QUICK, report=True)
    assert run.status == 1
    assert ("external", 1) in timings(run)
    assert re.search(r"^external +wrong ", run.out, re.MULTILINE)
    assert re.match("Ship on (XNNPACK|builtin)", run.out.splitlines()[-1])


def test_a_model_that_cannot_be_timed_fails_and_says_why(cli, tmp_path):
    net = Net()
    net.node("NEG", [net.input([2])])
    net.node("GATHER", [net.input([3], "string"), net.constant([0, 1])], [2], "GatherOptions")
    run = cli("profile", net.save(tmp_path / "words.tflite", [1, 4]), *QUICK)
    assert (run.status, run.err) == (1, "")
    assert re.search("^Not checked on builtin: .*string", run.out, re.MULTILINE)
    assert "nothing could be timed" in run.out


def test_a_backend_that_crashes_has_a_verdict_and_no_time(cli, faulty, chain):
    run = cli("profile", chain, *faulty("crash_invoke"), *QUICK, report=True)
    assert run.status == 1
    assert set(timings(run)) == {("builtin", 1), ("XNNPACK", 1)}
    assert re.search(r"^external +crash +- ", run.out, re.MULTILINE)


def test_each_number_of_threads_is_judged_and_timed(cli, chain):
    run = cli("profile", chain, "--backend", "XNNPACK", "--threads", "1, 2", *QUICK, report=True)
    assert set(timings(run)) == {(name, n) for name in ("builtin", "XNNPACK") for n in (1, 2)}
    assert [r["verdict"] for r in run.with_scenarios if r["id"] == "chain/whole/threads=2"] == [
        "pass"
    ] * 2
    for timing in timings(run).values():
        assert 0 < timing["low_ms"] <= timing["median_ms"] <= timing["high_ms"]


def test_under_emulation_nothing_is_recommended(cli, chain):
    run = cli("profile", chain, *QUICK, env={"DELEGATE_CHECK_EMULATED_CPU": "QEMU"})
    assert run.out.endswith("with an emulated CPU, times mean nothing for hardware.\n")
    assert "Ship" not in run.out


def test_a_loop_is_one_step(cli, tmp_path):
    run = cli("profile", nets.loop(tmp_path / "loop.tflite"), *QUICK, report=True)
    assert [step["nodes"] for step in timings(run)["builtin", 1]["steps"]] == [[0]]


@pytest.mark.parametrize(
    "flags", [["--threads", "0"], ["--threads", "1,,2"], ["--threads", ""], ["--seconds", "nan"]]
)
def test_bad_flags(cli, chain, flags):
    run = cli("profile", chain, *flags)
    assert (run.status, flags[0] in run.err) == (2, True)


def test_model_colours_each_signature_under_model_explorers_name_for_it(cli, faulty, tmp_path):
    encode, decode = Net(), Net()
    encode.node("NEG", [encode.input([4])])
    decode.node("TANH", [decode.node("ABS", [decode.input([4])])])
    model = nets.signatures(tmp_path / "two.tflite", encode=encode, decode=decode)
    cli("model", model, *faulty("wrong_value", operator=CODES["TANH"]), "--explorer", "x.json")
    graphs = json.loads((tmp_path / "x.json").read_text())
    found = {
        name: [d["value"] for d in graph["results"].values()] for name, graph in graphs.items()
    }
    assert found == {"encode": ["pass"], "decode": ["pass", "wrong"]}
    assert not (tmp_path / "x.time.json").exists()


def test_the_clocks_of_a_board_that_heats_up(tmp_path):
    def put(**values):
        cpu, thermal = "devices/system/cpu/cpu0/cpufreq/scaling_", "class/thermal/"
        paths = {
            **{name: cpu + name for name in ("governor", "cur_freq")},
            "temp": f"{thermal}thermal_zone0/temp",
            **{name: f"{thermal}cooling_device0/{name}" for name in ("type", "cur_state")},
        }
        for name, value in values.items():
            (path := tmp_path / paths[name]).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")

    (place := Place()).sysfs = tmp_path
    assert Clocks(place).facts() == {}
    put(governor="ondemand", cur_freq=2400000, temp=55000, type="cpufreq-cpu0", cur_state=0)
    (clocks := Clocks(place)).sample()
    assert not clocks.throttling
    put(cur_freq=1200000, temp=85300, cur_state=2)
    clocks.sample()
    assert "cpufreq-cpu0" in clocks.throttling
    facts = {"governor": "ondemand", "frequency": "1200 to 2400 MHz", "temperature": "55 to 85 °C"}
    assert clocks.facts() == facts
