"""Reading saved reports."""

import json

import pytest

from delegate.results.stored import json_stream
from tests.reports.samples import report, result, save

GOOD = report([result("x"), result("é", "wrong")], cpu="A76")
TEXT = json.dumps(GOOD)
NAN = {"unit": "steps", "error": float("nan"), "spread": 0, "allowed": 1}
UNEVEN = {
    "output": 0,
    "index": [0],
    "expected": "1",
    "actual": "2",
    "differing": 1,
    "shape": [1],
    "window_start": 0,
    "window_expected": [],
    "window_actual": [],
    "window_differs": [True],
}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps(GOOD, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
        json.dumps(dict(reversed(GOOD.items())), separators=(",", ":")),
        json.dumps(
            report([r | {"later": {"a": 1}} for r in GOOD["results"]], cpu="A76", later=1)
            | {"later": [[1], {"results": 2}], "more": None}
        ),
    ],
    ids=["as Windows saves it", "in another order", "from a later release"],
)
def test_the_same_report_in_another_form(render, tmp_path, text):
    (tmp_path / "a.json").write_bytes(text.encode())
    run = render("a.json", "--html", "a.html", "--junit", "a.xml")
    assert (run.status, run.results) == (1, GOOD["results"])
    assert run.report["environment"]["cpu"] == "A76"


BAD = [
    ("", "not a report"),
    ("[]", "not a report"),
    ("{}", "it has no 'format'"),
    (TEXT.encode("utf-16"), "not UTF-8"),
    (TEXT[:-2], "ends too soon"),
    (TEXT[:-30], "broken JSON"),
    (TEXT + "\n" + TEXT, "line 2: broken JSON: more text"),
    (TEXT.replace("}, {", "}\n\n{"), "line 3: broken JSON: expecting ','"),
    ('{"a": ' + '{"a":' * 100_000, "nested too deeply"),
    (TEXT[:-1] + ', "results": []}', "'results' twice"),
    ({"results": [{"other": 1}], "format": 2}, "its format is 2"),
    (GOOD | {"format": True}, "should be the number 1"),
    (GOOD | {"results": {}}, "results should be a list"),
    (GOOD | {"environment": []}, "environment should be an object"),
    (report([result("x"), 5]), "results[1] should be an object"),
    (report([{"id": "x"}]), "results[0].suite is missing"),
    (report([result("x", "fine")]), "results[0].verdict should be 'pass'"),
    (report([result("x"), result("x", "wrong")]), "two results for x on CpuAcc"),
    (report([result("x", deviation=NAN)]), "finite"),
    (report([result("x", "wrong", difference=UNEVEN)]), "windows of one length"),
    (report([result("x", detail="x" * 3 * json_stream.ENTRY_BYTES)]), "limit of 2 MiB"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_gets_one_message(render, tmp_path, content, message):
    text = json.dumps(content) if isinstance(content, dict) else content
    (tmp_path / "bad.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    run = render(save(tmp_path / "good.json", [result("x")]), "bad.json")
    assert (run.status, run.out, run.report) == (2, "", None)
    [line] = run.err.splitlines()
    assert line.startswith("delegate-check: bad.json: ")
    assert message in line


def test_a_file_that_is_too_large_or_absent(render, tmp_path):
    with (tmp_path / "large.json").open("wb") as file:
        file.truncate(json_stream.FILE_BYTES + 1)
    assert "larger than the limit of 1,024 MiB" in render("large.json").err
    assert "absent.json: cannot read it" in render("absent.json").err


@pytest.mark.parametrize("window", range(300, 307))
def test_entries_may_straddle_the_readers_window(render, tmp_path, monkeypatch, window):
    monkeypatch.setattr(json_stream, "ENTRY_BYTES", window)
    results = [result(f"case{n}", detail="é" * (n % 7)) for n in range(100)]
    (tmp_path / "a.json").write_text(json.dumps(report(results), indent=2))
    assert render("a.json").results == results


def test_an_input_is_not_overwritten(render, tmp_path):
    path = save(tmp_path / "a.json", [result("x")])
    assert render(path, "--html", "a.json").status == 2
    assert json.loads(path.read_text())["results"]
