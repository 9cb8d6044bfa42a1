"""The manual's examples work as written."""

import itertools
import re

import pytest

from delegate import build_model, load_cases
from delegate.operators import registry
from delegate.sources import sweep
from tests.support import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_case_files_pass(cli, tmp_path):
    examples = blocks("docs/case-files.md", "jsonc")
    for number, text in enumerate(examples):
        (tmp_path / f"example{number}.jsonc").write_text(text)
    assert len(load_cases(tmp_path)) == 2
    assert cli(tmp_path, "--backend", "builtin", report=True).verdicts() == {"pass": 2}


def test_a_new_operator_needs_its_entry_and_nothing_else(monkeypatch):
    names = {}
    exec(blocks("docs/adding-an-operator.md", "python")[0], names)
    monkeypatch.setitem(registry(), "COS", names["COS"])
    jobs = itertools.islice(sweep.jobs([names["COS"]]), 15)
    assert len({build_model(job.recipe()) for job in jobs}) > 10


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
