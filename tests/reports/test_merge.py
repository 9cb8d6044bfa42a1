import json

import pytest

from tests.reports.samples import junit_outcomes, lava_results, result, save


def by_case(results):
    return sorted(results, key=lambda r: (r.get("board"), r["backend"], r["id"]))


def boards_of(run):
    boards = {board["board"]: {} for board in run.report["boards"]}
    for item in run.results:
        boards[item["board"]][item["id"]] = item["verdict"]
    return boards


def test_three_shards_from_three_hosts_equal_one_whole_run(cli, faulty, render, tmp_path):
    sweep = ["sweep", "--operator", "ADD,SUB", "--cases", 40, *faulty("wrong_value", operator=0)]
    whole = cli(*sweep, "--write-baseline", "whole.txt", report=True)
    for shard in "123":
        host = {"DELEGATE_CHECK_BOARD": f"host{shard}"}
        cli(*sweep, "--shard", f"{shard}/3", "--json", f"{shard}.json", env=host)
    merged = render("3.json", "1.json", "2.json", "--write-baseline", "merged.txt")
    assert (whole.verdicts()["wrong"], whole.verdicts().total()) == (19, 40)
    assert any(finding["shrunk"] for finding in whole.report["findings"])
    assert by_case(merged.results) == by_case(whole.results)
    assert merged.report["findings"] == whole.report["findings"]
    hosts = {"board": "host1 + host2 + host3"}
    assert merged.report["environment"] == whole.report["environment"] | hosts
    assert (tmp_path / "merged.txt").read_text() == (tmp_path / "whole.txt").read_text()
    assert merged.status == whole.status == 1
    assert merged.out.splitlines()[-1] == whole.out.splitlines()[-1]
    assert render("1.json", "2.json", "3.json", "--baseline", "whole.txt").status == 0

    two = render("1.json", "3.json")
    assert "no report has shard 2/3 of external" in two.out
    assert "not a whole run: it holds only shard 1/3 + 3/3" in two.out
    (tmp_path / "two.json").write_text(json.dumps(two.report))
    in_steps = render("two.json", "2.json")
    assert in_steps.report["environment"] == merged.report["environment"]
    assert by_case(in_steps.results) == by_case(whole.results)


def test_shards_keep_what_each_host_said(render, tmp_path):
    first = save(tmp_path / "a.json", [result("x")], os="6.1", delegate="/a/d.so", warnings=["w1"])
    second = save(
        tmp_path / "b.json", [], os="6.6", delegate="/b/d.so", warnings=["w2"], interrupted=True
    )
    run = render(first, second, "--write-baseline", "known.txt")
    facts = run.report["environment"]
    assert (facts["os"], facts["delegate"]) == ("6.1 + 6.6", "/a/d.so + /b/d.so")
    assert facts["warnings"] == ["w1", "w2"]
    assert run.status == 130
    assert "known.txt: not written" in run.err
    assert not (tmp_path / "known.txt").exists()


def test_shards_can_be_merged_in_steps_wherever_their_delegates_lay(render, tmp_path):
    paths = [save(tmp_path / f"{n}.json", [result(n)], delegate=f"/{n}/d.so") for n in "abc"]
    (tmp_path / "ab.json").write_text(json.dumps(render(*paths[:2]).report))
    assert render("ab.json", paths[2]).report == render(*paths).report


@pytest.mark.parametrize(
    "other",
    [{"cpu": "A55"}, {"options": {"k": "v"}}, {"armnn": "34"}, {"emulated": {"cpu": "QEMU"}}],
    ids=str,
)
def test_unlike_machines_are_never_taken_for_shards(render, tmp_path, other):
    facts = {"cpu": "A76", "delegate": "d.so", "armnn": "33"}
    first = save(tmp_path / "a.json", [result("x")], **facts)
    second = save(tmp_path / "b.json", [result("y")], **facts | other)
    assert boards_of(render(first, second)) == {"a": {"x": "pass"}, "b": {"y": "pass"}}


def test_like_boards_do_not_trade_shards(render, tmp_path):
    files = [("a", "x", "pass"), ("b", "y", "wrong"), ("a", "y", "pass"), ("b", "x", "wrong")]
    paths = [
        save(tmp_path / f"{board}{id}.json", [result(id, verdict)], board=board)
        for board, id, verdict in files
    ]
    assert boards_of(render(*paths)) == {
        "a": {"x": "pass", "y": "pass"},
        "b": {"x": "wrong", "y": "wrong"},
    }


@pytest.fixture
def two_runs(tmp_path):
    before = [result("same"), result("worse"), result("better", "wrong"), result("gone")]
    after = [result("same"), result("worse", "fallback"), result("better"), result("new")]
    return (
        save(tmp_path / "before.json", before, board="rock", armnn="33"),
        save(tmp_path / "after.json", after, board="rock", armnn="34"),
    )


def test_two_runs_are_compared(render, two_runs):
    run = render(*two_runs)
    lines = run.out.splitlines()
    assert lines[:6] + lines[-3:] == [
        "From rock to rock (2): 4 changes, 1 unchanged",
        "  armnn: 33 -> 34",
        "  worse on CpuAcc: pass -> fallback",
        "  better on CpuAcc: wrong -> pass",
        "  gone on CpuAcc: pass -> not run",
        "  new on CpuAcc: not run -> pass",
        "",
        "FAILED: rock",
        "OK: rock (2)",
    ]
    assert run.status == 1


def test_a_merged_report_can_be_merged_again(render, two_runs, tmp_path):
    merged = render(*two_runs)
    assert merged.report["format"] == 1
    assert [board["armnn"] for board in merged.report["boards"]] == ["33", "34"]
    (tmp_path / "merged.json").write_text(json.dumps(merged.report))
    assert render("merged.json").report == merged.report
    again = boards_of(render("merged.json", two_runs[0]))
    assert again == boards_of(merged) | {"rock (3)": again["rock"]}


def test_every_board_is_held_to_the_baseline(render, two_runs, tmp_path):
    assert render(two_runs[0], "--write-baseline", "known.txt").status == 1
    assert render(two_runs[0], two_runs[0], "--baseline", "known.txt").status == 0
    run = render(*two_runs, "--baseline", "known.txt")
    assert run.status == 1
    assert "unexpected pass: better on CpuAcc" in run.out


def test_runs_that_disagree_make_no_baseline(render, two_runs, tmp_path):
    run = render(*two_runs, "--write-baseline", "known.txt")
    assert run.status == 2
    assert "worse on CpuAcc: pass -> fallback" in run.err
    assert not (tmp_path / "known.txt").exists()


def test_a_named_backend_must_pass_in_the_whole_and_not_in_each_shard(render, tmp_path):
    idle = save(tmp_path / "a.json", [result("x", "fallback")], named=["CpuAcc"])
    busy = save(tmp_path / "b.json", [result("y")], named=["CpuAcc"])
    assert render(idle).status == 1
    assert render(idle, busy).status == 0


def shard(number, of="CpuAcc, selection a", **facts):
    return {"shard": number, "shards": [f"{number} of {of}"] if of else [], **facts}


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        ([shard("1/3"), shard("3/3")], "2/3 of CpuAcc"),
        ([shard("1/3", ""), shard("3/3", "")], "2/3 of the run"),
        ([shard("1/3"), shard("2/3"), shard("3/3", "CpuAcc, selection b")], "different commands"),
        ([shard("1/3"), shard("2/3"), shard("3/4")], "3/3 of CpuAcc"),
        ([shard("1/2"), shard("2/2", "CpuRef, selection a")], "1/2 of CpuRef"),
        ([shard("1/2", delegate="a.so"), shard("2/2", delegate="b.so")], "2/2 of CpuAcc"),
        ([shard("1/999999999"), shard("2/999999999")], "12/999999999, ... of"),
        ([shard("1/2")], None),
        ([shard("1/2"), shard("1/2", cpu="A55")], None),
        ([shard("1/2"), shard("2/2"), {}], None),
        ([shard(n, of) for n in ("1/2", "2/2") for of in ("CpuAcc, a", "CpuRef, b")], None),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--baseline", "known.txt"]], ids=["plain", "baseline"])
def test_shards_that_do_not_add_up_fail_everywhere(render, tmp_path, files, lacking, flags):
    (tmp_path / "known.txt").write_text("")
    paths = [save(tmp_path / f"{n}.json", [result(str(n))], **f) for n, f in enumerate(files)]
    run = render(*paths, "--junit", "a.xml", "--lava", *flags)
    fails = lacking is not None
    assert run.status == fails
    assert ("error" in junit_outcomes(tmp_path / "a.xml").values()) is fails
    assert ("fail" in lava_results(run.out).values()) is fails
    assert (lacking or "OK") in run.out


def test_a_shard_of_another_command_is_found_out(cli, render):
    for number, cases in (("1/2", 10), ("2/2", 12)):
        words = f"sweep --operator ADD --backend builtin --cases {cases} --shard {number}"
        assert cli(*words.split(), "--json", f"{cases}.json").status == 0
    run = render("10.json", "12.json")
    assert run.status == 1
    assert "may be of different commands" in run.out
