"""What is made of saved times."""

import json

import pytest

from delegate.results.result import FORMAT, WHOLE

STEPS = [
    {"delegated": True, "nodes": [0, 1], "median_ms": 3},
    {"delegated": False, "nodes": [2], "median_ms": 1},
]


def whole(backend, low, high, verdict="pass", **more):
    timing = {"median_ms": (low + high) / 2, "low_ms": low, "high_ms": high, "steps": STEPS}
    timing |= {"runs": 9, "load_ms": 1, "first_ms": 1, "peak_mb": 1, "threads": 1}
    names = {"id": "m/whole", "suite": "m", "name": WHOLE, "operator": WHOLE}
    return names | {"backend": backend, "verdict": verdict, "timing": timing} | more


@pytest.fixture
def saved(tmp_path):
    def save(name, *results, **environment):
        report = {"format": FORMAT, "environment": environment, "results": results}
        (tmp_path / name).write_text(json.dumps(report))
        return name

    return save


TOOK_SOME = {"plan": [{"delegated": True, "nodes": [0]}, {"delegated": False, "nodes": [1]}]}
BAD_NODE = whole("CpuAcc", 1, 1, "wrong", id="m/0.ADD", operator="ADD", node=0, timing=None)


@pytest.mark.parametrize(
    ("others", "advice"),
    [
        ([whole("CpuAcc", 4, 6)], "Ship on CpuAcc: it is right, and 2.0 times as fast"),
        ([whole("CpuAcc", 7, 9.5)], "Ship on XNNPACK: it is right, and no other"),
        ([whole("CpuAcc", 1, 1, "wrong")], "Ship on XNNPACK"),
        ([whole("CpuAcc", 1, 1, "unsupported")], "Ship on XNNPACK"),
        ([whole("CpuAcc", 1, 1), BAD_NODE], "Ship on XNNPACK"),
        ([whole("CpuAcc", 1, 1, "fallback")], "Ship on XNNPACK"),
        ([whole("CpuAcc", 1, 1, "fallback", **TOOK_SOME)], "Ship on CpuAcc"),
    ],
)
def test_the_recommendation(render, saved, others, advice):
    run = render(saved("a.json", whole("builtin", 30, 31), whole("XNNPACK", 9, 11), *others))
    assert run.out.splitlines()[-1].startswith(advice)


def test_it_says_which_signature_was_timed(render, saved):
    other = whole("XNNPACK", 1, 1, id="m/whole/decode", signature="decode", subgraph=1, timing=None)
    run = render(saved("a.json", whole("XNNPACK", 1, 1, signature="encode"), other))
    assert "The times are of the signature encode." in run.out


def test_no_backend_is_right(render, saved):
    assert "No recommendation" in render(saved("a.json", whole("XNNPACK", 1, 1, "wrong"))).out


@pytest.mark.parametrize(
    ("after", "limit", "status", "words"),
    [
        ((14, 16), 20, 1, "m on CpuAcc is 50 % slower, which is over --max-slowdown"),
        ((14, 16), 60, 0, "10 ms -> 15 ms, 50 % slower"),
        ((10, 20), 0, 0, "slower beyond the noise: none"),
        ((1, 2), 0, 0, "slower beyond the noise: none"),
    ],
)
def test_slowdowns(render, saved, after, limit, status, words):
    reports = saved("a.json", whole("CpuAcc", 9, 11)), saved("b.json", whole("CpuAcc", *after))
    run = render(*reports, "--max-slowdown", limit)
    assert (run.status, words in run.out) == (status, True)


def test_a_limit_with_nothing_to_compare_does_not_pass(render, saved):
    reports = saved("a.json", whole("CpuAcc", 9, 11)), saved("b.json", whole("GpuAcc", 9, 11))
    for given in (reports, reports[:1]):
        run = render(*given, "--max-slowdown", 5)
        assert (run.status, "--max-slowdown needs" in run.err) == (2, True)


def test_a_time_of_nothing_is_refused(render, saved):
    run = render(saved("a.json", whole("CpuAcc", 0, 0)))
    assert (run.status, "timing should hold" in run.err) == (2, True)


def test_the_page_has_a_bar_and_a_timeline_for_each_backend(show, saved):
    page = show(saved("a.json", whole("CpuAcc", 4, 6), whole("XNNPACK", 9, 11)))
    short, long = sorted(page.each(".speed-bar", "e.offsetWidth"))
    assert long == pytest.approx(2 * short, abs=2)
    first, second, *_ = page.each(".timeline span", "e.offsetWidth")
    assert first == pytest.approx(3 * second, rel=0.1)
    assert page.each(".timeline span", "e.title")[0].startswith("partition of nodes 0-1: 75 %")
    assert page.each(".recommendation")[0].startswith("Ship on CpuAcc")
