"""Crashes and batches change neither a verdict nor the order of results."""

import itertools
from dataclasses import replace

import pytest

from delegate.backends import choice as backends
from delegate.engine.run.job import refusal
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.sources.generated import sweep

JOBS = list(itertools.islice(sweep.jobs(sweep.operators_named(["NEG"])), 60))


@pytest.fixture
def results(faulty_library):
    def run(backend, jobs, timeout=60, **options):
        choice = backends.choose([backend], str(faulty_library), options)
        with Runner(
            fork_server(None, sweep.__name__), choice, workers=1, timeout=timeout
        ) as runner:
            runner.load([backend])
            return list(runner.results(backend, jobs))

    return run


def test_every_failure_that_depends_on_earlier_cases_is_flaky(results):
    found = results("CpuRef", JOBS[:1] * 8, fault="wrong_after_first")
    assert [result.verdict for result in found] == ["pass"] + ["flaky"] * 7


def test_each_death_is_pinned_on_its_case(results):
    size = JOBS[0].recipe().outputs[0].data.size
    sound = results("CpuRef", JOBS)
    runnable = [job for job, r in zip(JOBS, sound, strict=True) if r.verdict == "pass"]
    deadly = [job.recipe().outputs[0].data.size == size for job in runnable]
    assert 5 < sum(deadly) < len(deadly) - 5
    found = results("CpuRef", runnable, fault="crash_invoke", elements=str(size))
    assert [result.id for result in found] == [job.id for job in runnable]
    assert [result.verdict for result in found] == ["crash" if dies else "pass" for dies in deadly]


def test_results_keep_their_order_though_operators_are_grouped(results):
    jobs = list(itertools.islice(sweep.jobs(sweep.operators_named(["NEG,ABS,ADD"])), 60))
    assert [result.id for result in results("CpuRef", jobs)] == [job.id for job in jobs]


def test_a_generated_case_that_cannot_be_made_costs_only_itself(results):
    jobs = [replace(JOBS[0], recipe=refusal("no such case")), JOBS[0]]
    refused, neighbour = results("external", jobs)
    assert (refused.verdict, refused.detail) == ("unsupported", "no such case")
    assert neighbour.verdict == "pass"
