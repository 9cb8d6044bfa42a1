"""The page's list of results: filters, search, pages and the address."""

import pytest

from tests.reports.samples import result, save

RESULTS = [
    result("a", type="qint8", operator="PAD", signature="PAD(paddings=1)"),
    result("b", "fallback", type="qint8", detail="Too Wide"),
    result("c", "fallback", type="int16", log="no kernel"),
    result("d", type="int32", lowerings=["int64 narrowed"]),
    result("e", "wrong", type="int32"),
    result("d", backend="CpuRef", type="int32"),
    result("f", operator="TILE", type="qint8"),
]


@pytest.fixture
def page(show, tmp_path):
    return show(save(tmp_path / "a.json", RESULTS))


def view(page):
    controls = page.each(
        ".filters :is(input, select)", "e.type == 'checkbox' ? e.checked : e.value"
    )
    return controls, page.ids(), page.each(".opened")


def test_each_filter_and_clearing_them(page):
    everything = view(page)
    assert page.ids() == list("eabcdf")
    for control, value, expected in [
        ("#verdict", "fallback", "bc"),
        ("#operator", "TILE", "f"),
        ("#type", "int32", "ed"),
        ("#backend", "CpuRef", "d"),
        ("#search", "too wide", "b"),
    ]:
        page.enter(control, value)
        assert page.ids() == list(expected)
        page.press("#clear")
        assert view(page) == everything
    page.press("#failing")
    assert page.ids() == ["e"]


def test_search_wants_every_word_in_any_field(page):
    for words, expected in [
        ("add qint8", "b"),  # Not PAD, for its paddings.
        ("addin qint8", "a"),
        ("  QINT8   tile ", "f"),
        ("wide fallback", "b"),
        ("kernel int16", "c"),
        ("narrowed cpuacc", "d"),
        ("narrowed cpuref", ""),
    ]:
        page.enter("#search", words)
        assert page.ids() == list(expected), words


def test_the_address_holds_the_view_and_back_returns(page, tmp_path):
    views = [view(page)]
    page.enter("#verdict", "fallback")
    views.append(view(page))
    for typed in ("too", "too w"):
        page.enter("#search", typed)
    page.press(".case button")
    last, address = view(page), page.evaluate("location.hash")
    assert page.each(".opened .pill") == ["fallback"]
    for earlier in reversed(views):
        page.back()
        assert view(page) == earlier
    page.open(tmp_path / "a.html", address)
    assert view(page) == last
    assert page.in_view(".opened")


def test_an_address_that_does_not_fit_the_report(page, tmp_path):
    page.open(tmp_path / "a.html", "#operator=GONE&page=x&at=nowhere&open=%&other=1")
    assert (page.each("#operator", "e.value"), page.ids()) == (["GONE"], [])
    page.open(tmp_path / "a.html", "#page=99")
    assert (page.each("#page"), len(page.ids())) == (["Page 1 of 1"], 6)


def test_links_to_the_sections_keep_the_filters(page):
    page.enter("#verdict", "wrong")
    assert page.each("nav a") == ["Summary", "Findings", "Support", "Results"]
    for name in ("results", "findings", "support", "summary"):
        page.press(f"nav a[href$={name}]")
        assert page.in_view(f"#{name} h2")
        assert page.ids() == ["e"]


def test_paging_keeps_the_buttons_in_place_and_in_focus(show, tmp_path):
    results = [result(f"case{n}", signature=f"ADD({n})") for n in range(1001)]
    page = show(save(tmp_path / "a.json", results))
    assert page.evaluate("document.querySelectorAll('*').length") < 1200
    page.open(tmp_path / "a.html", "#page=9&at=results")
    page.evaluate("scrollBy(0, 900)")
    places = [pytest.approx(page.centre(button), abs=1) for button in ("#previous", "#next")]
    for button, first in [("next", 900), ("next", 1000), ("next", 1000), ("previous", 900)]:
        page.press(f"#{button}")
        assert page.ids()[0] == f"case{first}"
        assert page.in_view(".case")
        assert [page.centre("#previous"), page.centre("#next")] == places
        assert page.evaluate("document.activeElement.id") == button
    page.enter("#search", "case777")
    page.press(".case button")
    assert page.each(".opened code") == ["ADD(777)"]


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("first", [12, 47])
def test_the_first_wrong_value_of_a_long_case_is_in_view(show, tmp_path, width, first):
    values = ["-1.2345678e-05"] * 48
    difference = {
        "output": 0,
        "index": [0],
        "expected": "1",
        "actual": "2",
        "differing": 1,
        "shape": [1, 10, 10, 10, 10],
        "window_start": 9952,
        "window_expected": values,
        "window_actual": values,
        "window_differs": [position == first for position in range(48)],
    }
    results = [result("x", backend="CpuRef"), result("x", "wrong", difference=difference)]
    page = show(save(tmp_path / "a.json", results), width=width)
    page.each(".case", "e.scrollIntoView({block: 'end'})")
    page.press(".case button")
    assert page.in_view(".opened mark")
    assert page.each(".opened mark", "e.getBoundingClientRect().right")[0] < width
    page.press(".opened .more")
    assert len(page.each(".opened .actual")) == 48
