"""The page names a list of backends, and the runtime that was taken."""

from tests.reports.samples import result, save


def test_a_list_of_backends_and_the_runtimes_are_shown(render, browser, tmp_path):
    name = "GpuAcc+CpuAcc"
    facts = {"runtime": "litert", "runtime_path": "/venv", "other_runtimes": ["tensorflow in /usr"]}
    saved = save(tmp_path / "a.json", [result("x", "wrong", name)], backends=[name], **facts)
    render(saved, "--html", "a.html")
    browser.open(tmp_path / "a.html")
    [card] = browser.each(".board")
    assert name in card
    assert "from /venv, not tensorflow in /usr" in card
