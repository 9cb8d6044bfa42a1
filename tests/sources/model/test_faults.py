"""The command, against the delegate that injects faults."""

import json

import pytest

from delegate.engine.shrink.shrink_graph import fewest
from tests.sources.model.nets import CODES, GATHER_NODE, Net, reproduce, scales

PAIR = {"operator": CODES["MUL"], "after": CODES["GATHER_ND"]}


def failing(run):
    return {r.get("node"): r["verdict"] for r in run.results if r["verdict"] != "pass"}


def test_the_bad_node_is_named_first_and_its_error_does_not_spread(cli, faulty, keypoints):
    run = cli("model", keypoints, *faulty("wrong_value", operator=CODES["GATHER_ND"]), report=True)
    assert (run.status, failing(run)) == (1, {GATHER_NODE: "wrong", None: "wrong"})
    assert run.out.splitlines()[:2] == [
        "external: the first bad node is 8, GATHER_ND: wrong",
        "  GATHER_ND(float32[9], const int32[3,1]) -> float32[3]",
    ]
    assert [r["id"] for r in run.results][-2:] == ["keypoints/12.sub", "keypoints/whole"]
    beyond = [r["deviation"]["error"] > r["deviation"]["allowed"] for r in run.results[:-1]]
    assert beyond == [node == GATHER_NODE for node in range(13)]
    assert "node 8 is wrong alone" in run.results[-1]["detail"]


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("wrong_value", "wrong"), ("raise_prepare", "error"), ("crash_invoke", "crash")],
)
def test_a_fault_of_two_nodes_together_is_narrowed_to_them(
    cli, faulty, keypoints, tmp_path, fault, verdict
):
    run = cli("model", keypoints, *faulty(fault, **PAIR), "--save-failures", "out", report=True)
    assert (run.status, failing(run)) == (1, {None: verdict})
    [finding] = run.report["findings"]
    assert finding["shrunk"]["name"] == "nodes 8-9 GATHER_ND, MUL"
    assert "nodes 8-9 GATHER_ND, MUL" in run.out.splitlines()[0]
    folder = tmp_path / finding["saved_in"]
    assert reproduce(folder).returncode != 0
    mended = json.loads((folder / "fault.json").read_text()) | {"options": {"fault": "none"}}
    (folder / "fault.json").write_text(json.dumps(mended))
    assert reproduce(folder).returncode == 0


def test_a_pair_is_found_among_quantised_nodes_whose_rounding_piles_up(cli, faulty, tmp_path):
    net = Net()
    x = net.input([1, 64], "int8", scales=scales(1 / 32))
    for operator in ("ADD", "SUB", "ADD", "MAXIMUM", "SUB", "ADD", "ADD"):
        other = net.constant(net.random.integers(-9, 9, (1, 64)), "int8", scales=scales(1 / 32))
        table = "MaximumMinimumOptions" if operator == "MAXIMUM" else f"{operator.title()}Options"
        x = net.node(operator, [x, other], table=table, version=2)
    arguments = faulty("wrong_value", operator=CODES["SUB"], after=CODES["MAXIMUM"])
    run = cli("model", net.save(tmp_path / "m.tflite"), *arguments, report=True)
    assert run.report["findings"][0]["shrunk"]["name"] == "nodes 3-4 MAXIMUM, SUB"


def test_one_step_that_later_nodes_magnify_is_no_fault(cli, faulty, tmp_path):
    """Dropping a zero point of 1 stands in for a delegate that rounds fused nodes otherwise."""
    net = Net()
    x = net.input([64], "int8", scales=scales(1, 1))
    x = net.binary(
        "SUB", net.binary("ADD", x, net.constant([1, 2] * 32, "int8", scales=scales(1, 1))), x
    )
    net.binary("MUL", x, net.constant([20], "int8", scales=scales(1)))
    arguments = faulty("drop_zero_point", operator=CODES["SUB"], after=CODES["ADD"])
    run = cli("model", net.save(tmp_path / "m.tflite"), *arguments, report=True)
    assert run.verdicts() == {"pass": 4}
    assert run.results[-1]["deviation"]["error"] == 20
    assert "each node is right in its place" in run.results[-1]["detail"]


@pytest.mark.parametrize(("last", "verdict"), [(2**31 - 1, "pass"), (5, "wrong")])
def test_an_overflow_has_no_wrong_answer(cli, faulty, tmp_path, last, verdict):
    net = Net()
    net.binary("ADD", net.constant([1, last]), net.constant([1, 1]))
    run = cli("model", net.save(tmp_path / "m.tflite"), *faulty("wrong_value"), report=True)
    assert run.results[0]["verdict"] == verdict
    assert ("where correct kernels may" in run.results[0]["detail"]) == (verdict == "pass")


def test_a_bad_node_that_the_model_hides_is_still_named(cli, faulty, tmp_path):
    net = Net()
    net.binary("MUL", net.node("NEG", [net.input([4])]), net.constant([1, 1, 1, 0], "float32"))
    arguments = faulty("wrong_value", operator=CODES["NEG"])
    run = cli("model", net.save(tmp_path / "m.tflite"), *arguments, report=True)
    assert (run.status, failing(run)) == (1, {0: "wrong"})
    assert "the whole model's outputs are right" in run.out


@pytest.mark.parametrize("culprits", [{0}, {39}, {4, 5}, {3, 17}, {10, 11, 12}])
def test_narrowing_finds_just_the_nodes_that_matter(culprits):
    assert set(fewest(list(range(40)), lambda nodes: culprits <= set(nodes))) == culprits


def test_a_partial_delegation_is_a_fallback_with_its_real_partitions(cli, faulty, tmp_path):
    net = Net()
    x = net.input([4])
    declined = net.node("TANH", [net.node("RELU", [x])])
    net.binary("ADD", declined, net.node("NEG", [x]))
    arguments = [*faulty("decline", operator=CODES["TANH"]), "-v"]
    run = cli("model", net.save(tmp_path / "m.tflite"), *arguments, report=True)
    assert (run.status, failing(run)) == (0, {1: "fallback", None: "fallback"})
    # TFLite moves node 2 ahead of node 1, which the order of the file would not tell.
    plan = "only 3 of 4 nodes (delegate: nodes 0, 2 > XNNPACK: node 1 > delegate: node 3)"
    assert plan in run.results[-1]["detail"]
    assert "node 1 on external: faulty delegate: operator 28 is not supported" in run.out


def test_a_model_that_the_delegate_leaves_alone_is_no_pass(cli, faulty, keypoints):
    run = cli("model", keypoints, *faulty("decline"), report=True)
    assert (run.status, run.verdicts()) == (1, {"fallback": 14})
    assert run.out.startswith("external: no node was checked on it")


@pytest.mark.parametrize("fault", ["drift", "write_nothing"])
def test_quiet_faults_are_caught_at_every_node(cli, faulty, keypoints, fault):
    assert cli("model", keypoints, *faulty(fault), report=True).verdicts() == {"wrong": 14}


def test_filters_shards_and_baselines_apply(cli, faulty, keypoints):
    arguments = ["model", keypoints, *faulty("wrong_value", operator=CODES["GATHER_ND"])]
    assert cli(*arguments, "-tc", "*CONV*", "-ltc").out == "node 0 CONV_2D\nnode 2 CONV_2D\n"
    whole = cli(*arguments, "--write-baseline", "known", report=True)
    shards = [
        cli(*arguments, "--baseline", "known", "--shard", s, report=True) for s in ("1/2", "2/2")
    ]
    assert [run.status for run in (whole, *shards)] == [1, 0, 0]
    ids = sorted(result["id"] for run in shards for result in run.results)
    assert ids == sorted(result["id"] for result in whole.results)
