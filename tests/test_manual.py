"""The manual's examples work as written."""

import itertools
import re

import pytest

from delegate import build_model, load_cases
from delegate.operators import registry
from delegate.sources.generated import sweep
from tests import manual, tflite_faults
from tests.manual import blocks
from tests.support import ROOT


@pytest.mark.x86
@pytest.mark.litert
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in manual.PAGES
        if manual.can_be_followed(page) and not manual.needs_armnn(page)
    ],
    ids=lambda p: p.name,
)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    manual.follow(page, tmp_path)


def test_the_case_files_pass(cli, tmp_path):
    examples = blocks("docs/reference/case-files.md", "jsonc")
    for number, text in enumerate(examples):
        (tmp_path / f"example{number}.jsonc").write_text(text)
    assert len(load_cases(tmp_path)) == len(examples) > 2
    run = cli(tmp_path, "--backend", "builtin", report=True)
    assert run.verdicts() == {"pass": len(examples)}


def test_a_new_operator_needs_its_entry_and_nothing_else(monkeypatch):
    names = {}
    exec(blocks("docs/contributing/adding-an-operator.md", "python")[0], names)
    monkeypatch.setitem(registry(), "COS", names["COS"])
    jobs = itertools.islice(sweep.jobs([names["COS"]]), 15)
    assert len({build_model(job.recipe()) for job in jobs}) > 10


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/**/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    def leads(path, anchor):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else ()
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        return target.exists() and anchor in ("", *anchors)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads(*link)] == []


def test_the_pages_for_users_stay_short():
    pages = [*manual.PAGES, *ROOT.glob("docs/reference/*.md")]
    words = [word for page in pages for word in page.read_text().split() if word != "|"]
    assert len(words) <= 15_000


def known_faults(heading):
    """The first two cells of each row under a heading of the page."""
    page = (ROOT / "docs/reference/known-faults.md").read_text()
    section = re.split(r"\n#+ ", page.partition(f"# {heading}\n")[2])[0]
    rows = re.findall(r"^\| (.+?) \| `(sweep/.+?)` \|", section, re.MULTILINE)
    assert rows
    return rows


@pytest.mark.parametrize("verdict", ["wrong", "crash", "error"])
def test_the_baselines_hold_each_known_fault_of_arm_nn(verdict):
    files = (ROOT / "docker/baselines").iterdir()
    lines = {line for file in files for line in file.read_text().splitlines()}
    claimed = {
        f"{case_id},{backend},{verdict}"
        for backends, case_id in known_faults(f"`{verdict}`")
        for backend in backends.split(", ")
    }
    assert claimed - lines == set()


def test_the_known_faults_of_tflite_are_those_that_the_tests_excuse():
    names = {tflite_faults.NEW: "LiteRT", tflite_faults.OLD: "tflite-runtime"}
    excused = {(names.get(f.runtimes, "both"), f.example_id) for f in tflite_faults.FAULTS}
    assert set(known_faults("TFLite's own kernels")) == excused
