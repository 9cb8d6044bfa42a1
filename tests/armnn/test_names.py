"""Our names beside those that docker/armnn-names took from Arm NN's source."""

import json
import os
from pathlib import Path

import pytest

from delegate.operators import registry
from delegate.sources.builtin import armnn_suites

pytestmark = pytest.mark.armnn

BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")
NOT_OF_OPERATORS = {"ArmnnDelegate": 3, "DelegateOptions": 6, "DelegateOptions_CpuAccTests": 3}


@pytest.fixture
def arms():
    if not os.environ.get("ARMNN_NAMES"):
        pytest.skip("needs the names from Arm NN's source: use docker/cross-test")
    return json.loads(Path(os.environ["ARMNN_NAMES"]).read_text())


def ours():
    return {(job.suite, job.name): job.id for name in BACKENDS for job in armnn_suites.jobs(name)}


def test_every_operator_test_of_arms_is_mirrored_under_its_names(arms):
    missing = [suite for suite, _ in set(map(tuple, arms["cases"])) - set(ours())]
    assert {suite: missing.count(suite) for suite in missing} == NOT_OF_OPERATORS


def test_every_scenario_is_one_of_arms(arms):
    ids = ours()
    assert {ids.get(tuple(case)) for case in arms["cases"]} - {None} == set(ids.values())


def test_every_operator_that_the_delegate_takes_has_an_entry(arms):
    def plain(name):
        return name.replace("_", "").lower()

    taken = set(map(plain, arms["operators"])) - {"custom"}
    entries = {plain(name): name for name in registry()}
    assert taken - set(entries) == set()
    # Later releases take these too, which makes 91.
    later = {entries[name] for name in entries.keys() - taken}
    assert later == {"BROADCAST_TO", "GELU", "SCATTER_ND"}
