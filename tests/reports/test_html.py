"""The page's summary, findings, support map and boards."""

import shlex

from tests.reports.samples import result, save
from tests.support import entry, suite, write_cases

PHONE = 360


def paste(page):
    page.press("#search")
    page.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
    return page.each("#search", "e.value")[0]


def test_a_wrong_answer_from_a_real_run(cli, faulty, browser, tmp_path):
    ones = entry([[1, 1], [1, 1]])
    cases = write_cases(tmp_path / "a.json", suite("Add", [ones, ones], [entry([[2, 2], [2, 2]])]))
    [wrong] = cli(cases, *faulty("wrong_value"), "--html", "a.html", report=True).results
    browser.open(tmp_path / "a.html")
    assert browser.each(".status") == ["FAILED"]
    assert browser.each(".finding summary b") == ["ADD on external: wrong values"]
    browser.click(".case button")
    for place in (".finding", ".opened"):
        assert browser.each(f"{place} .index") == ["[0,0]", "[0,1]", "[1,0]", "[1,1]"]
        assert browser.each(f"{place} .expected") == ["2.0"] * 4
        marks = browser.each(f"{place} .actual", "e.querySelector('mark')?.textContent ?? null")
        assert marks == [None, None, None, wrong["difference"]["actual"]]
        assert browser.each(f"{place} .command pre") == [wrong["command"]]


def test_the_copied_command_of_a_shrunk_finding_runs(cli, faulty, browser, tmp_path):
    sweep = ["sweep", "--operator", "ADD", "--cases", "1", *faulty("wrong_value")]
    [wrong] = cli(*sweep, "--html", "a.html", report=True).results
    browser.open(tmp_path / "a.html")
    assert browser.each(".finding h4") == ["The smallest example"]
    browser.press(".finding .command button")
    assert browser.each(".finding .command button") == ["Copied"]
    program, *arguments = shlex.split(paste(browser))
    assert program == "delegate-check"
    [again] = cli(*arguments, report=True).results
    assert (again["id"], again["verdict"]) == (wrong["id"], "wrong")


def test_a_finding_links_to_just_its_cases(show, tmp_path):
    results = [
        result("ADD/a", "crash", symptom="SIGSEGV"),
        # The same fault, with more to it.
        result("ADD/a/b", "crash", symptom="SIGABRT"),
        result("ADD/c", "crash", symptom="SIGBUS"),
        result("ADD/d"),
    ]
    page = show(save(tmp_path / "a.json", results))
    assert page.each(".its-cases") == ["List its 2 cases", "List its 1 case"]
    page.press(".its-cases")
    assert page.ids() == ["ADD/a", "ADD/a/b"]
    assert page.in_view(".case")
    page.press("#linked button")
    assert len(page.ids()) == 4


def test_a_cell_of_the_support_map_shows_its_counts_worst_first(show, tmp_path):
    results = [
        result("a", type="int8"),
        result("b", "fallback", type="int8"),
        result("c", type="int32"),
        result("d", "error", type="int32"),
        result("e", "error", type="int32"),
        result("f", "wrong", type="int32"),
        result("g", "unsupported", type="int64"),
        result("a", backend="CpuRef", type="int8"),
    ]
    page = show(save(tmp_path / "a.json", results))
    assert page.each(".chip", "[e.className, ...e.innerText.split('\\n')]") == [
        ["chip good", "✓ int8", "1 pass"],
        ["chip warn", "○ int8", "1 fallback", "1 pass"],
        ["chip bad", "✗ int32", "1 wrong", "2 error", "1 pass"],
        ["chip none", "\N{EN DASH} int64", "1 unsupported"],
    ]
    page.press(".chip.warn")
    assert page.ids() == ["a", "b"]


def test_the_summary_and_the_list_count_alike(show, tmp_path):
    results = [result(id, "fallback", backend) for id in "ab" for backend in ("CpuRef", "CpuAcc")]
    page = show(save(tmp_path / "a.json", [*results, result("c", "wrong")]))
    assert page.each(".size") == page.each("#count") == ["5 results from 3 cases"]
    assert page.each(".totals .pill") == ["2 fallback", "1 wrong", "2 fallback"]
    assert page.each("#summary dt") == ["wrong", "fallback"]
    page.press(".totals .pill")
    assert page.each("#count") == ["2 results from 2 cases"]
    page.press(".failing")
    assert page.each("#count") == ["1 result from 1 case"]


def test_two_boards_say_what_was_compared(show, tmp_path):
    facts = {"emulated": {"cpu": "QEMU"}, "warnings": ["hot"], "interrupted": True, "cpu": "QEMU"}
    page = show(
        save(tmp_path / "rock.json", [result("x"), result("y"), result("z")], cpu="A76"),
        save(tmp_path / "qemu.json", [result("x"), result("y", "fallback")], **facts),
    )
    assert page.each(".status") == ["OK", "INTERRUPTED"]
    assert page.each(".board:last-child .notice") == [
        "Interrupted: some cases have no result.",
        "Emulated CPU: QEMU",
        "Warning: hot",
    ]
    assert page.each("#total") == [f"In all, {page.each('#count')[0]}."]
    assert page.each(".compared, .changes li, .alone") == [
        "Compared 2 results that both have, on CpuAcc: 1 with the same verdict, 1 differs.",
        "1: pass on rock, fallback on qemu",
        "1 result only on rock, so not compared.",
    ]
    assert page.each(".facts tbody :is(th, td)") == ["CPU", "A76", "QEMU"]
    assert page.each(".map th small") == ["rock", "qemu"]
    page.press(".compared a")
    assert (page.ids(), page.each(".case .pill")) == (["y"], ["pass", "fallback"])
    page.press(".alone a")
    assert page.ids() == ["z"]


def test_boards_with_nothing_in_common_are_not_said_to_agree(show, tmp_path):
    page = show(
        save(tmp_path / "rock.json", [result("x")], cpu="A76"),
        save(tmp_path / "pi.json", [result("x", backend="CpuRef")], cpu="A72"),
    )
    assert page.each(".compared, #comparison .notice b") == ["Nothing was compared: "]


def test_a_finding_of_two_boards_is_shown_once(show, tmp_path):
    both = result("x", "wrong", symptom="wrong values")
    page = show(
        save(tmp_path / "rock.json", [both, result("y"), both | {"id": "z"}]),
        save(tmp_path / "pi.json", [both, result("y", "crash", symptom="SIGBUS")]),
    )
    assert page.each(".finding summary small") == ["finding 1, on rock, pi", "finding 2, on pi"]
    assert page.each(".on-boards li") == [
        *("rock: 2 wrong", "pi: 1 wrong"),
        *("rock: 1 pass", "pi: 1 crash"),
    ]
    page.press(".its-cases")
    assert page.each("#count") == ["3 results from 2 cases"]


def test_a_known_failure_stays_a_failure(show, tmp_path):
    (tmp_path / "known.txt").write_text("x,CpuAcc,wrong\n")
    page = show(save(tmp_path / "a.json", [result("x", "wrong")]), "--baseline", "known.txt")
    assert page.each(".status") == ["OK"]
    assert page.each(".case .pill.bad, .case td small") == ["wrong", "known from the baseline"]


def test_a_phone_shows_every_backend_and_label_with_the_named_one_first(show, tmp_path):
    backends = ["builtin", "XNNPACK", "CpuRef", "CpuAcc", "GpuAcc"]
    names = {"id": "sweep/BATCH_TO_SPACE_ND/" + "rank=4/" * 9, "operator": "BATCH_TO_SPACE_ND"}
    results = [result(**names, backend=backend, type="int8") for backend in backends]
    page = show(save(tmp_path / "a.json", results, named=["GpuAcc"]), width=PHONE)
    for table in (".map tbody tr", ".case"):
        labels = page.each(f"{table} td", "getComputedStyle(e, '::before').content")
        assert (labels[0], labels[-1], len(labels)) == ('"GpuAcc"', '"builtin"', 5)
        for box in page.each(f"{table} > *", "e.getBoundingClientRect().toJSON()"):
            assert 0 <= box["left"] < box["right"] <= PHONE
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE


def test_light_and_dark_and_no_results(show, tmp_path):
    page = show(save(tmp_path / "a.json", []))
    assert page.each("#count") == ["0 results from 0 cases"]
    colours = set()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.call("Emulation.setEmulatedMedia", features=features)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
