"""Reports of real runs answer the user's question, in the terminal and in the page."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.reports.samples import result, save
from tests.sources.model import nets
from tests.sources.model.nets import CODES, Net
from tests.support import ROOT

pytestmark = [pytest.mark.litert, pytest.mark.x86]
ATTENTION, KEYPOINTS = (ROOT / f"examples/{name}.tflite" for name in ("attention", "keypoints"))
XNNPACK = ["--backend", "XNNPACK"]
SETTLED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@pytest.fixture
def page_of(cli, browser, tmp_path):
    def run(*arguments):
        run = cli(*arguments, "--html", "a.html", report=True)
        browser.open(tmp_path / "a.html")
        return run, browser

    return run


def test_a_repair_shows_the_fault_the_edit_and_the_proof(page_of):
    _, page = page_of("repair", ATTENTION, "-o", "out.tflite", *XNNPACK)
    [edit] = page.each("#repair .edit")
    assert f"nodes 2-3 of {ATTENTION}, TRANSPOSE, BATCH_MATMUL" in edit
    assert "Cured: a barrier" in edit
    assert "In out.tflite, and in the tables below, nodes 2-4" in edit
    assert page.each(".shares .pill") == ["wrong", "pass"]
    assert "bit for bit" in page.each(".proof")[0]


def test_a_failed_repair_shows_what_was_tried(page_of, faulty, tmp_path):
    net = Net()
    x = net.input([64], "int16")
    net.node("NOT_EQUAL", [x, net.input([64], "int16")], like={"element": "bool"}, version=4)
    flags = ["-o", "out.tflite", "--backend", "builtin"]
    run, page = page_of("repair", net.save(tmp_path / "m.tflite"), *flags)
    assert "was not repaired" in page.each("#repair .notice")[0]
    assert len(page.each(".tried li")) == len(run.report["repair"]["uncured"][0]["tried"]) > 2
    assert "Do not ship on builtin" in run.out.splitlines()[-1]


def test_a_table_of_what_can_ship_comes_first(page_of):
    run, page = page_of("model", ATTENTION, KEYPOINTS, "--backend", "builtin,XNNPACK")
    assert page.in_view(".shipping tr:last-child .pill")
    assert page.each(
        ".shipping tbody tr", "[...e.querySelectorAll('.pill')].map(p => p.textContent)"
    ) == [
        ["Do not ship", "Can ship"],
        ["Can ship", "Can ship"],
    ]
    assert page.evaluate("document.title").startswith("FAILED: attention, keypoints")
    first, second = run.out.splitlines()[-2:]
    assert first.startswith("attention: Can ship on builtin")
    assert "Do not ship on XNNPACK: a wrong answer at nodes 2-3" in first
    assert (second.startswith("keypoints: "), "not" in second) == (True, False)
    assert run.out.count("known fault") == 1
    page.press(".shipping a")
    page.evaluate(SETTLED)
    assert "nodes 2-3 TRANSPOSE, BATCH_MATMUL" in page.each(".narrowed")[0]
    assert "TRANSPOSE feeds both" in page.each(".model .known")[0]
    assert "no single node" not in page.each(".model")[0]
    assert page.each(".finding summary b") == ["whole model of attention on XNNPACK: wrong values"]


def test_nodes_that_fail_together_are_red(page_of, tmp_path):
    _, page = page_of("model", ATTENTION, *XNNPACK, "--explorer", "nodes.json")
    rows = page.each(".nodes tbody tr", "Boolean(e.querySelector('.bad'))")
    [graph] = json.loads((tmp_path / "nodes.json").read_text()).values()
    red = [datum["value"].startswith("wrong") for datum in graph["results"].values()]
    assert rows == red == [False, False, True, True, False]


def test_a_node_that_fails_alone_is_named(page_of, faulty):
    run, page = page_of("model", KEYPOINTS, *faulty("zeros", operator=CODES["GATHER_ND"]))
    assert page.each(".first-bad") == ["first bad node: 8, GATHER_ND"]
    assert "a wrong answer at node 8 GATHER_ND. Try `delegate-check repair`" in run.out


@pytest.mark.parametrize(
    ("fault", "flags", "words"),
    [
        ("none", [], "Can ship"),
        ("none", ["--id", "*/whole"], "only some of its checks"),
        ("none", ["--id", "*/0.*"], "only some of its checks"),
        ("none", ["--min-agreement", 1], "Do not ship"),
        ("decline", [], "takes none of the nodes"),
        ("crash_destroy", [], "a crash when the delegate is destroyed"),
    ],
)
def test_only_a_whole_check_says_that_it_can_ship(cli, faulty, fault, flags, words):
    last = cli("model", KEYPOINTS, *faulty(fault), *flags).out.splitlines()[-1]
    assert (words in last, "Can ship" in last) == (True, words == "Can ship")


def test_an_error_that_is_rounding_is_called_all_right(page_of, shared):
    _, page = page_of("model", shared / "models/pretrainedResnet_quant.tflite", *XNNPACK)
    assert "is all right" in page.each(".all-right")[0]


def test_an_error_of_the_reference_is_not_called_rounding(cli, tmp_path):
    net, options = Net(), {"radius": 2, "bias": 1.0, "alpha": 1.0, "beta": 0.5}
    x = net.node("NEG", [net.input([1, 2, 2, 8])])
    net.node(
        "LOCAL_RESPONSE_NORMALIZATION", [x], None, "LocalResponseNormalizationOptions", options
    )
    run = cli("model", net.save(tmp_path / "m.tflite"), "--backend", "builtin")
    assert (run.status, "rounding" in run.out) == (0, False)
    assert "reference kernel is itself wrong at node 1" in run.out


def test_subgraphs_and_signatures_are_named(page_of, faulty, tmp_path):
    _, page = page_of("model", nets.loop(tmp_path / "loop.tflite"), *faulty())
    boxes = page.each(".partitions li")
    assert boxes[0] == "TFLite subgraph 0 node 0"
    assert len(set(boxes)) == len(boxes) == 3
    both = {"encode": Net(), "decode": Net()}
    for net, operator in zip(both.values(), ("NEG", "TANH"), strict=True):
        net.node(operator, [net.input([4])])
    model = nets.signatures(tmp_path / "m.tflite", **both)
    _, page = page_of("model", model, *faulty("zeros", operator=CODES["TANH"]))
    assert page.each(".model a:not(.first-bad) .pill")[:2] == [
        "signature encode: pass",
        "signature decode: wrong",
    ]


def test_wrong_answers_are_listed_by_their_size(page_of, faulty):
    flags = ["--operator", "NEG,ADD", "--cases", 30, *faulty("wrong_tail")]
    run, page = page_of("sweep", *flags)
    page.enter("#verdict", "wrong")
    sizes = {r["id"]: r["difference"]["size"] for r in run.results if r["verdict"] == "wrong"}
    assert len(set(sizes.values())) > 2
    assert [sizes[id] for id in page.ids()] == sorted(sizes.values(), reverse=True)
    assert len(page.each(".case .size")) == len(sizes)


def test_a_fallback_to_a_wrong_kernel_is_marked(page_of):
    run, page = page_of("sweep", "--id", "sweep/DIV/size=67/type=quint8,sweep/TILE", *XNNPACK)
    assert page.each(".case .pill.bad") == ["fallback, wrong answer"]
    assert page.each(".chip", "e.className") == ["chip bad", "chip warn"]
    assert "to a kernel of TFLite's that is wrong" in run.out


def test_a_profile_shows_each_partition_or_says_why_not(page_of):
    run, page = page_of("profile", KEYPOINTS, "--seconds", 0.1)
    assert page.each(".timeline", "e.querySelectorAll('.good').length") == [0, 2]
    run, page = page_of("profile", ATTENTION, "--seconds", 0.1)
    why = "XNNPACK runs the model in one go, and does not tell the times of its nodes."
    assert (why in run.out, why in page.each("#speed")[0]) == (True, True)


def test_the_verdicts_of_three_boards_can_all_be_read(show, tmp_path):
    verdicts = {"a": "pass", "b": "wrong", "c": "fallback"}
    page = show(
        *(save(tmp_path / f"{b}.json", [result("x", v)], board=b) for b, v in verdicts.items())
    )
    assert page.each("#comparison h3") == ["a and b", "a and c"]
    page.press(".compared a")
    assert page.each(".case td > div", "getComputedStyle(e).opacity") == ["1"] * 3


def test_a_decoder_shows_its_tokens_along_the_positions(page_of, shared, faulty):
    fault = faulty("lose_sign", operator=CODES["FULLY_CONNECTED"])
    run, page = page_of("model", shared / "inputs/decoder.tflite", *fault)
    differing = run.results[-1]["agreement"]["differing_positions"]
    assert page.each(".tokens .bad", "e.title") == [f"position {n}" for n in differing]
    assert 0 < len(differing) == 64 - len(page.each(".tokens .good"))


def test_pictures_are_in_a_report_only_if_asked_for(cli, browser, shared, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)).save(
        tmp_path / "a.png"
    )
    arguments = ["model", shared / "inputs/detector.tflite", *XNNPACK, "--input", "a.png"]
    run = cli(*arguments, "--min-score", 0.01, report=True)
    assert "picture" not in run.results[-1]["agreement"]
    cli(*arguments, "--min-score", 0.01, "--pictures", "--html", "a.html")
    browser.open(tmp_path / "a.html")
    assert browser.each(".model img", "e.naturalWidth") == [648]


def test_the_built_in_tests_print_no_remark(cli):
    assert "remark" not in cli("--backend", "XNNPACK", "--id", "armnn/BATCH_MATMUL*").out
