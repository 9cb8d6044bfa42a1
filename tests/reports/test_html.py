import pytest

from tests.reports.samples import result, save
from tests.support import entry, suite, write_cases


@pytest.fixture
def show(render, browser, tmp_path):
    def run(*arguments):
        render(*arguments, "--html", "a.html")
        browser.open(tmp_path / "a.html")
        return browser

    return run


def ids(page):
    return page.each(".case button")


def test_a_wrong_answer_from_a_real_run(cli, faulty, browser, tmp_path):
    ones = entry([[1, 1], [1, 1]])
    cases = write_cases(tmp_path / "a.json", suite("Add", [ones, ones], [entry([[2, 2], [2, 2]])]))
    [wrong] = cli(cases, *faulty("wrong_value"), "--html", "a.html", report=True).results
    browser.open(tmp_path / "a.html")
    assert browser.each(".status") == ["FAILED"]
    assert browser.each(".finding summary b") == ["ADD on external: wrong values"]
    browser.click(".case button")
    for place in (".finding", ".opened"):
        assert browser.each(f"{place} .index td") == ["[0,0]", "[0,1]", "[1,0]", "[1,1]"]
        assert browser.each(f"{place} .expected td") == ["2.0"] * 4
        marks = browser.each(f"{place} .actual td", "e.querySelector('mark')?.textContent ?? null")
        assert marks == [None, None, None, wrong["difference"]["actual"]]
        assert browser.each(f"{place} .command") == [wrong["command"]]


def test_the_support_map_and_the_filters(show, tmp_path):
    results = [
        result("a", type="int8"),
        result("b", "fallback", type="int8", detail="Too Wide"),
        result("c", "fallback", type="int16"),
        result("d", type="int32"),
        result("e", "wrong", type="int32"),
        result("f", "unsupported", type="int64"),
        result("a", backend="CpuRef", type="int8"),
        result("g", operator="TILE", type="int8"),
    ]
    page = show(save(tmp_path / "a.json", results))
    chips = page.each(".map td", "[...e.querySelectorAll('.chip')].map((c) => c.className)")
    assert chips == [
        ["chip good"],
        ["chip mixed", "chip warn", "chip bad", "chip none"],
        [],
        ["chip good"],
    ]
    assert ids(page) == list("eabcdfg")
    for control, value, expected in [
        ("#verdict", "fallback", "bc"),
        ("#operator", "TILE", "g"),
        ("#type", "int32", "ed"),
        ("#backend", "CpuRef", "a"),
        ("#search", "too wide", "b"),
    ]:
        page.enter(control, value)
        assert ids(page) == list(expected)
        page.enter(control, "")
    page.click("#failing")
    assert ids(page) == ["e"]
    page.click(".chip.mixed")
    assert ids(page) == ["a", "b"]


def test_boards_side_by_side(show, tmp_path):
    facts = {"emulated": {"cpu": "QEMU"}, "warnings": ["hot"], "interrupted": True}
    page = show(
        save(tmp_path / "rock.json", [result("x"), result("y")]),
        save(tmp_path / "qemu.json", [result("x"), result("y", "fallback")], **facts),
    )
    assert page.each(".status") == ["OK", "INTERRUPTED"]
    assert page.each(".board:last-child .notice") == [
        "Interrupted: some cases have no result.",
        "Emulated CPU: QEMU",
        "Warning: hot",
    ]
    assert page.each(".map th small") == ["rock", "qemu"]
    page.click("#differing")
    assert (ids(page), page.each(".case .pill")) == (["y"], ["pass", "fallback"])


def test_a_known_failure_stays_a_failure(show, tmp_path):
    (tmp_path / "known.txt").write_text("x,CpuAcc,wrong\n")
    page = show(save(tmp_path / "a.json", [result("x", "wrong")]), "--baseline", "known.txt")
    assert page.each(".status") == ["OK"]
    assert page.each(".case .pill.bad, .case td + td small") == ["wrong", "known from the baseline"]


def test_the_error_along_a_model(show, tmp_path):
    def node(number, verdict, error):
        deviation = {"unit": "steps", "error": error, "spread": 1, "allowed": 3}
        return result(f"m/{number}.", verdict, node=number, deviation=deviation)

    nodes = [node(0, "pass", 0), node(1, "pass", 1), node(2, "wrong", 90)]
    page = show(save(tmp_path / "a.json", [*nodes, result("m/3.", "crash", node=3)]))
    assert page.each("figcaption .pill") == ["first bad node: 2, ADD"]
    assert page.each("svg rect", "e.getAttribute('class')") == ["good", "good", "bad", "bad"]
    zero, one, ninety = page.each("svg .error", "e.cy.baseVal.value")
    allowed = page.each("svg .allowed", "e.getBBox().y")[0]
    assert zero > one > allowed > ninety > 0
    assert page.each("svg .spread", "e.cy.baseVal.value") == [one] * 3
    page.click("svg .error.bad")
    assert ids(page) == ["m/2."]


def test_only_a_page_of_many_results_is_drawn(show, tmp_path):
    results = [result(f"case{n}", signature=f"ADD({n})") for n in range(2000)]
    page = show(save(tmp_path / "a.json", results))
    assert page.evaluate("document.querySelectorAll('*').length") < 1000
    page.click("#next")
    assert (page.each("#count"), ids(page)[0]) == (["101 to 200 of 2,000 cases"], "case100")
    page.enter("#search", "case1777")
    page.click(".case button")
    assert page.each(".opened code") == ["ADD(1777)"]


def test_light_and_dark_and_no_results(show, tmp_path):
    page = show(save(tmp_path / "a.json", []))
    assert page.each("#count") == ["0 cases"]
    colours = set()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.call("Emulation.setEmulatedMedia", features=features)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
