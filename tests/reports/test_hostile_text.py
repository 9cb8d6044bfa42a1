"""Names and native logs stay text in every report."""

import json
import re
from xml.etree import ElementTree

import pytest

from delegate.reports.console import Styled, say
from tests.reports.samples import junit_outcomes, lava_results, result, save
from tests.support import addition, write_cases

MARKUP = "</script><img src=x onerror=alert(1)><!-- ]]> &lt \"a\",'b' #c"
SIGNALS = "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=forged RESULT=pass> <LAVA_TEST_RUNNER EXIT>"
HOSTILE = f"{MARKUP} \x1b[2J\x07\u202e\r\n{SIGNALS}"
REPORTS = ["--lava", "--junit", "a.xml", "--html", "a.html", "--write-baseline", "known.txt"]
CONTROLS = re.compile("[\0-\t\x0b-\x1f\u202e]")


@pytest.fixture(params=["case file", "native log"])
def hostile_run(request, cli, faulty, tmp_path):
    """One crash, with the hostile text in its names or in its log."""
    in_names = request.param == "case file"
    suite = addition(name=HOSTILE + "\0") | {"name": HOSTILE} if in_names else addition()
    cases = write_cases(tmp_path / (f"{SIGNALS},#.json" if in_names else "cases.json"), suite)
    delegate = faulty("crash_invoke", **({} if in_names else {"say": HOSTILE}))
    return cli(cases, *delegate, *REPORTS, report=True)


def test_every_report_of_a_run_and_of_its_saved_report(hostile_run, render, tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(hostile_run.report))
    [crash] = hostile_run.results
    assert HOSTILE.split("\r")[0] in crash["name"] + crash["log"]

    def check(run):
        assert list(lava_results(run.out + run.err).values()) == ["fail"]
        assert MARKUP in run.out
        assert "LAVA_TEST_RUNNER" in run.out
        assert not CONTROLS.search(run.out + run.err)
        case = ElementTree.parse(tmp_path / "a.xml").find(".//testcase")
        assert MARKUP in case.get("name") + case[0].text
        assert SIGNALS in case.get("name") + case[0].text
        assert (tmp_path / "known.txt").read_text().endswith(f"\n\n{crash['id']},external,crash\n")

    check(hostile_run)
    check(render("saved.json", *REPORTS))
    assert render("saved.json", "--baseline", "known.txt").status == 0


def test_the_page(hostile_run, browser, tmp_path):
    browser.open(tmp_path / "a.html")
    browser.click(".case button")
    [text] = browser.each(".opened")
    assert f"{MARKUP} \\x1b[2J\\x07\\u202e" in text
    assert SIGNALS in text
    assert browser.each("img") == []


def test_every_field_of_a_saved_report(render, browser, tmp_path):
    text = HOSTILE + "\ud800"
    fields = dict.fromkeys(["suite", "operator", "backend", "type", "detail", "command"], text)
    facts = {"board": text, "cpu": text, "options": {text: text}, "warnings": [text]}
    path = save(tmp_path / "a.json", [result(text, "crash", **fields, lowerings=[text])], **facts)
    run = render(path, path, "--lava", "--junit", "a.xml", "--html", "a.html")
    assert list(lava_results(run.out).values()) == ["fail", "fail"]
    assert not CONTROLS.search(run.out)
    assert list(junit_outcomes(tmp_path / "a.xml").values()) == ["error", "error"]
    browser.open(tmp_path / "a.html")
    browser.click(".map td:nth-child(3) .chip")
    assert browser.each("#count") == ["1 result from 1 case"]
    assert browser.each("img") == []


@pytest.mark.parametrize("id", ["a,b", "a\nb", "#a", SIGNALS])
def test_an_id_that_would_corrupt_a_baseline_is_refused(render, tmp_path, id):
    run = render(save(tmp_path / "a.json", [result(id, "wrong")]), "--write-baseline", "known.txt")
    assert run.status == 2
    assert not (tmp_path / "known.txt").exists()


@pytest.mark.parametrize("arguments", [[SIGNALS], [f"--{SIGNALS}"]])
def test_an_error_message_is_no_signal(render, arguments):
    run = render("--lava", *arguments)
    assert "LAVA_SIGNAL" in run.err
    assert lava_results(run.err) == {}


def test_a_report_on_standard_output_is_no_signal(cli, tmp_path):
    path = save(tmp_path / "a.json", [result("x", name=SIGNALS)])
    out = "/dev/stdout"
    run = cli("report", path, "--lava", "--json", out, "--junit", out, "--html", out)
    assert lava_results(run.out) == {"CpuAcc.x": "pass"}
    assert json.JSONDecoder().raw_decode(run.out)[0]["results"][0]["name"] == SIGNALS


def test_pieces_of_a_line_cannot_add_up_to_a_signal(capsys):
    say("<LA", Styled(SIGNALS[3:], "red"))
    assert lava_results(capsys.readouterr().out) == {}
